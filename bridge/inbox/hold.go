package inbox

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

const pauses = store.Key("b/pause/") // session → api.Pause

const (
	whyDraining  = "its node is stopping and starts no new turn; the message runs when the node is started again"
	whyResetting = "the session's old conversation has yet to be removed; if this lasts, `dshnode session reset` on its node says why"
)

// PauseOf returns why a session is paused, or nil. The pause for spent tokens is no row of the session's, but follows
// from its payer's record. So it holds for a worker that is made later, and nothing that ends other pauses can end it.
func PauseOf(tx *store.Tx, session string) *api.Pause {
	s, _ := catalog.Load(tx, session)
	payer := catalog.Payer(tx, s)
	if payer.Exhausted.IsZero() {
		return OwnPause(tx, session)
	}
	reason := fmt.Sprintf("it has spent its limit of %d tokens", payer.MaxTokens)
	if payer.ID != session {
		reason = fmt.Sprintf("its team has spent its limit of %d tokens", payer.MaxTokens)
	}
	return &api.Pause{Since: payer.Exhausted.UTC(), Reason: reason, Tokens: true}
}

// OwnPause returns the pause that Pause has given a session, or nil.
func OwnPause(tx *store.Tx, session string) *api.Pause {
	p, ok := store.Get[api.Pause](tx, pauses.Str(session))
	if !ok {
		return nil
	}
	p.Since, p.Until = p.Since.UTC(), p.Until.UTC()
	return &p
}

// Pauses yields the id of each session that has its own pause, and that pause.
func Pauses(tx *store.Tx) iter.Seq2[string, api.Pause] {
	return func(yield func(string, api.Pause) bool) {
		for key, p := range store.Scan[api.Pause](tx, store.Range{Prefix: pauses}) {
			if id, _ := key.CutStr(); !yield(id, p) {
				return
			}
		}
	}
}

// Pause holds a session's inbox, in place of any earlier pause. It stops no turn.
func (in *Inboxes) Pause(tx *store.Tx, session string, p api.Pause) {
	tx.Put(pauses.Str(session), p)
	in.HoldChanged(tx, session)
}

// Resume ends a session's own pause, if it has one.
func (in *Inboxes) Resume(tx *store.Tx, session string) {
	if tx.Has(pauses.Str(session)) {
		tx.Delete(pauses.Str(session))
		in.HoldChanged(tx, session)
	}
}

// Drain holds every inbox until the node stops. Call it inside an update, so that later ones start no turn.
func (in *Inboxes) Drain() {
	now := time.Now().UTC()
	in.draining.CompareAndSwap(nil, &now)
}

// Draining returns when Drain was first called, if it was.
func (in *Inboxes) Draining() (since time.Time, ok bool) {
	if at := in.draining.Load(); at != nil {
		return *at, true
	}
	return time.Time{}, false
}

// WhyOnHold says what keeps all of a session's mail from starting a turn, or is empty.
func (in *Inboxes) WhyOnHold(tx *store.Tx, session string) string {
	switch p := PauseOf(tx, session); {
	case p != nil && p.Tokens:
		return api.WhyPaused + "; " + p.Reason + "; `dshnode session resume --max-tokens N` on its node lets it go on"
	case p != nil && p.Until.IsZero():
		return api.WhyPaused + "; " + p.Reason + "; `dshnode session resume` on its node resumes it"
	case p != nil:
		return api.WhyPaused + "; it resumes at " + p.Until.Format("2006-01-02 15:04:05 MST") + "; " + p.Reason
	case in.draining.Load() != nil:
		return whyDraining
	case catalog.ActivityOf(tx, session).Resetting:
		return whyResetting
	}
	return ""
}

// HoldChanged tells a session's waiting mail, and its runner, that WhyOnHold may have another answer.
func (in *Inboxes) HoldChanged(tx *store.Tx, session string) {
	tx.Notify(api.TopicSession, session)
	in.explainHold(tx, session)
	if len(upcoming(tx, session)) > 0 {
		tx.OnCommit(func() { in.fetchers.request(session) })
	}
	in.RequestTurn(tx, session)
}

// Drained returns the sessions whose mail was last told that it waits for the node to stop.
func Drained(tx *store.Tx) (sessions []string) {
	for s := range catalog.From(tx, "") {
		if q := Of(s.ID); q.Len(tx) > 0 && MustLoad(tx, q.Front(tx)).OnHold == whyDraining {
			sessions = append(sessions, s.ID)
		}
	}
	return sessions
}

// rewriteHolds corrects each detail that tells of another hold than the present one, and reports whether it has finished.
func (in *Inboxes) rewriteHolds(tx *store.Tx, session string) bool {
	hold, runner, behind := in.WhyOnHold(tx, session), in.runnerOf(tx, session), false
	for _, number := range Of(session).All(tx) {
		if tx.Full() {
			return false
		}
		if d := MustLoad(tx, number); d.OnHold != hold {
			in.ExplainWait(tx, d, runner.WhyWaiting(tx, session, behind))
		}
		behind = true
	}
	return true
}

// ExplainWait makes d a waiting delivery. Its detail is why, unless the inbox is on hold or its files are being fetched.
func (in *Inboxes) ExplainWait(tx *store.Tx, d *Delivery, why string) {
	hold := in.WhyOnHold(tx, d.To)
	why = cmp.Or(hold, d.Fetching, why)
	if d.NotFirst != "" && why != "" {
		why = d.NotFirst + "; " + why
	}
	why = CleanDetail(cmp.Or(why, d.NotFirst))
	if d.State != api.Delivered || d.Detail != why || d.OnHold != hold {
		d.OnHold = hold
		in.Set(tx, d, api.Delivered, why)
	}
}
