package attached

import (
	"dshnode/bridge/inbox"
	"dshnode/node/store"
)

// Forget deletes what is known of a deleted session's program, and reports whether it has finished. What the program
// was handed stays so.
func (as *Sessions) Forget(tx *store.Tx, id string) bool {
	if tx.Full() {
		return false
	}
	sift(tx, id, func(_ *followed, d *inbox.Delivery) bool { as.cfg.Inboxes.Unfollow(tx, d); return false })
	for key, session := range store.Scan[string](tx, store.Range{Prefix: conversations}) {
		if tx.Full() {
			return false
		}
		if session == id {
			tx.Delete(conversations + key)
		}
	}
	for key, p := range store.Scan[process](tx, store.Range{Prefix: processes}) {
		if tx.Full() {
			return false
		}
		if p.Session == id { // the process stays known, so that its shells don't pass for the person's
			p.Session = ""
			tx.Put(processes+key, p)
		}
	}
	for _, table := range []store.Key{statuses, handovers, sources} {
		tx.Delete(table.Str(id))
	}
	return true
}
