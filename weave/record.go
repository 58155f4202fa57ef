package weave

import (
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// record is what is stored about a peer.
type record struct {
	ID       string
	Name     string
	Renamed  bool // this node's person chose the name, so the peer's hello doesn't change it
	Version  string
	Grants   []api.Grant
	Granted  []api.Grant // what it last said that it has given this node
	Addrs    []string    // where it says that it listens
	Reached  string      // where a dial last found it, which behind a router is not among Addrs
	Beacon   []byte      // the key of its announcements on a local network
	Relay    bool        // this node uses it as its relay
	LastSeen time.Time
	Ticket   string // the id of the last ticket of its making that this node redeemed
	// Pairing tells this pairing from any earlier one of the same two nodes. It is the id of the ticket
	// that began it, or empty if it began under protocol 1.
	Pairing string
	// IntroducedBy is the first manager that introduced the two nodes during this pairing, if one has.
	IntroducedBy api.NodeRef

	Unconfirmed bool // the record comes from a backup, and the person has not said that it still holds
	Suspended   bool // with Unconfirmed: it is so because the peer was reported lost
}

// view shows what is stored, and no state.
func (r *record) view() api.Peer {
	v := api.Peer{
		ID:           r.ID,
		Name:         r.Name,
		Version:      r.Version,
		Grants:       append([]api.Grant{}, r.Grants...),
		Granted:      append([]api.Grant{}, r.Granted...),
		Unconfirmed:  r.Unconfirmed,
		IntroducedBy: r.IntroducedBy,
	}
	if err := r.whyCutOff(); err != nil {
		v.Suspended, v.LastError = r.Suspended, err.Error()
	}
	if !r.LastSeen.IsZero() {
		v.LastSeen = new(r.LastSeen)
	}
	return v
}

func (r *record) setGrants(grants []api.Grant, allow bool) {
	r.Grants = slices.DeleteFunc(api.Grants(), func(g api.Grant) bool {
		if slices.Contains(grants, g) {
			return !allow
		}
		return !slices.Contains(r.Grants, g)
	})
}

// learn takes in a checked hello. A peer can't rename itself into another peer's name.
func (r *record) learn(tx *store.Tx, h hello) {
	if r.Name == "" || r.Name != h.Name && !r.Renamed && !nameTaken(tx, r.ID, h.Name) {
		r.Name = h.Name
	}
	r.Version, r.Addrs, r.Beacon = h.Version, h.Addrs, h.Beacon
}

func nameTaken(tx *store.Tx, except, name string) bool {
	return slices.ContainsFunc(store.All[record](tx, peerRows), func(r record) bool {
		return r.ID != except && usertext.Fold(r.Name) == usertext.Fold(name)
	})
}
