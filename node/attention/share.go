package attention

import (
	"context"
	"slices"

	"dshnode/node/api"
	"dshnode/node/work"
)

// MethodWatch is the call that a manager keeps parked at a node. Share serves it.
const MethodWatch = "inbox.watch"

// maxShared bounds the items of one node's list.
var maxShared = maxPerKind * len(api.InboxKinds())

// Watch asks for what a node shares, once that differs from the list whose cursor is Since.
type Watch struct {
	Since uint64 `json:"since"`
}

// Share answers a peer that manages this node with the items that its person is to see too. Those are only this
// node's own, since a grant is not passed on.
func (in *Inbox) Share(ctx context.Context, caller api.Peer, ask Watch) (api.Inbox, error) {
	w := in.cfg.Store.Watch(api.AnyChange()...)
	defer w.Close()
	for {
		w.Take()
		if err := in.cfg.Peers.CheckGrant(caller, api.GrantManage); err != nil {
			return api.Inbox{}, err
		}
		list, err := in.For(caller.ID).shared()
		if err != nil || list.Cursor != ask.Since {
			return list, err
		}
		work.Sleep(ctx, sweepEvery) // the call is always there, so a busy node must not look at every change
		if err := w.Wait(ctx); err != nil {
			return api.Inbox{}, err
		}
	}
}

// shared lists the facts of what waits on this node, without the approvals that it may decide for others.
func (in *Inbox) shared() (api.Inbox, error) {
	s, err := in.survey()
	if err != nil {
		return api.Inbox{}, err
	}
	list := bounded(slices.DeleteFunc(s.waiting, func(it api.InboxItem) bool { return it.Node.ID != "" && it.Node.ID != in.cfg.Self.ID }))
	for i := range list.Items {
		list.Items[i].Summary = "" // the manager writes its own
	}
	list.Cursor, err = cursorOf(list)
	return list, err
}
