package inbox

import (
	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Forget ends every delivery of a deleted session, lets none be retried, and erases its direct messages. It reports
// whether it has finished. No agent may be running for the session.
func (in *Inboxes) Forget(tx *store.Tx, session string) bool {
	if d := Running(tx, session); d != nil { // a hand-over that was never confirmed, or a turn that a crash left
		d.MarkStopped(tx, WhyDeleted)
		tx.Fail(in.Finish(tx, session, Ending{State: api.Interrupted, StoppedBy: api.StoppedByPerson}))
	}
	if !in.RejectQueued(tx, Of(session), session) {
		return false
	}
	for _, d := range KeptForRetry(tx, session) {
		if tx.Full() {
			return false
		}
		in.retire(tx, d, WhyDeleted)
	}
	tx.Delete(pauses.Str(session))
	return in.eraseLogged(tx, session)
}

// eraseLogged erases what the log has of a deleted session's direct messages, but for their states. One stays if its
// other party is a session of this node, which may have yet to read it.
func (in *Inboxes) eraseLogged(tx *store.Tx, session string) bool {
	r := logBounds(tx)
	for number := r.Oldest; number < r.Next; number++ {
		if tx.Full() {
			return false
		}
		d := MustLoad(tx, number)
		var from, to string // those that are on this node
		if d.Wake.From.Node.ID == in.cfg.Self.ID {
			from = d.Wake.From.ID
		}
		if d.Remote == nil {
			to = d.To
		}
		if d.Wake.Room == nil && (from == session || to == session) && !catalog.Exists(tx, from) && !catalog.Exists(tx, to) {
			in.fileUnder(tx, d, false)
			d.Message.Erase(tx)
		}
	}
	return true
}
