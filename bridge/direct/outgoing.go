package direct

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const sendPatience = 30 * time.Second

// outgoing is a direct message on its way to a peer.
type outgoing struct {
	Request
	peer   api.Peer
	from   api.Member
	id     string
	repeat bool // it has been sent before, so the peer already has its right to answer
	gives  bool // this try has given the peer a right to answer
}

// SendToPeer sends a message to a peer in one call. It is logged only once the peer may have it.
func (ds *Sends) SendToPeer(ctx context.Context, who api.Caller, peer api.Peer, req Request) (api.Sent, error) {
	return ds.sendAs(ctx, func(tx *store.Tx) (api.Member, error) { return catalog.Author(tx, ds.cfg.Self, who) }, peer, req)
}

// author returns the sender of a message, or why it may not send.
type author func(*store.Tx) (api.Member, error)

func (ds *Sends) sendAs(ctx context.Context, who author, peer api.Peer, req Request) (api.Sent, error) {
	keyless := req.keyless || req.Key == ""
	req.Key = cmp.Or(req.Key, rand.Text())
	o, err := store.Write(ds.cfg.Store, func(tx *store.Tx) (outgoing, error) { return ds.prepare(tx, who, peer, req) })
	if err != nil {
		return api.Sent{}, err
	}
	ctx, cancel := ds.whileMoving(ctx, o)
	defer cancel()
	var sent api.Sent
	err = ds.cfg.Peers.Call(ctx, peer.ID, methodSend, o.Request, &sent)
	if err == nil && !wellFormed(sent, peer) {
		err = peercall.Malformed(peer)
	}
	// That this try did not arrive says nothing of an earlier one.
	left := err == nil || !CertainlyNotTaken(err) || o.repeat && !api.Final(err)
	if err != nil {
		sent = api.Sent{MessageID: o.id, State: api.Pending, Detail: "no answer came from " + peer.Name + ", so it may or may not have arrived"}
	}
	sent.From, sent.Detail = o.from.ID, inbox.CleanDetail(sent.Detail)
	// The peer's answer stands whether or not our own log can be written.
	if err := ds.cfg.Store.Update(func(tx *store.Tx) error { ds.recordOutcome(tx, o, sent, left); return nil }); err != nil {
		ds.cfg.Log.Error().Err(err).Str("message", sent.MessageID).Msg("could not log a message to a peer")
	}
	switch {
	case err == nil:
		return sent, nil
	case left && keyless:
		return api.Sent{}, api.Errorf(api.Unanswered, "%s (%v); it is safe to send again with the key %q", sent.Detail, err, req.Key)
	case left:
		return api.Sent{}, api.Errorf(api.Unanswered, "%s (%v)", sent.Detail, err)
	}
	return api.Sent{}, err
}

// CertainlyNotTaken reports whether an error of a send means that the recipient doesn't have the message.
func CertainlyNotTaken(err error) bool {
	return api.Final(err) || slices.Contains([]api.Code{api.Unreachable, api.Busy, api.DiskFull, api.Incompatible}, api.CodeOf(err))
}

func wellFormed(s api.Sent, peer api.Peer) bool {
	states := []api.DeliveryState{
		api.Held, api.Delivered, api.Running, api.Done, api.Failed, api.Handed, api.Interrupted, api.Rejected, api.Expired, api.Dropped,
	}
	return api.MessageID.Valid(s.MessageID) && (api.SessionID.Valid(s.To) || s.To == peer.ID) && slices.Contains(states, s.State)
}

// prepare fills in the sender and the quote, and gives the peer its right to answer.
func (ds *Sends) prepare(tx *store.Tx, who author, peer api.Peer, req Request) (outgoing, error) {
	from, err := who(tx)
	if err != nil {
		return outgoing{}, err
	}
	if from.Kind == api.KindSession {
		req.From, req.FromName = from.ID, from.Alias
		ds.thread(tx, from.ID, peer.ID, &req)
	}
	o := outgoing{Request: req, peer: peer, from: from, id: req.id(from, peer.ID)}
	if before, ok := sentToPeer(peer.ID, from.ID, o.id).Load(tx); ok {
		o.repeat = true
		_, err = before.Repeat(tx, req.Content)
		return o, err
	}
	if o.gives = req.Automatic != api.AutoAnswer || awaitsAnswer(tx, peer.ID, from.ID, req.Open); o.gives {
		ds.addRight(tx, rightsKey(peer.ID, from.ID, anyone))
	}
	return o, nil
}

// awaitsAnswer reports whether the last of the open questions is one that a session chose to ask a peer. Only then does its
// automatic answer give a right to answer. Otherwise one approved message would let the peer wake it again and again.
func awaitsAnswer(tx *store.Tx, peer, session string, open []string) bool {
	if len(open) == 0 {
		return false
	}
	seen, _ := sentToPeer(peer, session, open[len(open)-1]).Load(tx)
	d, logged := inbox.Load(tx, seen.Delivery)
	return logged && d.Wake.Automatic == ""
}

// recordOutcome records what came of the call. left says that the peer may have the message.
func (ds *Sends) recordOutcome(tx *store.Tx, o outgoing, sent api.Sent, left bool) {
	key := sentToPeer(o.peer.ID, o.from.ID, sent.MessageID)
	before, known := key.Load(tx)
	unsure := sent.State == api.Pending
	if o.gives && (known || !left || !unsure) {
		unused := takeRight(tx, rightsKey(o.peer.ID, o.from.ID, anyone))
		if unused && left && !known && sent.State != api.Rejected {
			ds.addRight(tx, rightsKey(o.peer.ID, o.from.ID, sent.To))
		}
	}
	if left && !unsure {
		ds.noteSpoken(tx, o.from, o.Request, sent)
	}
	switch {
	case !left, known && unsure:
	case known:
		ds.recordState(tx, before.Delivery, sent)
	default:
		d := ds.cfg.Inboxes.Enter(tx, api.Wake{
			MessageID: sent.MessageID, Session: sent.To, From: o.from, Content: o.Content, SentAt: time.Now().UTC(), Automatic: o.Automatic,
		})
		d.Seen, d.Delivered, d.Remote = key, sent.Delivered, &inbox.Remote{Peer: o.peer.Ref(), ToName: usertext.Inert(o.To)}
		if o.To == o.peer.ID {
			d.Remote.ToName = o.peer.Name
		}
		ds.cfg.Inboxes.Remember(tx, d, o.Content)
		ds.cfg.Inboxes.Set(tx, d, sent.State, sent.Detail)
		ds.audit(tx, d)
		ds.countOutgoing(tx, o, sent)
	}
}

// countOutgoing keeps this node's count of a pair in step with the peer's. When a trusted peer holds
// a message, its person decides for both nodes.
func (ds *Sends) countOutgoing(tx *store.Tx, o outgoing, sent api.Sent) {
	trusted := o.peer.Has(api.GrantWake)
	switch budget := ds.pairBudget(tx, o.from.ID, o.peer.ID, sent.To, trusted); {
	case o.from.Kind == api.KindPerson || !api.SessionID.Valid(sent.To):
	case sent.State == api.Held && trusted:
		budget.Reset(tx)
	case sent.Delivered:
		ds.spend(tx, budget, o.from.ID)
	}
}
