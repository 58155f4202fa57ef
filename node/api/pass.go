package api

import "time"

// KindGuest is the member as which the holders of one pass post. Its id is that of the pass's key. It is its own node, with
// that id and its alias, so it has no node's grants.
const KindGuest MemberKind = "guest"

// NewPass asks for a pass, with which a program that has no node can post in one room.
type NewPass struct {
	Name string   `json:"name"`          // the guest's alias
	To   []string `json:"to"`            // the members that it may mention
	TTL  string   `json:"ttl,omitempty"` // such as 2160h, which is the default
}

// Pass is a guest's standing in a room.
type Pass struct {
	ID        string    `json:"id"` // the guest's
	Name      string    `json:"name"`
	Room      RoomRef   `json:"room"`
	To        []Member  `json:"to"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt"`
	// Pass is the secret. It is only in the answer that makes it, and no node keeps it.
	Pass string `json:"pass,omitempty"`
}
