package files

import (
	"os"
	"path"

	"dshnode/node/store"
)

// Backup gives rows a snapshot of the store, and then gives file each whole file that was Kept or Pinned in it, by its path
// in the folder. Nothing is erased meanwhile, so neither may block once the node is stopping.
func (s *Store) Backup(rows func(*store.Tx) error, file func(path string) error) error {
	s.deleting.RLock()
	defer s.deleting.RUnlock()
	var needed []Ref
	if err := s.cfg.Store.View(func(tx *store.Tx) error {
		for key := range store.Keys(tx, store.Range{Prefix: bundles}) {
			if r := refOf(key); s.need(tx, r) >= Pinned {
				needed = append(needed, r)
			}
		}
		return rows(tx)
	}); err != nil {
		return err
	}
	for _, r := range needed {
		entries, err := os.ReadDir(s.folder(r))
		if err != nil && !os.IsNotExist(err) {
			return err
		}
		for _, e := range entries {
			if path.Ext(e.Name()) != "" { // it is partial, or damaged
				continue
			}
			if err := file(path.Join(r.Scope, r.Message, e.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// Restored corrects the records of the files that a backup left out. Otherwise an owner could acknowledge a post whose files
// it had pulled before the backup, and no longer has.
func Restored(dir string, st *store.Store) error {
	s := New(Config{Dir: dir, Store: st})
	return store.Each(st, bundles, func(tx *store.Tx, key store.Key, b bundle) {
		if b.Whole && !s.hasAll(refOf(key), b.Files) {
			b.Whole = false
			tx.Put(bundles+key, b)
		}
	})
}
