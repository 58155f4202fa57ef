package direct

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Forget rejects what is held for a deleted session, ends the peers' rights to answer it, and clears what the person has
// yet to read of it. It reports whether it has finished.
func (ds *Sends) Forget(tx *store.Tx, session string) bool {
	if !ds.RejectHeld(tx, session) {
		return false
	}
	for key := range store.Keys(tx, store.Range{Prefix: rights}) {
		if tx.Full() {
			return false
		}
		_, rest := key.CutStr()
		if ours, _ := rest.CutStr(); ours == session {
			tx.Delete(rights + key)
		}
	}
	fromIt := func(u unread) bool { return u.From.ID == session && u.From.Node.ID == ds.cfg.Self.ID }
	if list := unreadList(tx); slices.ContainsFunc(list, fromIt) {
		tx.Put(unreadRow, slices.DeleteFunc(list, fromIt))
		tx.Notify(api.TopicInbox, "")
	}
	return true
}
