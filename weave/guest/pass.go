// Package guest is the end of a pass that has no node: the pass's text, and the connection to its room's owner.
//
// It promises that a guest listens on nothing, contacts only the addresses in its pass, and talks only to whoever proves
// the owner's id; and that no error holds any of the pass's secret. docs/protocol.md describes the wire.
package guest

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"dshnode/node/api"
	"dshnode/weave/address"
	"dshnode/weave/sealed"
)

const (
	passFormat = 1
	maxRoomID  = 64
	setAgain   = "set it again, exactly as `dshnode room pass new` printed it"
)

// Pass is what a guest holds. Printing one doesn't show its key.
type Pass struct {
	Room, Guest, Owner string // ids
	// Expires is only for the wording of an error. Whether a pass is good is for the owner's clock to say.
	Expires time.Time

	key          crypto.PrivKey
	owner, relay peer.AddrInfo // relay has no id if the owner uses none
}

// Local reports whether none of its addresses, the owner's or the relay's, leads there from the internet.
func (p Pass) Local() bool {
	return !slices.ContainsFunc(p.routes(), func(r route) bool { return !manet.IsPrivateAddr(r.addr) })
}

// Draw makes a pass with a new key, and returns it with its text.
func Draw(room string, expires time.Time, owner, relay peer.AddrInfo) (p Pass, text string, err error) {
	if room == "" || len(room) > maxRoomID {
		return Pass{}, "", api.Errorf(api.Invalid, "a pass needs the id of its room")
	}
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // never fails
	text = encode(seed, room, expires, owner, relay)
	p, err = Parse(text)
	return p, text, err
}

func encode(seed []byte, room string, expires time.Time, owner, relay peer.AddrInfo) string {
	raw := binary.BigEndian.AppendUint64(append([]byte{0, passFormat}, seed...), uint64(expires.Unix()))
	raw = sealed.AppendField(raw, []byte(room))
	for _, node := range []peer.AddrInfo{owner, relay} {
		raw = append(sealed.AppendAddrs(sealed.AppendField(raw, []byte(node.ID)), direct(node.Addrs)), 0)
	}
	return sealed.Pass.Seal(raw)
}

// direct keeps the addresses that need no relay.
func direct(addrs []ma.Multiaddr) []ma.Multiaddr {
	return address.Merge(slices.DeleteFunc(slices.Clone(addrs), func(addr ma.Multiaddr) bool { return address.Via(addr) == address.Relay }), nil)
}

// Parse finds the pass in text, whatever quotes or line breaks it has gained.
func Parse(text string) (Pass, error) {
	switch raw, err := sealed.Pass.Find(text); {
	case err == nil:
		return decode(raw)
	case errors.Is(err, sealed.ErrTooLong):
		return Pass{}, api.Errorf(api.Limit, "that is more than the limit of 64 KiB, and far too long for a pass; give the pass alone")
	case errors.Is(err, sealed.ErrSeveral):
		return Pass{}, api.Errorf(api.Ambiguous, "that holds more than one pass; give only the one to use")
	case errors.Is(err, sealed.ErrCut):
		return Pass{}, api.Errorf(api.Invalid, "the pass is cut short or mistyped; %s", setAgain)
	case errors.Is(err, sealed.ErrTypo):
		return Pass{}, errTypo()
	}
	if _, err := sealed.Ticket.Find(text); !errors.Is(err, sealed.ErrAbsent) {
		return Pass{}, api.Errorf(api.Invalid, "that is a ticket, which pairs two nodes, and not a pass; run `dshnode room pass new` on the room's owner to get one")
	}
	return Pass{}, api.Errorf(api.Invalid, "that is not a pass, which starts with %q; run `dshnode room pass new` on the room's owner to get one", sealed.Pass)
}

func decode(raw []byte) (p Pass, err error) {
	const seedAt, expiryAt, fieldsAt = 2, 2 + ed25519.SeedSize, 2 + ed25519.SeedSize + 8
	switch {
	case len(raw) > 1 && raw[1] != passFormat:
		return Pass{}, api.Errorf(api.Incompatible, "the pass is from another version of dshnode; run the version that the room's owner does")
	case len(raw) <= fieldsAt:
		return Pass{}, errTypo()
	}
	if p.key, err = crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(raw[seedAt:expiryAt])); err != nil {
		return Pass{}, err
	}
	id, err := peer.IDFromPrivateKey(p.key)
	if err != nil {
		return Pass{}, err
	}
	room, rest := sealed.CutField(raw[fieldsAt:])
	p.owner, rest = cutNode(rest)
	p.relay, _ = cutNode(rest)
	if len(room) == 0 || len(room) > maxRoomID || p.owner.ID == "" {
		return Pass{}, errTypo()
	}
	p.Room, p.Guest, p.Owner = string(room), id.String(), p.owner.ID.String()
	p.Expires = time.Unix(int64(binary.BigEndian.Uint64(raw[expiryAt:])), 0).UTC()
	return p, nil
}

// cutNode splits off an id and its addresses. Without a valid id it returns no node.
func cutNode(raw []byte) (node peer.AddrInfo, rest []byte) {
	field, rest := sealed.CutField(raw)
	addrs, rest := sealed.CutAddrs(rest)
	id, err := peer.IDFromBytes(field)
	if err != nil {
		return peer.AddrInfo{}, rest
	}
	return peer.AddrInfo{ID: id, Addrs: direct(addrs)}, rest
}

func errTypo() error {
	return api.Errorf(api.Invalid, "the pass has a typo, so its checksum fails; %s", setAgain)
}
