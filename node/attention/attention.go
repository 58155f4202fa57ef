// Package attention is the person's inbox: all that waits for a node's person, across rooms and sessions.
//
// Nearly all of it is worked out on each call from the state of those who own it, so an item leaves by itself
// once it has been dealt with. Listing never waits for a peer; an item that only an absent node could confirm
// says so. The package stores three things, all bounded and none with any message's text: the stalls that
// it was told of, which nothing else would remember, the ids of the items that were dismissed, and those
// that are to be cleared on other nodes too.
//
// The inbox includes those of the peers that this node manages, of which it keeps copies in memory. Any peer can
// give that grant unasked, so a copy is vetted and bounded, names its node, and never displaces an item of this one.
package attention

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"dshnode/bridge"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/node/work"
	"dshnode/room"
)

const (
	// maxPerKind bounds a list, so that no kind and no node crowds out another.
	maxPerKind = 200
	// rest is the least time between two looks of one follower, however busy the node is.
	rest = 100 * time.Millisecond
)

// Peers is what the inbox asks about paired nodes.
type Peers interface {
	Peers() []api.Peer
	Peer(id string) (api.Peer, bool)
	Call(ctx context.Context, peerID, method string, request, response any) error
	WordFor(api.Peer) string
	CheckGrant(api.Peer, api.Grant) error
}

// Config is what an inbox needs.
type Config struct {
	Store  *store.Store
	Self   api.NodeRef
	Peers  Peers
	Desk   *approval.Desk
	Rooms  *room.Rooms
	Bridge *bridge.Bridge
	// Losses returns the facts of the items about lost nodes.
	Losses func(*store.Tx) []api.InboxItem
	// Tell is given each stall, refusal and usage limit as it happens, and each new item of a managed peer. TellMention is
	// given each mention of this node's person. Neither may block.
	Tell        func(api.InboxItem)
	TellMention func(api.Wake)
	Log         zerolog.Logger
}

// Inbox lists and clears what waits for the person.
type Inbox struct {
	cfg     Config
	copies  copies
	told    *told
	manager string // the id of the peer that looks at it, if one does
}

// New returns the node's inbox. Run keeps its rows tidy, and FollowPeers brings the items of managed peers.
func New(cfg Config) *Inbox {
	return &Inbox{cfg: cfg, told: &told{}, copies: copies{byPeer: map[string]api.Inbox{}}}
}

// For returns the inbox as a peer that manages this node sees it: without what this node's own managed peers share, and
// without any question whether that peer is lost.
func (in *Inbox) For(manager string) *Inbox {
	return &Inbox{cfg: in.cfg, told: in.told, manager: manager}
}

// List returns what waits. With f.Wait it first waits for the list to differ from the one whose cursor is f.Since.
func (in *Inbox) List(ctx context.Context, f api.Follow) (api.Inbox, error) {
	w := in.cfg.Store.Watch(api.AnyChange()...)
	defer w.Close()
	ctx, cancel := context.WithTimeout(ctx, f.Wait)
	defer cancel()
	for {
		w.Take()
		s, err := in.survey()
		if err != nil {
			return api.Inbox{}, err
		}
		list := bounded(s.waiting)
		list.Omitted += s.omitted
		in.Advise(list.Items, in.cfg.Self)
		if list.Cursor, err = cursorOf(list); err != nil || list.Cursor != f.Since || !work.Sleep(ctx, rest) || w.Wait(ctx) != nil {
			return list, err
		}
	}
}

// find also knows a mention by the id of its message, which is all that a reader of that message has.
func find(items []api.InboxItem, id string) (api.InboxItem, error) {
	ids := make([]string, 0, len(items))
	for _, it := range items {
		if ids = append(ids, it.ID); it.Kind == api.InboxMention {
			ids = append(ids, it.Message)
		}
	}
	whole, err := naming.CompleteID(slices.Values(ids), id, "item", nil)
	if err != nil {
		return api.InboxItem{}, err
	}
	wanted := cmp.Or(whole, usertext.Fold(id))
	if i := slices.IndexFunc(items, func(it api.InboxItem) bool {
		return it.ID == wanted || it.Kind == api.InboxMention && it.Message == wanted && wanted != ""
	}); i >= 0 {
		return items[i], nil
	}
	return api.InboxItem{}, api.Errorf(api.NotFound,
		"the inbox has no item %q, so it may have been dealt with; see `dshnode inbox`", usertext.Excerpt(id, api.MaxName))
}

// bounded sorts items, and keeps each node's newest of each kind.
func bounded(items []api.InboxItem) api.Inbox {
	kinds := api.InboxKinds()
	slices.SortFunc(items, func(a, b api.InboxItem) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)),
			a.Since.Compare(b.Since), cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.ID, b.ID))
	})
	type share struct {
		node string
		kind api.InboxKind
	}
	list, kept := api.Inbox{Items: []api.InboxItem{}}, map[share]int{}
	for _, it := range slices.Backward(items) {
		s := share{it.Node.ID, it.Kind}
		if kept[s]++; kept[s] > maxPerKind {
			list.Omitted++
		} else {
			list.Items = append(list.Items, it)
		}
	}
	slices.Reverse(list.Items)
	return list
}

// cursorOf is never 0, and is small enough for any reader of JSON to keep exactly.
func cursorOf(list api.Inbox) (uint64, error) {
	sum := fnv.New64a()
	err := json.MarshalWrite(sum, list, jsontext.AllowInvalidUTF8(true))
	return sum.Sum64()>>12 | 1, err
}
