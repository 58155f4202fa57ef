package direct

import (
	"context"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
)

const methodNotice = "bridge.notice"

// notice tells the node of a direct message's sender that its delivery has ended badly.
type notice struct {
	api.Stall
	Asker string   `json:"asker"` // a session's id, or the node's for its person
	Open  []string `json:"open,omitempty"`
	Quiet bool     `json:"quiet,omitzero"` // it is for the person, whoever asked
	// ForGuest says that the message carried a guest's work on.
	ForGuest  bool  `json:"forGuest,omitzero"`
	KeptSince int64 `json:"keptSince,omitzero"` // as in api.Kept
}

// EndedBadly owes a notice to whoever waits for a direct delivery. One that was rejected at once needs none,
// since the answer to its send said so.
func (ds *Sends) EndedBadly(tx *store.Tx, d *inbox.Delivery) {
	w := d.Wake
	if w.Question() == nil || d.StoppedBy == api.StoppedByAsker {
		return
	}
	to := api.Member{ID: d.To, Alias: catalog.TitleOf(tx, d.To), Kind: api.KindSession, Node: ds.cfg.Self, State: api.MemberActive}
	ds.owe(tx, d, owed{Notice: &notice{
		Stall: api.Stall{Message: w.MessageID, To: to, State: d.State, Detail: d.Detail, StoppedBy: d.StoppedBy},
		Asker: w.From.ID, Open: openAfter(d), ForGuest: w.ForGuest(),
		Quiet: !d.StoppedBy.MayWake(w.Stall != nil), KeptSince: time.Now().UnixMicro(),
	}})
}

func (ds *Sends) serveNotice(_ context.Context, caller api.Peer, n notice) (struct{}, error) {
	if !n.WellFormed() || n.Task != "" || n.State == api.Done || !validOpen(n.Open) ||
		!api.SessionID.Valid(n.To.ID) || !catalog.IsName(n.To.Alias) || n.Asker != ds.cfg.Self.ID && !api.SessionID.Valid(n.Asker) {
		return struct{}{}, api.Errorf(api.Invalid, "the notice is malformed")
	}
	n.To = api.Member{ID: n.To.ID, Alias: n.To.Alias, Kind: api.KindSession, Node: caller.Ref(), State: api.MemberActive}
	n.Detail = inbox.CleanDetail(n.Detail)
	return struct{}{}, ds.cfg.Store.Update(func(tx *store.Tx) error {
		peer, paired := ds.cfg.Peers.Peer(caller.ID)
		sent, known := sentToPeer(caller.ID, n.Asker, n.Message).Load(tx)
		// A notice can overtake the acknowledgement, after which alone a message is known.
		if !paired || !known && !peer.Has(api.GrantWake) && !takeRight(tx, rightsKey(peer.ID, n.Asker, anyone)) {
			return api.Errorf(api.Forbidden, "%s knows of no such message", ds.cfg.Self.Name)
		}
		if known {
			now := sent.Current(tx)
			if now.To != "" && now.To != n.To.ID {
				return api.Errorf(api.Invalid, "the message went to another session")
			}
			now.To, now.State, now.Detail = n.To.ID, n.State, n.Detail
			ds.recordState(tx, sent.Delivery, now)
		}
		return ds.takeNotice(tx, n, peer.Has(api.GrantWake), n.quote(tx, sentToPeer(caller.ID, n.Asker, n.Message)))
	})
}

// Dropped tells a session that a message of its own, which was waiting to be made, will never reach another of this node's.
func (ds *Sends) Dropped(tx *store.Tx, asker, messageID string, to catalog.Session, why string, forGuest bool) error {
	member := api.Member{ID: to.ID, Alias: to.Title, Kind: api.KindSession, Node: ds.cfg.Self, State: api.MemberActive}
	stall := api.Stall{Message: messageID, To: member, State: api.Dropped, Detail: why}
	return ds.takeNotice(tx, notice{Stall: stall, Asker: asker, ForGuest: forGuest}, true, nil)
}

// quote returns the start of the message that n is about, which asked finds.
func (n notice) quote(tx *store.Tx, asked inbox.SeenKey) *api.Quote {
	return quote(n.Message, catalog.TitleOf(tx, n.Asker), textOf(tx, asked))
}

// takeNotice wakes the agent that asked, once, or else tells this node's person.
func (ds *Sends) takeNotice(tx *store.Tx, n notice, trusted bool, about *api.Quote) error {
	s, isSession := catalog.Load(tx, n.Asker)
	if !isSession && api.SessionID.Valid(n.Asker) { // it has been deleted, so nobody waits
		return nil
	}
	if n.Quiet || !isSession || s.Engine == engine.Exec || inbox.WhyRefused(tx, s.ID) != "" {
		ds.reportStall(tx, n, s)
		return nil
	}
	from := n.To
	id := api.MessageID.Derive("notice", from.Node.ID, n.Asker, n.Message, n.Kind())
	if _, told := received(from.Node.ID, id).Load(tx); told {
		return nil
	}
	says := api.Content{Text: n.Summary()}
	d := ds.cfg.Inboxes.Enter(tx, api.Wake{
		MessageID: id, Session: s.ID, From: from, Content: says, SentAt: time.Now().UTC(), Kept: api.KeptOn(from.Node.ID, n.KeptSince),
		ReplyTo: about, Automatic: api.AutoNotice, Stall: &n.Stall, Resumes: resumes(from, n.Open),
		Budget: string(ds.pairBudget(tx, s.ID, from.Node.ID, from.ID, trusted)), Thread: guestThread(id, n.ForGuest),
	})
	d.Seen, d.Open = received(from.Node.ID, id), n.Open
	ds.cfg.Inboxes.Remember(tx, d, says)
	return ds.enqueueCounted(tx, d)
}

// reportStall tells this node's person, unless it was their own decision. asker is zero if the person asked.
func (ds *Sends) reportStall(tx *store.Tx, n notice, asker catalog.Session) {
	if ds.cfg.Stalled == nil || n.DecidedAt(n.To.Node.ID) == ds.cfg.Self.ID {
		return
	}
	by := ds.cfg.Self.Person()
	if asker.ID != "" {
		by.ID, by.Alias, by.Kind = asker.ID, asker.Title, api.KindSession
	}
	ds.cfg.Stalled(tx, api.StallReport{Stall: n.Stall, Asker: by, Since: time.Now().UTC()})
}
