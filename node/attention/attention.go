// Package attention is the person's inbox: all that waits for a node's person, across rooms and sessions.
//
// Nearly all of it is worked out on each call from the state of those who own it, so an item leaves by itself
// once it has been dealt with. Listing never waits for a peer; an item that only an absent node could confirm
// says so. The package stores two things, both bounded and neither with any message's text: the stalls that
// it was told of, which nothing else would remember, and the ids of the items that were dismissed. What the
// peers that it manages share of their inboxes is kept only in memory.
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
	// maxPerKind bounds a list, so that no kind crowds out another.
	maxPerKind = 200
	// rest is the least time between two looks of one follower, however busy the node is.
	rest = 100 * time.Millisecond
)

// Peers is what the inbox asks about paired nodes.
type Peers interface {
	Peers() []api.Peer
	Peer(id string) (api.Peer, bool)
	Call(ctx context.Context, peerID, method string, request, response any) error
	FindPeer(ref string) (api.Peer, error)
}

// Config is what an inbox needs.
type Config struct {
	Store  *store.Store
	Self   api.NodeRef
	Peers  Peers
	Desk   *approval.Desk
	Rooms  *room.Rooms
	Bridge *bridge.Bridge
	// Tell is given each stall, refusal and usage limit as it happens. It must not block.
	Tell func(api.InboxItem)
	Log  zerolog.Logger
}

// Inbox lists and clears what waits for the person.
type Inbox struct {
	cfg    Config
	copies copies
}

// New returns the node's inbox. Run keeps its rows tidy, and FollowPeers brings the items of managed peers.
func New(cfg Config) *Inbox {
	return &Inbox{cfg: cfg, copies: copies{byPeer: map[string][]api.InboxItem{}}}
}

// Own returns the inbox without what its managed peers share.
func (in *Inbox) Own() *Inbox { return New(in.cfg) }

// List returns what waits. With f.Wait it first waits for the list to differ from the one whose cursor is f.Since.
func (in *Inbox) List(ctx context.Context, f api.Follow) (api.Inbox, error) {
	w := in.cfg.Store.Watch(api.AnyChange()...)
	defer w.Close()
	ctx, cancel := context.WithTimeout(ctx, f.Wait)
	defer cancel()
	for {
		w.Take()
		items, err := in.waiting()
		if err != nil {
			return api.Inbox{}, err
		}
		list := bounded(items)
		in.Advise(list.Items, in.cfg.Self)
		if list.Cursor, err = cursorOf(list); err != nil || list.Cursor != f.Since || !work.Sleep(ctx, rest) || w.Wait(ctx) != nil {
			return list, err
		}
	}
}

// Item returns one item. A mention has its whole text, for which a link may have to ask the room's owner.
func (in *Inbox) Item(ctx context.Context, id string) (api.InboxItem, error) {
	items, err := in.waiting()
	if err != nil {
		return api.InboxItem{}, err
	}
	it, err := find(items, id)
	it = in.advised(it, in.cfg.Self)
	switch {
	case err != nil || it.Kind != api.InboxMention:
		return it, err
	case it.RoomID == "":
		return it, in.cfg.Store.View(func(tx *store.Tx) error { it.Text = in.cfg.Bridge.Direct.UnreadText(tx, it.Message); return nil })
	case it.Message != "":
		m, err := in.cfg.Rooms.Message(ctx, api.Caller{}, it.RoomID, it.Message)
		it.Text = m.Excerpt(api.MaxText)
		return it, err
	}
	page, err := in.cfg.Rooms.Read(ctx, api.Caller{}, it.RoomID, api.Read{Before: it.Seq + 1, Limit: 1})
	if err != nil {
		return it, err
	}
	if len(page.Messages) == 0 || page.Messages[0].Seq != it.Seq {
		return it, api.Errorf(api.Unreachable, "%s; read it when that answers, or clear it with `dshnode inbox dismiss %s`", it.Stale, it.ID)
	}
	m := page.Messages[0]
	it.Message, it.From, it.Since, it.Text, it.Stale = m.ID, m.Author, m.SentAt, m.Excerpt(api.MaxText), ""
	return describe(it), nil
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

// bounded sorts items, and keeps the newest of each kind.
func bounded(items []api.InboxItem) api.Inbox {
	slices.SortFunc(items, func(a, b api.InboxItem) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.ID, b.ID))
	})
	list := api.Inbox{Items: []api.InboxItem{}}
	for _, kind := range api.InboxKinds() {
		same := slices.DeleteFunc(slices.Clone(items), func(it api.InboxItem) bool { return it.Kind != kind })
		excess := max(0, len(same)-maxPerKind)
		list.Items, list.Omitted = append(list.Items, same[excess:]...), list.Omitted+excess
	}
	return list
}

// cursorOf is never 0, and is small enough for any reader of JSON to keep exactly.
func cursorOf(list api.Inbox) (uint64, error) {
	sum := fnv.New64a()
	err := json.MarshalWrite(sum, list, jsontext.AllowInvalidUTF8(true))
	return sum.Sum64()>>12 | 1, err
}
