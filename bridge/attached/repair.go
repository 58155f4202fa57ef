package attached

import (
	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/store"
)

// Restored forgets what a backup can't know: which message each session is working on, and which processes run.
func (as *Sessions) Restored() error {
	if err := store.Each(as.cfg.Store, handovers, func(tx *store.Tx, key store.Key, h handover) {
		h.Over = true
		tx.Put(handovers+key, h)
	}); err != nil {
		return err
	}
	for _, id := range as.idsUnder(followedRows) {
		if err := as.cfg.Store.Update(func(tx *store.Tx) error {
			sift(tx, id, func(_ *followed, d *inbox.Delivery) bool { as.cfg.Inboxes.Unfollow(tx, d); return false })
			return nil
		}); err != nil {
			return err
		}
	}
	return as.cfg.Writer.UntilDone(func(tx *store.Tx) bool { return tx.DeleteAll(processes) })
}

// Repair gives each attached session a status after any row may have been lost, and deletes what is left of
// the lost sessions.
func Repair(s *store.Store, lostSessions []string) error {
	all, err := store.Read(s, func(tx *store.Tx) ([]catalog.Session, error) { return catalog.All(tx), nil })
	for _, session := range all {
		if err == nil && session.Attached() {
			err = s.Update(func(tx *store.Tx) error {
				tx.Put(statuses.Str(session.ID), statusOf(tx, session.ID))
				return nil
			})
		}
	}
	for _, id := range lostSessions {
		if err == nil {
			err = s.Clear(statuses.Str(id), handovers.Str(id))
		}
	}
	if err == nil {
		err = s.Clear(followedRows) // what was handed stays so
	}
	if err != nil {
		return err
	}
	return store.Each(s, conversations, func(tx *store.Tx, key store.Key, id string) {
		if _, ok := catalog.Load(tx, id); !ok {
			tx.Delete(conversations + key)
		}
	})
}
