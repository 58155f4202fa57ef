package catalog

import (
	"cmp"

	"dshnode/bridge/internal/digest"
	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/node/store"
)

const deleted = store.Key("b/deleted/") // id → Remains

// Remains is what is known of a deleted session until the last of it has been erased.
type Remains struct {
	ID       string        `json:"id"`
	Title    string        `json:"title"`
	Worktree worktree.Tree `json:"worktree,omitzero"`
	Emptied  bool          `json:"emptied,omitempty"` // its rows are gone, and only its folders are left
}

// Delete takes a session out of the catalog, so that no id, title or token finds it from tx on.
func Delete(tx *store.Tx, s Session) {
	tx.Erase()
	indexCheckout(tx, Session{ID: s.ID})
	tx.Delete(sessions.Str(s.ID))
	bequeathLimit(tx, s)
	tx.Delete(titled(s.Title).Str(s.ID))
	tx.Delete(tokens.Str(digest.Of(s.Token)))
	tx.Put(deleted.Str(s.ID), Remains{ID: s.ID, Title: s.Title, Worktree: s.Worktree})
	tx.Notify(api.TopicSession, s.ID)
}

// RemainsOf returns what is left of a session that is being deleted.
func RemainsOf(tx *store.Tx, id string) (Remains, bool) {
	return store.Get[Remains](tx, deleted.Str(id))
}

// AllRemains is RemainsOf for every such session.
func AllRemains(tx *store.Tx) []Remains { return store.All[Remains](tx, deleted) }

// MarkEmptied deletes the activity of a deleted session, which is the last of its rows.
func MarkEmptied(tx *store.Tx, r Remains) {
	r.Emptied = true
	tx.Delete(activities.Str(r.ID))
	tx.Put(deleted.Str(r.ID), r)
	tx.Notify(api.TopicSession, r.ID)
}

// Forget ends the deletion of a session.
func Forget(tx *store.Tx, id string) {
	tx.Erase()
	tx.Delete(deleted.Str(id))
}

// Exists reports whether there is a session with this id.
func Exists(tx *store.Tx, id string) bool { return api.SessionID.Valid(id) && tx.Has(sessions.Str(id)) }

// TitleOf names a session that something still refers to, and which may be gone.
func TitleOf(tx *store.Tx, id string) string {
	if s, ok := Load(tx, id); ok {
		return s.Title
	}
	r, _ := RemainsOf(tx, id)
	return cmp.Or(r.Title, "(deleted)")
}

// ErrDeleted is the error of a request whose session has gone since it was found.
func ErrDeleted() error {
	return api.Errorf(api.NotFound, "the session was deleted; see `dshnode session list`")
}
