package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"dshnode/node/api"
	"dshnode/node/store"
)

// dropped has the uploads that are to be deleted, by the names of their files, until that is synced.
const dropped = store.Key("f/dropped/")

// Drop is Discard for uploads whose last use ends with tx. They go even if the node crashes right after it.
func (s *Store) Drop(tx *store.Tx, uploads []api.Upload) {
	for _, u := range uploads {
		if path, err := s.uploadPath(u); err == nil {
			tx.Put(dropped.Str(filepath.Base(path)), true)
		}
	}
	if len(uploads) > 0 {
		tx.OnCommit(func() { s.Discard(uploads); s.due.Raise() })
	}
}

// deleteDropped makes sure that the dropped uploads are gone, and then forgets them.
func (s *Store) deleteDropped() error {
	const batch = 500
	var names []string
	if err := s.cfg.Store.View(func(tx *store.Tx) error {
		for name := range store.Starting(tx, dropped, "") {
			if names = append(names, name); len(names) == batch {
				break
			}
		}
		return nil
	}); err != nil || len(names) == 0 {
		return err
	}
	dir := filepath.Join(s.cfg.Dir, uploadDir)
	var failure error
	for _, name := range names {
		failure = cmp.Or(failure, unlessGone(os.Remove(filepath.Join(dir, filepath.Base(name)))))
	}
	if err := cmp.Or(failure, unlessGone(syncPath(dir))); err != nil { // a restore brings no uploads
		return err
	}
	return s.cfg.Store.Update(func(tx *store.Tx) error {
		for _, name := range names {
			tx.Delete(dropped.Str(name))
		}
		if len(names) == batch {
			tx.OnCommit(s.due.Raise)
		}
		return nil
	})
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
