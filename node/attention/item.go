package attention

import (
	"cmp"
	"context"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// fetchPatience is how long a peer may be silent before the start of its mention has to do.
const fetchPatience = 2 * time.Second

// Fetch reads one item of a managed peer's inbox.
type Fetch func(ctx context.Context, peer api.NodeRef, id string) (api.InboxItem, error)

// Item returns one item. A mention has its whole text, for which it may have to ask the room's owner, or the managed
// peer on which it waits.
func (in *Inbox) Item(ctx context.Context, id string, fetch Fetch) (api.InboxItem, error) {
	s, err := in.survey()
	if err != nil {
		return api.InboxItem{}, err
	}
	it, err := find(s.waiting, id)
	it = in.advised(it, in.cfg.Self)
	switch {
	case err != nil || it.Kind != api.InboxMention:
		return it, err
	case it.Node.ID != "":
		return in.wholeElsewhere(ctx, it, fetch)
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
		return it, errUnreadable(it, it.Stale)
	}
	m := page.Messages[0]
	it.Message, it.From, it.Since, it.Text, it.Stale = m.ID, m.Author, m.SentAt, m.Excerpt(api.MaxText), ""
	return describe(it), nil
}

func errUnreadable(it api.InboxItem, why string) error {
	return api.Errorf(api.Unreachable, "%s; read it when that answers, or clear it with `dshnode inbox dismiss %s`", why, it.ID)
}

// wholeElsewhere completes a managed peer's mention. If the peer doesn't answer, it gives the start, and says so.
func (in *Inbox) wholeElsewhere(ctx context.Context, it api.InboxItem, fetch Fetch) (api.InboxItem, error) {
	if it.Message != "" && !strings.HasSuffix(it.Text, "…") { // an excerpt ends so
		return it, nil
	}
	cached, err := store.Read(in.cfg.Store, func(tx *store.Tx) (bool, error) {
		return it.Message != "" && in.cfg.Rooms.SeqOf(tx, it.RoomID, it.Message) != 0, nil
	})
	if err != nil {
		return it, err
	} else if cached {
		m, err := in.cfg.Rooms.Message(ctx, api.Caller{}, it.RoomID, it.Message)
		it.Text = m.Excerpt(api.MaxText)
		return it, err
	}
	peer, _ := in.cfg.Peers.Peer(it.Node.ID)
	if peer.State == api.Online {
		ctx, cancel := peercall.WhileMoving(ctx, in.cfg.Peers, peer.ID, fetchPatience)
		defer cancel()
		sent, err := fetch(ctx, peer.Ref(), it.ID)
		if whole, sound := vetItem(peer, sent); err == nil && sound && whole.ID == it.ID {
			whole.Text = usertext.Excerpt(sent.Text, api.MaxText)
			return in.advised(whole, in.cfg.Self), nil
		}
	}
	why := cmp.Or(peer.Absence(), it.Node.Name+" has not sent the message")
	if it.Message == "" {
		return it, errUnreadable(it, why)
	}
	it.Stale = why + ", so this is only the start of its text"
	return it, nil
}
