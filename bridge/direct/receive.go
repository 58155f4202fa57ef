package direct

import (
	"context"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
)

func (ds *Sends) serveSend(ctx context.Context, caller api.Peer, req Request) (api.Sent, error) {
	if err := req.validate(); err != nil {
		return api.Sent{}, err
	}
	if req.Key == "" || req.From != "" && (!api.SessionID.Valid(req.From) || !catalog.IsName(req.FromName)) {
		return api.Sent{}, api.Errorf(api.Invalid, "the message has no key, or its sender's id or title is malformed")
	}
	take := func(tx *store.Tx) (api.Sent, error) {
		peer, paired := ds.cfg.Peers.Peer(caller.ID)
		if !paired {
			return api.Sent{}, api.NotPaired(ds.cfg.Self, caller.Ref())
		}
		return ds.receive(tx, senderOf(peer, req), peer.Has(api.GrantWake), req)
	}
	if len(req.Files) > 0 {
		return ds.receiveFiles(ctx, caller, req, take)
	}
	return store.Write(ds.cfg.Store, take)
}

func senderOf(peer api.Peer, req Request) api.Member {
	from := peer.Ref().Person()
	if req.From != "" {
		from.ID, from.Alias, from.Kind = req.From, req.FromName, api.KindSession
	}
	return from
}

// receive takes a direct message for this node. A sender is trusted if it may wake our sessions
// unasked. For a trusted sender on this node, an error means that nothing was written.
func (ds *Sends) receive(tx *store.Tx, from api.Member, trusted bool, req Request) (api.Sent, error) {
	id := req.id(from, ds.cfg.Self.ID)
	// Before the lookup, so that a repeat is known even if the title now means another session.
	if before, ok := received(from.Node.ID, id).Load(tx); ok {
		return before.Repeat(tx, req.Content)
	}
	to, err := ds.recipient(tx, from, req)
	if err != nil {
		return api.Sent{}, err
	}
	if before, ok := addressed(from, to, req.Key).Load(tx); ok {
		return before.Repeat(tx, req.Content)
	}
	w := api.Wake{
		MessageID: id, Session: to, From: from, Content: req.Content, SentAt: time.Now().UTC(), ReplyTo: req.ReplyTo, Now: req.Now,
		Budget: string(ds.pairBudget(tx, to, from.Node.ID, from.ID, trusted)), Automatic: req.Automatic, Thread: guestThread(id, req.ForGuest),
		Kept: api.KeptOn(from.Node.ID, req.KeptSince),
	}
	if w.IsOutcome() {
		w.Resumes = resumes(from, req.Open)
	}
	d := ds.cfg.Inboxes.Enter(tx, w)
	d.Open = req.Open
	if req.Key != "" {
		d.Seen = received(from.Node.ID, id)
		ds.cfg.Inboxes.Remember(tx, d, req.Content, addressed(from, to, req.Key))
	}
	if err = ds.route(tx, d, trusted); err == nil {
		ds.audit(tx, d)
	}
	return d.Sent(), err
}

func (ds *Sends) recipient(tx *store.Tx, from api.Member, req Request) (string, error) {
	if req.To == ds.cfg.Self.ID && req.Mode != api.LookupName {
		return req.To, nil
	}
	if from.Node.ID != ds.cfg.Self.ID {
		peer, _ := ds.cfg.Peers.Peer(from.Node.ID)
		s, err := catalog.LookupFor(tx, ds.cfg.Self, peer, ds.cfg.Companions, req.To, req.Mode)
		return s.ID, err
	}
	s, err := catalog.Lookup(tx, req.To, req.Mode, catalog.PreferActive)
	if err == nil && s.ID == from.ID {
		err = api.Errorf(api.Invalid, "the session %q can't send to itself; name another session", s.Title)
	}
	return s.ID, err
}

// route gives a new direct delivery its first state.
func (ds *Sends) route(tx *store.Tx, d *inbox.Delivery, trusted bool) error {
	from, forPerson := d.Wake.From, d.To == ds.cfg.Self.ID
	if why := inbox.WhyRefused(tx, d.To); why != "" && !forPerson {
		ds.cfg.Inboxes.Set(tx, d, api.Rejected, why)
		return nil
	}
	answers := from.Node.ID != ds.cfg.Self.ID && useRight(tx, from, d.To)
	switch allowed := trusted || answers; {
	case forPerson && !allowed:
		return api.Errorf(api.Forbidden, "the person at %s takes only one answer to each of their messages; use a room", ds.cfg.Self.Name)
	case forPerson:
		d.Delivered = true
		noteUnread(tx, d)
		ds.cfg.Inboxes.Set(tx, d, api.Done, "for the person, who reads it with `dshnode session messages`")
	case !allowed:
		return ds.askToSend(tx, d)
	case trusted && from.Kind == api.KindPerson:
		ds.enqueueFromPerson(tx, d)
	default:
		return ds.enqueueCounted(tx, d)
	}
	return nil
}
