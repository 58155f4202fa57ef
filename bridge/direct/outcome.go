package direct

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	// A peer tells nobody of a delivery's progress. It is asked after each of these pauses, which double.
	firstPause, longestPause = 50 * time.Millisecond, time.Second

	replyBytes = 1 << 20 // ends a page of replies
)

// followed is a direct message whose sender waits for what comes of it.
type followed struct {
	api.Sent
	toName string
	node   string // the id of its recipient's node
	// remote is our record of it, if it went to a peer.
	remote *inbox.Delivery
	// repliesAfter is a delivery's number. It is 0 for a peer, whose reply can overtake our record.
	repliesAfter uint64
}

// Outcome says what has come of a direct message that who sent with a key. While its recipient's node can't be
// asked, an unfinished one is pending.
func (ds *Sends) Outcome(ctx context.Context, who api.Caller, f api.FollowSend) (api.SendOutcome, error) {
	node, err := ds.nodeOf(f.Peer)
	if err != nil {
		return api.SendOutcome{}, err
	}
	find := func(tx *store.Tx) (followed, error) { return ds.findSent(tx, who, node, f.Message) }
	m, err := store.Read(ds.cfg.Store, find)
	if err != nil {
		return api.SendOutcome{}, err
	}
	changes := ds.cfg.Store.Watch(api.Change{Topic: api.TopicSession, ID: m.To}, api.Change{Topic: api.TopicSession, ID: m.From})
	defer changes.Close()
	ctx, cancel := context.WithTimeout(ctx, f.Wait)
	defer cancel()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if m, err = store.Read(ds.cfg.Store, find); err != nil {
			return api.SendOutcome{}, err
		}
		// The state comes first, since a turn's replies arrive before it ends.
		var askAgain <-chan time.Time
		if m.remote != nil {
			ds.askPeer(&m)
			askAgain = time.After(pause)
		}
		o, err := store.Read(ds.cfg.Store, func(tx *store.Tx) (api.SendOutcome, error) { return ds.outcomeOf(tx, who, m, f.After), nil })
		if err != nil || o.Settled || o.Stamp != f.Since || len(o.Replies) > 0 {
			return o, err
		}
		select {
		case <-changes.C:
		case <-askAgain:
		case <-ctx.Done():
			return o, nil
		}
	}
}

// nodeOf returns the peer that ref names or, if it is empty, this node.
func (ds *Sends) nodeOf(ref string) (api.NodeRef, error) {
	if ref == "" {
		return ds.cfg.Self, nil
	}
	peer, err := ds.cfg.Peers.FindPeer(ref)
	return peer.Ref(), err
}

func (ds *Sends) findSent(tx *store.Tx, who api.Caller, node api.NodeRef, id string) (followed, error) {
	from, key := cmp.Or(who.Session, ds.cfg.Self.ID), received(node.ID, id)
	if node.ID != ds.cfg.Self.ID {
		key = sentToPeer(node.ID, from, id)
	}
	seen, ok := key.Load(tx)
	m := followed{Sent: seen.Current(tx), toName: node.Name, node: node.ID}
	if !ok || m.From != from {
		return m, api.Errorf(api.NotFound, "this node remembers no direct message %q that this sender sent with a key to %s; see `dshnode session messages`",
			usertext.Excerpt(id, api.MaxName), node.Name)
	}
	if node.ID == ds.cfg.Self.ID {
		if api.SessionID.Valid(m.To) {
			m.toName = catalog.TitleOf(tx, m.To)
		}
		m.repliesAfter = seen.Delivery
	} else if m.remote, ok = inbox.Load(tx, seen.Delivery); ok {
		m.toName = m.remote.Remote.ToName
	} else { // it has left the log, but the peer can still be asked
		m.toName = m.To
		m.remote = &inbox.Delivery{Number: seen.Delivery, State: m.State, Remote: &inbox.Remote{Peer: node}, Wake: api.Wake{MessageID: id}}
	}
	return m, nil
}

// askPeer brings the state of a message to a peer up to date.
func (ds *Sends) askPeer(m *followed) {
	rows := []api.LoggedDelivery{{ID: m.MessageID, To: m.To, Delivered: m.Delivered, State: m.State, Detail: m.Detail, Peer: m.remote.Remote.Peer.Name}}
	ds.Refresh(rows, []*inbox.Delivery{m.remote})
	m.To, m.Delivered, m.State, m.Detail = rows[0].To, rows[0].Delivered, rows[0].State, rows[0].Detail
}

func (ds *Sends) outcomeOf(tx *store.Tx, who api.Caller, m followed, after uint64) api.SendOutcome {
	o := api.SendOutcome{Sent: m.Sent, ToName: m.toName, Replies: []api.Message{}, Cursor: after}
	answered, size := false, 0
	for _, d := range ds.cfg.Inboxes.Received(tx, m.node, m.To, m.From, m.repliesAfter) {
		if w := d.Wake; w.ReplyTo == nil || w.ReplyTo.ID != m.MessageID || w.Automatic == api.AutoNotice {
			continue
		}
		answered = true
		if d.Number <= after || who.IsAgent() && !d.Delivered { // an agent must not read what nobody has approved
			continue
		}
		if o.More = size > replyBytes; o.More {
			break
		}
		reply := d.AsMessage(tx)
		o.Replies, o.Cursor, size = append(o.Replies, reply), d.Number, size+reply.Size()
	}
	coming := o.State == api.Done && o.Detail == AnswerOwed
	switch {
	case coming && answered:
		o.Detail = ""
	case o.State == api.Done && o.Detail == "" && !answered:
		o.Detail = "no reply"
	}
	o.Settled = !o.State.Open() && (answered || !coming && o.State != api.Handed)
	o.OK = o.Settled && (o.State == api.Done || o.State == api.Handed)
	o.Stamp = uint64(crc32.ChecksumIEEE([]byte(string(o.State) + " " + o.Detail)))
	return o
}

// Replies returns, oldest first, the latest of what a session has sent to this node's person. peer names its node,
// unless that is this one.
func (ds *Sends) Replies(session, peer string) ([]api.Message, error) {
	const most = 50
	node, err := ds.nodeOf(peer)
	if err != nil {
		return nil, err
	}
	return store.Read(ds.cfg.Store, func(tx *store.Tx) ([]api.Message, error) {
		list, size := []api.Message{}, 0
		for _, d := range slices.Backward(ds.cfg.Inboxes.Received(tx, node.ID, session, ds.cfg.Self.ID, 0)) {
			if len(list) == most || size > replyBytes {
				break
			}
			m := d.AsMessage(tx)
			list, size = append(list, m), size+m.Size()
		}
		slices.Reverse(list)
		return list, nil
	})
}
