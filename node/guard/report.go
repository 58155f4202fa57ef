package guard

import (
	"context"
	"slices"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/work"
)

// reportSettled tells its room that an allowed report waits no more.
func (g *Guard) reportSettled(tx *store.Tx, h held) {
	if a := approval.Load(tx, h.Approval); h.Report && a.State == api.ApprovalAllowed {
		g.cfg.Rooms.ShowApproval(tx, a)
	}
}

// followReports withdraws the approval of each held report whose task has ended or moved on, until ctx ends.
func (g *Guard) followReports(ctx context.Context) {
	approvals, rooms := g.cfg.Store.Watch(api.Change{Topic: api.TopicApproval}), g.cfg.Store.Watch(api.Change{Topic: api.TopicRoom})
	defer approvals.Close()
	defer rooms.Close()
	work.Follow(ctx, g.cfg.Log, "withdraw a needless report", approvals.C, rooms, func() (bool, error) {
		approvals.Take()
		return g.cancelNeedlessReports()
	})
}

// cancelNeedlessReports reports whether any others are held.
func (g *Guard) cancelNeedlessReports() (waiting bool, _ error) {
	needless, err := store.Read(g.cfg.Store, func(tx *store.Tx) ([]approval.Record, error) {
		return slices.DeleteFunc(g.cfg.Approvals.Open(tx), func(a approval.Record) bool {
			if a.Task == "" {
				return true
			}
			owes, known := g.cfg.Rooms.OwesReport(tx, a.Room, a.Task, a.Session)
			waiting = waiting || owes || !known
			return owes || !known
		}), nil
	})
	for _, a := range needless {
		if err == nil {
			err = g.cfg.Store.Update(func(tx *store.Tx) error { g.cfg.Approvals.Cancel(tx, a.ID); return nil })
		}
	}
	return waiting, err
}
