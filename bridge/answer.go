package bridge

import (
	"dshnode/bridge/inbox"
	"dshnode/node/store"
)

// Spoke records that a session has posted in the room, or written to the member, that has this id. If that is what woke
// its turn, the turn's final answer stays private.
func (b *Bridge) Spoke(tx *store.Tx, session, to string) {
	for _, d := range b.underWay(tx, session) {
		if d.CameFrom(to) {
			d.MarkSpoke(tx)
		}
	}
}

// Withheld records that a write of a session's has been held. Its turn's final answer then stays private, since
// it may repeat what was meant for elsewhere.
func (b *Bridge) Withheld(tx *store.Tx, session string) {
	for _, d := range b.underWay(tx, session) {
		d.MarkWithheld(tx)
	}
}

// ReportHeld records that a session's step which would end or hand on a task has been held, and reports whether the session
// is working for that task. A command's exit then leaves it open for the step.
func (b *Bridge) ReportHeld(tx *store.Tx, session, task string) (working bool) {
	for _, d := range b.underWay(tx, session) {
		if w := d.Wake; w.Task != nil && w.Task.ID == task || w.Resumes != nil && w.Resumes.Task == task {
			d.MarkReportHeld(tx)
			working = true
		}
	}
	return working
}

// underWay returns the deliveries that a session is working on. An attached one may have been handed several.
func (b *Bridge) underWay(tx *store.Tx, session string) []*inbox.Delivery {
	all := b.Attached.Followed(tx, session)
	if d := inbox.Running(tx, session); d != nil {
		all = append(all, d)
	}
	return all
}
