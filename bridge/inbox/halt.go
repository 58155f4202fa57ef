package inbox

import (
	"cmp"

	"dshnode/bridge/catalog"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Halt is a decision to stop a running turn. From the commit that stores it, the turn gets no permission.
type Halt struct {
	Why   string      `json:"why"`
	By    api.Stopper `json:"by"`
	Pause bool        `json:"pause,omitempty"` // the turn is to go on later, if it can
}

// Suspension is what is kept of a turn that a pause has stopped. Its delivery is at the front of the inbox.
type Suspension struct {
	Heard bool `json:"heard,omitempty"` // the conversation has its prompt, which must not be sent again
}

// MarkHalted records a decision to stop d's turn. The first decision to end it stands, and outranks a pause.
func (d *Delivery) MarkHalted(tx *store.Tx, h Halt) {
	if d.Halt == nil || d.Halt.Pause {
		d.Halt = &h
		d.save(tx)
	}
}

// Ending is that of a turn which was stopped, and does not go on.
func (h Halt) Ending() Ending {
	end := Interrupted(h.Why)
	end.StoppedBy = h.By
	return end
}

// Suspended returns the delivery whose turn has begun and waits to go on, or nil.
func Suspended(tx *store.Tx, session string) *Delivery {
	if q := Of(session); q.Len(tx) > 0 {
		if d := MustLoad(tx, q.Front(tx)); d.Suspension != nil {
			return d
		}
	}
	return nil
}

// Suspend puts a session's running delivery back at the front of its inbox, with its turn still open. Of end it
// keeps what the turn has said and used.
func (in *Inboxes) Suspend(tx *store.Tx, session string, end Ending, heard bool) {
	in.WithdrawQuestion(tx, session)
	transcript.Append(tx, session, end.Output...)
	transcript.Append(tx, session, transcript.NewEntry(api.EntryNotice, "", CleanDetail("the turn is paused: "+cmp.Or(end.Private, end.Detail))))
	d := Running(tx, session)
	catalog.ChangeActivity(tx, session, func(a *catalog.Activity) { a.Running, a.TurnUsage = 0, cmp.Or(end.Usage, a.TurnUsage) })
	d.Halt, d.Suspension = nil, &Suspension{Heard: heard || d.Spoke || d.Withheld || d.Suspension != nil && d.Suspension.Heard}
	d.Slot = Of(session).PushFront(tx, d.Number)
	in.markWaiting(tx, d, false)
}

// CallOff ends a delivery that the caller has taken out of its queue. One whose turn has begun is interrupted,
// whatever the state, since it may have had effects. Only a person's own decision leaves that open to a retry.
func (in *Inboxes) CallOff(tx *store.Tx, d *Delivery, state api.DeliveryState, why string) {
	if d.Suspension == nil {
		in.Set(tx, d, state, why)
		return
	}
	if why == WhyArchived {
		in.EndSuspended(tx, d, Halt{Why: "a person archived the session during the paused turn", By: api.StoppedByPerson}.Ending())
		return
	}
	d.MarkStopped(tx, why)
	in.EndSuspended(tx, d, Ending{State: api.Interrupted, StoppedBy: d.StoppedBy})
}

// EndSuspended ends the turn of a suspended delivery that the caller has taken out of the inbox.
func (in *Inboxes) EndSuspended(tx *store.Tx, d *Delivery, end Ending) {
	catalog.ChangeActivity(tx, d.To, func(a *catalog.Activity) { a.Running = d.Number })
	tx.Fail(in.Finish(tx, d.To, end))
}
