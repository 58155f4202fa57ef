package deletion

import (
	"context"
	"errors"

	"dshnode/bridge/catalog"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
)

// Run finishes the deletions that were cut short, until ctx ends.
func (d *Deleter) Run(ctx context.Context) {
	for ok := true; ok; ok = d.due.Wait(ctx) {
		work.Retry(ctx, d.cfg.Log, "erase a deleted session", func() error {
			left, failed := d.unfinished()
			for _, r := range left { // one that won't go must not spare the others
				_, err := d.erase(ctx, r.ID)
				failed = errors.Join(failed, err)
			}
			d.failure.Store(&failed)
			return failed
		})
	}
}

// Erasing reports whether something of a deleted session is left and, if the last attempt to change that failed, why.
func (d *Deleter) Erasing() (pending bool, obstacle error) {
	left, _ := d.unfinished() // the store tells of its own failure
	if failure := d.failure.Load(); len(left) > 0 && failure != nil {
		obstacle = *failure
	}
	return len(left) > 0, obstacle
}

func (d *Deleter) unfinished() ([]catalog.Remains, error) {
	return store.Read(d.cfg.Store, func(tx *store.Tx) ([]catalog.Remains, error) { return catalog.AllRemains(tx), nil })
}

// erase removes all that is left of a deleted session. kept says why its worktree stays, if it does.
func (d *Deleter) erase(ctx context.Context, id string) (kept string, err error) {
	d.erasing.Lock()
	defer d.erasing.Unlock()
	var r catalog.Remains
	for !r.Emptied {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if r, err = store.Write(d.cfg.Store, func(tx *store.Tx) (catalog.Remains, error) { return d.eraseBatch(tx, id), nil }); err != nil || r.ID == "" {
			return "", err
		}
	}
	kept, err = d.removeWorktree(ctx, r)
	state := d.cfg.Scrubber.BetweenPasses(func() error { return d.cfg.Engines.RemoveState(id) })
	if err = errors.Join(err, state, d.cfg.Copies.Forget(ctx, id)); err != nil {
		return "", err
	}
	return kept, d.cfg.Store.Update(func(tx *store.Tx) error { catalog.Forget(tx, id); return nil })
}

// eraseBatch deletes as many of a session's rows as fit into tx, and returns how its remains then stand.
func (d *Deleter) eraseBatch(tx *store.Tx, id string) catalog.Remains {
	r, found := catalog.RemainsOf(tx, id)
	if !found || r.Emptied {
		return r
	}
	tx.Erase()
	if d.forgetRows(tx, id) {
		d.cfg.Managed.Forget(tx, id)
		d.cfg.Rooms.Deleted(tx, id)
		catalog.MarkEmptied(tx, r)
	}
	r, _ = catalog.RemainsOf(tx, id)
	return r
}

// forgetRows starts from the first step each time, so the batch that finishes has seen that nothing is left. Ending a
// delivery or an approval may write to the tables of the steps after it.
func (d *Deleter) forgetRows(tx *store.Tx, id string) bool {
	for _, step := range []func(*store.Tx, string) bool{
		d.cfg.Direct.Forget, d.cfg.Approvals.ForgetSession, d.cfg.Attached.Forget, d.cfg.Inboxes.Forget,
		d.cfg.Rules.Forget, transcript.Forget, d.cfg.Elsewhere,
	} {
		if tx.Full() || step != nil && !step(tx, id) {
			return false
		}
	}
	return true
}

// removeWorktree leaves a worktree that somebody has begun to use since the session was deleted, and says so.
func (d *Deleter) removeWorktree(ctx context.Context, r catalog.Remains) (kept string, err error) {
	if r.Worktree.Dir == "" {
		return "", nil
	}
	if err = d.checkVacant(r.ID, r.Worktree); err == nil {
		err = d.cfg.Worktrees.Remove(ctx, r.Worktree)
	}
	if !api.Final(err) {
		return "", err
	}
	d.cfg.Log.Warn().Err(err).Str("session", r.ID).Msg("the worktree of a deleted session stays")
	return "its worktree stays, for you to remove with `git worktree remove`: " + err.Error(), nil
}
