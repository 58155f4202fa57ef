package bridge

import (
	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
)

// SetArchived archives a session or brings it back. Archiving rejects all that waits for the
// session, and lets a turn that has started finish.
func (b *Bridge) SetArchived(ref string, archived bool) (api.Session, error) {
	prefer := catalog.PreferArchived
	if archived {
		prefer = catalog.PreferActive
	}
	var (
		s    catalog.Session
		done bool
	)
	err := b.cfg.Store.Update(func(tx *store.Tx) (err error) {
		if s, err = catalog.Lookup(tx, ref, api.LookupAuto, prefer); err != nil {
			return err
		}
		if s.Archived && !archived && catalog.Exists(tx, s.Lead) {
			if err := catalog.CheckTeamSize(catalog.ActiveWorkers(tx, s.Lead)); err != nil {
				return err
			}
		}
		done = b.archive(tx, s, archived)
		return nil
	})
	if err == nil && !done {
		err = b.writer.UntilDone(func(tx *store.Tx) bool { return b.reject(tx, s.ID) })
	}
	if err != nil {
		return api.Session{}, err
	}
	return b.Find(s.ID)
}

// archive archives a session or brings it back, and reports whether it has also rejected all that was waiting.
func (b *Bridge) archive(tx *store.Tx, s catalog.Session, archived bool) (done bool) {
	b.Attached.Archiving(tx, s, archived)
	if s.Archived != archived {
		s.Archived = archived
		catalog.Save(tx, s)
		b.rooms.Archived(tx, s.ID, archived)
		if archived && catalog.ActivityOf(tx, s.ID).Running == 0 {
			b.Managed.AbandonResume(s.ID)
		}
		b.inboxes.RequestTurn(tx, s.ID) // to close its agent, or to run what an unfinished archiving left
	}
	return b.reject(tx, s.ID)
}

// rejectWaiting rejects what waits for an archived session, in its inbox or behind an approval, and
// reports whether it has finished.
func (b *Bridge) rejectWaiting(tx *store.Tx, id string) bool {
	if s, _ := catalog.Load(tx, id); !s.Archived {
		return true
	}
	if !b.inboxes.RejectQueued(tx, inbox.Of(id), id) {
		return false
	}
	b.Attached.WithdrawUnconfining(tx, id)
	return b.Direct.RejectHeld(tx, id)
}
