package direct

import (
	"fmt"
	"strconv"
	"strings"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	sendHandler = "bridge.send"

	// restoring is there while Restored runs, when a held message that is refused may have run.
	restoring = store.Key("b/restoring")
)

// askToSend holds a peer's message until this node's person has answered.
func (ds *Sends) askToSend(tx *store.Tx, d *inbox.Delivery) error {
	from := d.Wake.From
	to, _ := catalog.Load(tx, d.To)
	detail := usertext.Excerpt(d.Message.Text(tx), message.QuoteSize)
	if len(d.Wake.Files) > 0 { // first, so that no text can push them out of sight
		detail = strings.TrimSpace(listFiles(d.Wake.Files) + "\n" + detail)
	}
	id, err := ds.cfg.Approvals.Ask(tx, approval.Record{
		Approval: api.Approval{
			Kind: api.AskSend, Requester: ds.cfg.Inboxes.Label(from), Session: to.ID,
			Capability: fmt.Sprintf("wake the session %q with one direct message", to.Title),
			Detail:     detail,
		},
		Peer: from.Node.ID, Handler: sendHandler, Subject: strconv.FormatUint(d.Number, 10),
	}, ds.cfg.DeliveryTTL)
	if err == nil {
		ds.cfg.Inboxes.Set(tx, d, api.Held, fmt.Sprintf("waiting for the person at %s to run `dshnode approval allow %s`", ds.cfg.Self.Name, id))
	}
	return err
}

func (ds *Sends) sendDecided(tx *store.Tx, r approval.Record) error {
	number, err := strconv.ParseUint(r.Subject, 10, 64)
	if err != nil {
		return err
	}
	switch d, ok := inbox.Load(tx, number); {
	case !ok: // a repair found it lost
	case r.State != api.ApprovalAllowed:
		ds.refuseHeld(tx, d, r.State, api.StoppedByPerson)
	case d.Wake.From.Kind == api.KindPerson:
		ds.enqueueFromPerson(tx, d)
	default:
		ds.cfg.Inboxes.Enqueue(tx, d)
	}
	return nil
}

// refuseHeld ends a held delivery whose approval ended in anything but yes. by is whose doing a no is.
func (ds *Sends) refuseHeld(tx *store.Tx, d *inbox.Delivery, verdict api.ApprovalState, by api.Stopper) {
	switch to, exists := catalog.Load(tx, d.To); {
	case tx.Has(restoring):
		d.StoppedBy = api.StoppedByRestore
		ds.cfg.Inboxes.Set(tx, d, api.Interrupted, inbox.WhyRestored)
	case verdict == api.ApprovalDenied:
		d.StoppedBy = by
		ds.cfg.Inboxes.Set(tx, d, api.Rejected, "approval was denied")
	case verdict == api.ApprovalExpired:
		if by == api.StoppedByBudget {
			d.StoppedBy = by
		}
		ds.cfg.Inboxes.Set(tx, d, api.Expired, "nobody approved it in time")
	case !exists:
		d.StoppedBy = api.StoppedByPerson
		ds.cfg.Inboxes.Set(tx, d, api.Rejected, inbox.WhyDeleted)
	case to.Archived:
		ds.cfg.Inboxes.Set(tx, d, api.Rejected, inbox.WhyArchived)
	case d.Barred(tx):
		ds.cfg.Inboxes.Set(tx, d, api.Dropped, inbox.WhyBarred)
	default:
		ds.cfg.Inboxes.Set(tx, d, api.Dropped, inbox.WhyUnpaired)
	}
}

// RejectHeld rejects the held messages for a session that has been archived or deleted, and reports whether it has finished.
func (ds *Sends) RejectHeld(tx *store.Tx, session string) bool {
	for _, r := range ds.cfg.Approvals.Open(tx) {
		switch {
		case tx.Full():
			return false
		case r.Handler == sendHandler && r.Session == session:
			ds.cfg.Approvals.Cancel(tx, r.ID)
		case r.Handler == budgetHandler:
			q := held(approval.Budget(r.Subject))
			if !ds.cfg.Inboxes.RejectQueued(tx, q, session) {
				return false
			}
			if q.Len(tx) == 0 {
				ds.cfg.Approvals.Cancel(tx, r.ID)
			}
		}
	}
	return true
}

// Restored interrupts every held message, after the store has been put back from a backup. Unfinished jobs move
// held messages, and cancelling an approval starts one, so they are finished both before and after.
func (ds *Sends) Restored() error {
	w := ds.cfg.Writer
	return w.UntilDone(
		func(tx *store.Tx) bool { return tx.DeleteAll(owedRows.Str(ds.cfg.Self.ID)) }, // they may have woken their askers since
		func(tx *store.Tx) bool { tx.Put(restoring, true); return true },
		w.Resume, ds.cancelApprovals, w.Resume,
		func(tx *store.Tx) bool { tx.Delete(restoring); return true },
	)
}

func (ds *Sends) cancelApprovals(tx *store.Tx) bool {
	for _, r := range ds.cfg.Approvals.Open(tx) {
		if tx.Full() {
			return false
		}
		if r.Handler == sendHandler || r.Handler == budgetHandler {
			ds.cfg.Approvals.Cancel(tx, r.ID)
		}
	}
	return true
}

// Repair forgets which messages the budgets hold. inbox.Repair has ended their deliveries.
func Repair(s *store.Store) error { return s.Clear(heldQueues, verdicts) }
