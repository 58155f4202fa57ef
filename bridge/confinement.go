package bridge

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

const origins = store.Key("b/origin/") // session → origin

// origin is what woke a session's running or last turn. It outlasts the turn, because a program
// that the turn left behind still has the session's token.
type origin struct {
	Room      string     `json:"room,omitempty"` // empty for a direct wake
	From      api.Member `json:"from"`
	Untrusted bool       `json:"untrusted,omitempty"` // when the turn began
}

func (b *Bridge) noteOrigin(tx *store.Tx, w api.Wake) origin {
	o := origin{From: w.From}
	if w.Room != nil {
		o.Room = w.Room.ID
	}
	o.Untrusted = b.untrusted(tx, o)
	tx.Put(origins.Str(w.Session), o)
	return o
}

func (b *Bridge) untrusted(tx *store.Tx, o origin) bool {
	if o.Room != "" {
		return b.rooms.Shared(tx, o.Room)
	}
	peer, _ := b.cfg.Peers.Peer(o.From.Node.ID)
	return o.From.Node.ID != b.cfg.Self.ID && !peer.Has(api.GrantWake)
}

// Confinement returns what the tools of the session with this id are confined to, by its running
// turn or else its last one. A wake confines if its origin was untrusted when the turn began, or is
// now.
func (b *Bridge) Confinement(session string) (api.Confinement, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) (api.Confinement, error) {
		s, err := lookup(tx, session, api.LookupID, preferActive)
		if err != nil {
			return api.Confinement{}, err
		}
		switch o, woken := store.Get[origin](tx, origins.Str(s.ID)); {
		case !woken, !o.Untrusted && !b.untrusted(tx, o):
			return api.Confinement{}, nil
		case o.Room != "":
			return api.Confinement{Room: o.Room}, nil
		default:
			return api.Confinement{Sender: &o.From}, nil
		}
	})
}
