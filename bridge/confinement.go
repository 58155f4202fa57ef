package bridge

import (
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	origins = store.Key("b/origin/") // managed session → origin
	sources = store.Key("b/source/") // attached session → the sources of its mail since its user typed

	// attention is how long a message is taken to occupy an attached session, where nothing says.
	attention = 10 * time.Minute
	// maxSources bounds the sources of each kind, trusted or not, that are kept for a session.
	maxSources = 16
)

// origin is what woke a session's running or last turn. It outlasts the turn, because a program
// that the turn left behind still has the session's token.
type origin struct {
	Room      string     `json:"room,omitempty"` // empty for a direct wake
	From      api.Member `json:"from"`
	Untrusted bool       `json:"untrusted,omitempty"` // when the turn began
}

func (b *Bridge) originOf(tx *store.Tx, w api.Wake) origin {
	o := origin{From: w.From}
	if w.Room != nil {
		o.Room = w.Room.ID
	}
	o.Untrusted = b.untrusted(tx, o)
	return o
}

// source is an origin of mail that an attached session was handed.
type source struct {
	Origin origin    `json:"origin"`
	At     time.Time `json:"at"`
}

func (o origin) same(other origin) bool {
	return o.Room == other.Room && (o.Room != "" || o.From.ID == other.From.ID && o.From.Node.ID == other.From.Node.ID)
}

// liveSources returns the sources that still count, newest first.
func liveSources(tx *store.Tx, id string) []source {
	all, _ := store.Get[[]source](tx, sources.Str(id))
	if attachmentOf(tx, id).ReportsTyping || activityOf(tx, id).Running != 0 {
		return all
	}
	return slices.DeleteFunc(all, func(s source) bool { return time.Since(s.At) >= attention })
}

// noteSource adds to a session's sources. Unlike a turn, later mail displaces none: the program may
// be working on all of it at once.
func (b *Bridge) noteSource(tx *store.Tx, w api.Wake) {
	kept, count := []source{{b.originOf(tx, w), time.Now()}}, map[bool]int{}
	for _, s := range liveSources(tx, w.Session) {
		if o := s.Origin; o.same(kept[0].Origin) {
			kept[0].Origin.Untrusted = kept[0].Origin.Untrusted || o.Untrusted
		} else if count[o.Untrusted]++; count[o.Untrusted] < maxSources {
			kept = append(kept, s)
		}
	}
	tx.Put(sources.Str(w.Session), kept)
}

func (b *Bridge) untrusted(tx *store.Tx, o origin) bool {
	if o.Room != "" {
		return b.rooms.Shared(tx, o.Room)
	}
	peer, _ := b.cfg.Peers.Peer(o.From.Node.ID)
	return o.From.Node.ID != b.cfg.Self.ID && !peer.Has(api.GrantWake)
}

// Confinement returns what the tools of the session with this id are confined to, by its running
// turn or else its last one; an attached session, by its recent mail. A wake confines if its origin
// was untrusted when the turn began, or is now.
func (b *Bridge) Confinement(session string) (api.Confinement, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) (api.Confinement, error) {
		s, err := lookup(tx, session, api.LookupID, preferActive)
		if err != nil {
			return api.Confinement{}, err
		}
		var all []origin
		if o, woken := store.Get[origin](tx, origins.Str(s.ID)); woken {
			all = append(all, o)
		} else if s.attached() {
			for _, source := range liveSources(tx, s.ID) {
				all = append(all, source.Origin)
			}
		}
		switch all = slices.DeleteFunc(all, func(o origin) bool { return !o.Untrusted && !b.untrusted(tx, o) }); {
		case len(all) == 0:
			return api.Confinement{}, nil
		case len(all) > 1:
			return api.Confinement{Several: true}, nil
		case all[0].Room != "":
			return api.Confinement{Room: all[0].Room}, nil
		default:
			return api.Confinement{Sender: &all[0].From}, nil
		}
	})
}
