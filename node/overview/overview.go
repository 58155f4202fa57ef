// Package overview gathers what `dshnode ps` shows: the live sessions of a node, and of each peer that it manages.
//
// It stores nothing. A peer that is offline delays no answer, and one that has fallen silent delays only the first. However
// many ask, a peer has one call open at a time, and sends its list only when that has changed.
package overview

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room"
)

// Config is what a board needs.
type Config struct {
	Store    *store.Store
	Sessions interface {
		Live(*store.Tx) []api.LiveSession
	}
	Rooms interface {
		Memberships(*store.Tx) map[string][]api.RoomRef
		NameOf(tx *store.Tx, roomID string) string
		SeqOf(tx *store.Tx, roomID, messageID string) uint64
		Joining(*store.Tx) map[string]room.Awaited
	}
	Peers Peers
	// Ask gets a peer's own sessions, unless their edition is the one that is known.
	Ask func(ctx context.Context, peer api.NodeRef, known uint64) (api.Overview, error)
}

// Peers is what a board asks about nodes.
type Peers interface {
	Self() api.NodeRef
	Peers() []api.Peer
	Peer(id string) (api.Peer, bool)
}

// Board makes overviews. It is safe for concurrent use.
type Board struct {
	cfg   Config
	life  context.Context
	calls sync.WaitGroup

	mu     sync.Mutex
	latest map[string]*inquiry // by peer
}

// New returns a board whose calls to peers end with life.
func New(life context.Context, cfg Config) *Board {
	return &Board{cfg: cfg, life: life, latest: map[string]*inquiry{}}
}

// Wait returns when no call to a peer is left. Call it after life has ended.
func (b *Board) Wait() { b.calls.Wait() }

// All returns this node's lines, and then each managed peer's in the order of their names. A peer's may be maxAge old.
func (b *Board) All(ctx context.Context, maxAge time.Duration) ([]api.LiveSession, error) {
	peers := slices.DeleteFunc(b.cfg.Peers.Peers(), func(p api.Peer) bool { return !p.Gave(api.GrantManage) })
	slices.SortFunc(peers, func(x, y api.Peer) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.ID, y.ID)) })
	b.keepOnly(peers)
	lists := make([][]api.LiveSession, 1+len(peers))
	var asking sync.WaitGroup
	for i, p := range peers {
		asking.Go(func() { lists[1+i], _ = b.Of(ctx, p, maxAge) }) // the line says why a peer refused
	}
	own, err := b.Own()
	asking.Wait()
	lists[0] = own
	return slices.Concat(lists...), cmp.Or(err, ctx.Err())
}

// Own returns this node's lines.
func (b *Board) Own() ([]api.LiveSession, error) {
	self := b.cfg.Peers.Self()
	return store.Read(b.cfg.Store, func(tx *store.Tx) ([]api.LiveSession, error) {
		list, rooms, joining := b.cfg.Sessions.Live(tx), b.cfg.Rooms.Memberships(tx), b.cfg.Rooms.Joining(tx)
		for i := range list {
			s := &list[i]
			s.Node, s.NodeID = self.Name, self.ID
			if s.RoomID != "" {
				s.Room, s.TaskSeq = b.cfg.Rooms.NameOf(tx, s.RoomID), cmp.Or(s.TaskSeq, b.cfg.Rooms.SeqOf(tx, s.RoomID, s.Task))
			} else if to, ok := joining[s.ID]; ok && (s.State == api.LiveIdle || s.State == api.LiveOffline) {
				s.Room, s.RoomID = to.Room.Name, to.Room.ID
				s.State, s.WaitingFor = api.LiveWaiting, "the room's owner: "+to.Owner
			} else if in := rooms[s.ID]; len(in) > 0 && s.State != api.LiveRunning { // a turn with no room is a direct message's
				first := slices.MinFunc(in, func(x, y api.RoomRef) int { return cmp.Compare(x.Name, y.Name) })
				s.Room, s.RoomID = first.Name, first.ID
			}
		}
		return workersAfterLeads(list), nil
	})
}

func workersAfterLeads(list []api.LiveSession) []api.LiveSession {
	place := make(map[string]int, len(list))
	for i, s := range list {
		place[s.ID] = i + 1
	}
	team := func(s api.LiveSession) int { return cmp.Or(place[s.StartedBy], place[s.ID]) }
	slices.SortStableFunc(list, func(x, y api.LiveSession) int { return cmp.Compare(team(x), team(y)) }) // a lead is older than its workers
	return list
}

// Edit gives lines their edition, and leaves them out if that is known. An edition is never 0, and is small enough for
// any reader of JSON to keep exactly.
func Edit(list []api.LiveSession, known uint64) (api.Overview, error) {
	sum := fnv.New64a()
	err := json.MarshalWrite(sum, list, jsontext.AllowInvalidUTF8(true))
	o := api.Overview{Sessions: []api.LiveSession{}, Edition: sum.Sum64()>>12 | 1}
	if o.Edition != known && list != nil {
		o.Sessions = list
	}
	return o, err
}
