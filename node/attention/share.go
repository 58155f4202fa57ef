package attention

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
)

// MethodWatch is the call that a manager keeps parked at a node. Share serves it.
const MethodWatch = "inbox.watch"

// Watch asks for what a node shares, once that differs from the list whose cursor is Since.
type Watch struct {
	Since uint64 `json:"since"`
}

// Share answers a peer that manages this node with the items that its person is to see too. Those are only this
// node's own, since a grant is not passed on.
func (in *Inbox) Share(ctx context.Context, caller api.Peer, ask Watch) (api.Inbox, error) {
	w := in.cfg.Store.Watch(api.Change{Topic: api.TopicSession}, api.Change{Topic: api.TopicPeer, ID: caller.ID})
	defer w.Close()
	for {
		w.Take()
		if now, _ := in.cfg.Peers.Peer(caller.ID); !now.Has(api.GrantManage) {
			return api.Inbox{}, api.Errorf(api.Forbidden, "%s has not given this node the grant manage", in.cfg.Self.Name)
		}
		list, err := in.shared()
		if err != nil || list.Cursor != ask.Since {
			return list, err
		}
		work.Sleep(ctx, sweepEvery) // the call is always there, so a busy node must not look at every change
		if err := w.Wait(ctx); err != nil {
			return api.Inbox{}, err
		}
	}
}

// shared lists the facts of what a limit has paused. Whoever pauses a session by hand knows of it.
func (in *Inbox) shared() (api.Inbox, error) {
	sessions, err := in.cfg.Bridge.List(false)
	if err != nil {
		return api.Inbox{}, err
	}
	var limited []api.Session
	for _, s := range sessions {
		if s.Paused != nil && (s.Paused.Tokens || s.Paused.Limit) {
			limited = append(limited, s)
		}
	}
	items, err := store.Read(in.cfg.Store, func(tx *store.Tx) ([]api.InboxItem, error) { return in.pauses(tx, limited), nil })
	if err != nil {
		return api.Inbox{}, err
	}
	list := bounded(items)
	list.Cursor, err = cursorOf(list)
	return list, err
}
