package catalog

import (
	"dshnode/node/store"
)

// Repair rebuilds the indexes after any row may have been lost. It returns the ids of the sessions whose
// records are gone, so that what else is left of them can be deleted.
func Repair(s *store.Store) (lost []string, _ error) {
	if err := s.Clear(titles, tokens, occupants); err != nil {
		return nil, err
	}
	if err := store.Each(s, sessions, func(tx *store.Tx, _ store.Key, session Session) {
		Save(tx, session)
		indexToken(tx, session)
	}); err != nil {
		return nil, err
	}
	err := store.Each(s, activities, func(tx *store.Tx, key store.Key, _ Activity) {
		if id, _ := key.CutStr(); !tx.Has(sessions + key) {
			if !tx.Has(deleted + key) { // or else its deletion goes on, and nothing was lost
				lost = append(lost, id)
			}
			tx.Delete(activities + key)
		}
	})
	return lost, err
}

// RepairActivities lets mend change the activity of each session. Unlike ChangeActivity, it leaves alone the
// time at which the session was last active.
func RepairActivities(s *store.Store, mend func(tx *store.Tx, id string, a *Activity)) error {
	return store.Each(s, sessions, func(tx *store.Tx, _ store.Key, session Session) {
		a := ActivityOf(tx, session.ID)
		mend(tx, session.ID, &a)
		tx.Put(activities.Str(session.ID), a)
	})
}
