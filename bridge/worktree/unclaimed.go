package worktree

import (
	"context"

	"dshnode/node/store"
)

// unclaimed maps the folder of a worktree that no session has yet to its Tree. Git and the store can't change together, so
// this is how a start finds what a crash between the two has left.
const unclaimed = store.Key("b/unclaimed/")

func (m *Maker) noteUnclaimed(t Tree) error {
	if m.Store == nil {
		return nil
	}
	return m.Store.Update(func(tx *store.Tx) error { tx.Put(unclaimed.Str(t.Dir), t); return nil })
}

func (m *Maker) forgetUnclaimed(t Tree) {
	if m.Store != nil {
		_ = m.Store.Update(func(tx *store.Tx) error { Claim(tx, t); return nil }) // or the next start undoes it again
	}
}

// Claim keeps a worktree from being undone, in the transaction that gives it to a session.
func Claim(tx *store.Tx, t Tree) {
	if key := unclaimed.Str(t.Dir); tx.Has(key) {
		tx.Delete(key)
	}
}

// UndoUnclaimed takes back the worktrees that were being made when the node last stopped.
func (m *Maker) UndoUnclaimed(ctx context.Context) error {
	left, err := store.Read(m.Store, func(tx *store.Tx) ([]Tree, error) { return store.All[Tree](tx, unclaimed), nil })
	for _, t := range left {
		m.Undo(ctx, t)
	}
	return err
}

// Restored claims them all, after the store has been put back from a backup: a session may have worked in any of them since.
func (m *Maker) Restored() error { return m.Store.Clear(unclaimed) }
