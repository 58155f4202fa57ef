package api

import (
	"strings"
	"time"

	"dshnode/node/usertext"
)

// The limits on passes.
const (
	MaxPasses      = 200 // that are open on one node
	DefaultPassTTL = 90 * 24 * time.Hour
	MaxPassTTL     = 2 * 365 * 24 * time.Hour
)

// The actions of the kind AuditPass. To is the guest, Ref the room's id, and Detail its name.
const (
	PassMade    = "made"
	PassRevoked = "revoked"
	PassExpired = "expired"
	PassEnded   = "ended" // with a transfer, a restore, or the room
)

// KindGuest is the member as which the holders of one pass post. Its id is that of the pass's key. It is its own node, with
// that id and its alias, so it has no node's grants.
const KindGuest MemberKind = "guest"

// NewPass asks for a pass, with which a program that has no node can post in one room.
type NewPass struct {
	Name string   `json:"name"`          // the guest's alias
	To   []string `json:"to"`            // the members that it may mention
	TTL  string   `json:"ttl,omitempty"` // such as 2160h, which is the default
}

// Check refuses a request that names no guest, or nobody for it to mention.
func (p NewPass) Check() error {
	switch {
	case strings.TrimSpace(p.Name) == "":
		return Errorf(Invalid, "the pass has no name; give the alias under which its guest is to post")
	case len(p.To) == 0:
		return Errorf(Invalid, "the pass names no member; choose at least one that its guest may mention")
	case len(p.To) > MaxMembers:
		return Errorf(Limit, "a pass can name at most %d members", MaxMembers)
	}
	return nil
}

// Lifetime returns the TTL, or its default.
func (p NewPass) Lifetime() (time.Duration, error) {
	if p.TTL == "" {
		return DefaultPassTTL, nil
	}
	ttl, err := time.ParseDuration(p.TTL)
	switch {
	case err != nil || ttl <= 0:
		return 0, Errorf(Invalid, "a pass's ttl must be a duration of more than zero, such as 2160h, but is %q", usertext.Excerpt(p.TTL, MaxName))
	case ttl > MaxPassTTL:
		return 0, Errorf(Limit, "a pass can last for at most %dh, which is two years; give a shorter ttl", MaxPassTTL/time.Hour)
	}
	return ttl, nil
}

// Pass is a guest's standing in a room.
type Pass struct {
	ID        string    `json:"id"` // the guest's
	Name      string    `json:"name"`
	Room      RoomRef   `json:"room"`
	To        []Member  `json:"to"` // those of its members that are still in the room
	By        NodeRef   `json:"by"` // the node whose person made it
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt"`
	// Suspended says that it is refused, since the node that made it is taken for lost. Trusting that again revokes it.
	Suspended bool `json:"suspended,omitzero"`
	// Pass is the secret. It is only in the answer that makes it, and no node keeps it.
	Pass string `json:"pass,omitempty"`
	// Warning comes with the secret. It says what the pass means for the room's agents.
	Warning string `json:"warning,omitempty"`
	// Local comes with the secret. It says that the pass has only private addresses, so a job on another network can't use it.
	Local bool `json:"local,omitzero"`
}

// GuestLabel precedes a guest's alias where a transcript or a log names a sender.
const GuestLabel = "the guest "
