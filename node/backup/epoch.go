package backup

import (
	"dshnode/bridge"
	"dshnode/node/approval"
	"dshnode/node/guard"
	"dshnode/node/home"
	"dshnode/node/store"
	"dshnode/node/web/door"
	"dshnode/node/workers"
	"dshnode/room"
	"dshnode/weave"
)

// restoredKey is in a store that has gone back in time, until a start has begun the new epoch.
const restoredKey = store.Key("n/restored")

// markRestored also shuts out every browser, since the store can't know which the person has shut out since.
func markRestored(tx *store.Tx) {
	tx.Put(restoredKey, true)
	tx.Delete(door.BrowsersKey)
}

// NoticeCopy treats a home that was copied, or put back, as one that was restored. The original may have
// run on since, so what waits in its inboxes may already have had its turn.
func NoticeCopy(s home.Stamper) error {
	if copied, err := s.IsCopy(); err != nil || !copied {
		return err
	}
	s.Log.Warn().Msg("this home is a copy or was restored, so it starts a new epoch")
	if _, err := weave.Restored(s.Store); err != nil {
		return err
	}
	return s.Replace(markRestored)
}

// BeginEpoch calls off all that was under way when the backup was made, if this is the first start
// after a restore. Each step is safe to repeat, and the mark goes last.
func BeginEpoch(s *store.Store, sessions *bridge.Bridge, rooms *room.Rooms, approvals *approval.Book, held *guard.Guard) error {
	restored, err := store.Read(s, func(tx *store.Tx) (bool, error) { return tx.Has(restoredKey), nil })
	if err != nil || !restored {
		return err
	}
	if err := sessions.Restored(); err != nil {
		return err
	}
	// Before the approvals are cancelled, which would say of what they hold that it never ran.
	err = rooms.Restored()
	for done := false; !done && err == nil; {
		err = s.Update(func(tx *store.Tx) error {
			for _, a := range approvals.Open(tx) {
				if tx.Full() {
					return nil
				}
				approvals.Cancel(tx, a.ID)
			}
			if done = held.DropHeld(tx) && workers.DropPlans(tx); done {
				tx.Delete(restoredKey)
			}
			return nil
		})
	}
	return err
}
