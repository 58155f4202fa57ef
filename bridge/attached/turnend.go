package attached

import (
	"cmp"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// badEnding is the ending of a turn that its program reports as failed or interrupted.
func badEnding(state api.DeliveryState, detail string) inbox.Ending {
	if state == api.Failed {
		return inbox.Ending{State: state, Detail: cmp.Or(detail, "the turn failed; the session's program says why")}
	}
	return inbox.Interrupted(cmp.Or(usertext.Excerpt(detail, api.MaxDetail/2), "the turn was stopped in the session's program"))
}

// EndTurn ends the messages that a program was handed before its turn ended. If the turn went well, those that are
// owed an answer first get one reminder, and end with the turn after that.
func (as *Sessions) EndTurn(end api.TurnEnd) (api.TurnEndAnswer, error) {
	if err := checkRequest(api.AttachRequest{Program: end.Program, Conversation: end.Conversation, Process: end.Process}); err != nil {
		return api.TurnEndAnswer{}, err
	}
	if end.State != api.Done && end.State != api.Failed && end.State != api.Interrupted {
		return api.TurnEndAnswer{}, api.Errorf(api.Invalid, "a turn can't end as %q; use done, failed or interrupted",
			usertext.Excerpt(string(end.State), api.MaxName))
	}
	return store.Write(as.cfg.Store, func(tx *store.Tx) (answer api.TurnEndAnswer, _ error) {
		s, ok := catalog.Load(tx, sessionOfTurn(tx, end))
		if !ok {
			return answer, nil
		}
		if !s.Closed {
			changeStatus(tx, s.ID, func(st *status) { st.ReportsEnds, st.Lull = true, inbox.CleanDetail(end.WhyNoWake) })
			as.reconcile(tx, s.ID)
		}
		sift(tx, s.ID, func(f *followed, d *inbox.Delivery) bool { return as.outlasts(tx, end, f, d) })
		switch {
		case !owesReminder(tx, s.ID):
		case end.Continues && as.claimable(tx, s.ID):
			letter, _ := as.remind(tx, s.ID)
			answer.Reminder = letter.Prompt
		default:
			as.cfg.Inboxes.RequestTurn(tx, s.ID)
		}
		return answer, nil
	})
}

func sessionOfTurn(tx *store.Tx, end api.TurnEnd) string {
	if p := processOf(tx, end.Process); end.Conversation == "" && p.Program == end.Program {
		return p.Session
	}
	id, _ := store.Get[string](tx, conversationKey(end.Program, end.Conversation))
	return id
}

// outlasts applies the end of a turn to a followed delivery, and reports whether that is still to end.
func (as *Sessions) outlasts(tx *store.Tx, end api.TurnEnd, f *followed, d *inbox.Delivery) bool {
	ending := d.WellEnded()
	switch {
	case !end.At.IsZero() && f.Since > end.At.UnixNano():
		return true
	case f.Stage == inTurn && end.State != api.Done:
		if ending = badEnding(end.State, end.Detail); end.ByUser && end.State == api.Interrupted {
			ending.StoppedBy = api.StoppedByPerson
		}
		// A room calls off no delivery that is handed, so only here can a retry of a cancelled task be ruled out.
		if owes, known := as.owesReport(tx, d); known && !owes {
			d.MarkStopped(tx, "the task is no longer the session's")
		}
	case f.Stage != reminded && as.owesAnswer(tx, d):
		f.Stage = reminderDue
		return true
	}
	as.cfg.Inboxes.Conclude(tx, d, ending)
	return false
}

// endWithProgram ends what a session that closes was working on. A message whose own turn had ended is done.
func (as *Sessions) endWithProgram(tx *store.Tx, id string) {
	gone, reportsEnds := inbox.Interrupted("its program went away during the turn"), statusOf(tx, id).ReportsEnds
	if d := inbox.Running(tx, id); d != nil && d.State == api.Running {
		if handoverOf(tx, id).Stage != inTurn {
			gone = d.WellEnded()
		}
		tx.Fail(as.cfg.Inboxes.Finish(tx, id, gone))
	}
	sift(tx, id, func(f *followed, d *inbox.Delivery) bool {
		switch {
		case f.Stage != inTurn:
			as.cfg.Inboxes.Conclude(tx, d, d.WellEnded())
		case reportsEnds && as.owesAnswer(tx, d):
			as.cfg.Inboxes.Conclude(tx, d, inbox.Interrupted("its program went away without saying how the turn ended"))
		default:
			as.cfg.Inboxes.Unfollow(tx, d)
		}
		return false
	})
}
