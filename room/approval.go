package room

import (
	"time"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

// aboutSession makes a handler for approvals about a session's place in a room. If the room has gone
// there is nothing to do.
func (rs *Rooms) aboutSession(fn func(localSessions, approval.Record) error) approval.Handler {
	return func(tx *store.Tx, a approval.Record) error {
		if r, ok := rs.open(tx, a.Room); ok {
			return fn(r.sessions(), a)
		}
		return nil
	}
}

func (rs *Rooms) budgetAnswered(tx *store.Tx, a approval.Record) error {
	r, _ := rs.open(tx, a.Room)
	if o, owned := r.asOwned(); owned {
		o.budgetAnswered(a)
	}
	return nil
}

// showApproval lets a room see one of this node's approvals, without what only a decider may see.
func (rs *Rooms) showApproval(tx *store.Tx, a approval.Record) {
	if a.Task == "" || a.State != api.ApprovalAllowed { // or else the report has yet to be made
		rs.ShowApproval(tx, a)
	}
}

// ShowApproval is for the allowed approval of a report, once that has been made or has failed.
func (rs *Rooms) ShowApproval(tx *store.Tx, a approval.Record) {
	r, ok := rs.open(tx, a.Room)
	if !ok || a.Handler == askedAdd { // until it is allowed, that session is nothing to the room
		return
	}
	shown := a.Public()
	shown.Asked = time.Time{}
	r.destination().showApproval(shown)
}

// cancelApprovals withdraws this node's questions about a room that it is no longer in. A running
// turn's permission prompt is not about the room, and stays.
func (r room) cancelApprovals() {
	book := r.rs.cfg.Approvals
	for _, a := range book.Open(r.tx) {
		if a.Room == r.ID && a.Kind != api.AskPermission {
			book.Cancel(r.tx, a.ID)
		}
	}
}
