package copies

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// asideName is the folder, beside those of the sessions, that has what they may not read for now. Each set's folder lies
// either there or with its session, under the same path, and only a rename moves it. So a crash leaves nothing to mend.
const asideName = "aside"

// What a session can be shown, other than one of its folders.
const (
	All  = "."
	None = ""
)

// Show leaves in a session's folder only what lies beneath only, which is All, None or a Set's Folder. The rest is set aside
// until a later call shows it, and so are the copies that are made meanwhile. It waits for no fetch and no copy. After an
// error, the session must not run. Calls for one session must not overlap.
func (s *Store) Show(session, only string) error {
	open, aside := s.path(folder(session)), s.asidePath(folder(session))
	s.mu.Lock()
	_, narrowed := s.shown[session]
	s.mu.Unlock()
	if only == All && !narrowed && !exists(aside) {
		return nil
	}
	s.moving.Lock()
	defer s.moving.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if only == All {
		delete(s.shown, session)
		return move(aside, open)
	}
	s.shown[session] = only
	if err := setAside(open, aside, only); err != nil || only == None {
		return err
	}
	return move(filepath.Join(aside, only), filepath.Join(open, only))
}

func (s *Store) asidePath(f folder) string { return filepath.Join(s.cfg.Dir, asideName, string(f)) }

// locate returns where a folder lies, or else where it is to be made. The caller has the lock.
func (s *Store) locate(f folder) string {
	due, other := s.path(f), s.asidePath(f)
	if only, narrowed := s.shown[f.session()]; narrowed && !f.within(only) {
		due, other = other, due
	}
	if !exists(due) && exists(other) { // as an earlier run of the node left it
		return other
	}
	return due
}

// setAside moves all that is in open to aside, but for the path keep.
func setAside(open, aside, keep string) error {
	entries, err := os.ReadDir(open)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	kept, below, _ := strings.Cut(keep, "/")
	for _, e := range entries {
		from, to := filepath.Join(open, e.Name()), filepath.Join(aside, e.Name())
		switch {
		case e.Name() != kept || !e.IsDir():
			if move(from, to) != nil { // as on a full disk; a copy can be made again
				err = errors.Join(err, removeAll(from))
			}
		case below != "":
			err = errors.Join(err, setAside(from, to, below))
		}
	}
	return err
}

// move renames from, if it exists. Two folders are merged, and anything else is replaced. It follows no link at either end.
func move(from, to string) error {
	source, err := os.Lstat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if target, err := os.Lstat(to); err != nil || !source.IsDir() || !target.IsDir() {
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), removeAll(to)); err != nil {
			return err
		}
		return os.Rename(from, to)
	}
	entries, err := os.ReadDir(from)
	for _, e := range entries {
		err = errors.Join(err, move(filepath.Join(from, e.Name()), filepath.Join(to, e.Name())))
	}
	if err != nil {
		return err
	}
	return os.Remove(from)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
