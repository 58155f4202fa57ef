package copies

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/node/work"
)

// erasures maps a scope, and a message or "" for all of its messages, to a count of the times that it was asked for.
const erasures = store.Key("b/uncopy/")

// Erase has every session's copies of a message's files deleted soon after tx or, with no message, all of its scope's.
func (s *Store) Erase(tx *store.Tx, r files.Ref) {
	key := erasures.Str(r.Scope).Str(r.Message)
	asked, _ := store.Get[uint64](tx, key)
	tx.Put(key, asked+1)
	tx.OnCommit(s.due.Raise)
}

// Erasing reports whether copies are due to be erased and, if the last attempt at that failed, why.
func (s *Store) Erasing() (pending bool, obstacle error) {
	pending, _ = store.Read(s.cfg.Store, func(tx *store.Tx) (bool, error) { // the store tells of its own failure
		for range store.Keys(tx, store.Range{Prefix: erasures}) {
			return true, nil
		}
		return false, nil
	})
	if failure := s.failure.Load(); pending && failure != nil {
		obstacle = *failure
	}
	return pending, obstacle
}

// Run carries out erasures until ctx ends, beginning with those that the last run left.
func (s *Store) Run(ctx context.Context) {
	for ok := true; ok; ok = s.due.Wait(ctx) {
		work.Retry(ctx, s.cfg.Log, "erase the sessions' copies of files", func() error {
			err := s.erase(ctx)
			s.failure.Store(&err)
			return err
		})
	}
}

func (s *Store) erase(ctx context.Context) error {
	const batch = 500
	due := map[files.Ref]uint64{}
	if err := s.cfg.Store.View(func(tx *store.Tx) error {
		for key, asked := range store.Scan[uint64](tx, store.Range{Prefix: erasures}) {
			scope, rest := key.CutStr()
			message, _ := rest.CutStr()
			if due[files.Ref{Scope: scope, Message: message}] = asked; len(due) == batch {
				s.due.Raise()
				break
			}
		}
		return nil
	}); err != nil || len(due) == 0 {
		return err
	}
	s.mu.Lock()
	making := slices.Collect(maps.Keys(s.busy)) // they may have no folder yet
	s.mu.Unlock()
	s.moving.RLock()
	made := s.folders()
	s.moving.RUnlock()
	var failures []error // one folder that won't go must not spare the others
	for _, f := range slices.Concat(making, made) {
		for r := range due {
			if f.has(r) {
				failures = append(failures, s.eraseFolder(ctx, f))
			}
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return s.cfg.Store.Update(func(tx *store.Tx) error {
		tx.Erase()
		for r, asked := range due {
			key := erasures.Str(r.Scope).Str(r.Message)
			if now, _ := store.Get[uint64](tx, key); now == asked {
				tx.Delete(key)
			}
		}
		return nil
	})
}

// eraseFolder removes a folder in a way that lasts through a power cut.
func (s *Store) eraseFolder(ctx context.Context, f folder) error {
	_, done, err := s.begin(ctx, f, true)
	if err != nil {
		return err
	}
	defer done()
	s.moving.RLock()
	defer s.moving.RUnlock()
	return errors.Join(removeAndSync(s.path(f)), removeAndSync(s.asidePath(f)))
}

// Forget removes all the copies of a deleted session, and ends any that is being made.
func (s *Store) Forget(ctx context.Context, session string) error {
	s.mu.Lock()
	busy := slices.Collect(maps.Keys(s.busy))
	delete(s.shown, session)
	s.mu.Unlock()
	for _, f := range busy {
		if f.session() != session {
			continue
		}
		if err := s.eraseFolder(ctx, f); err != nil {
			return err
		}
	}
	return s.eraseFolder(ctx, folder(session))
}

func removeAndSync(path string) error {
	if err := removeAll(path); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// folders lists every set's folder, shown or not. The caller shares moving.
func (s *Store) folders() []folder {
	return append(foldersIn(s.path("")), foldersIn(s.asidePath(""))...)
}

// foldersIn follows no link that a session may have left among its copies.
func foldersIn(top string) []folder {
	const depth = 3
	found := []folder{""}
	for range depth {
		var below []folder
		for _, parent := range found {
			entries, _ := os.ReadDir(filepath.Join(top, string(parent)))
			for _, e := range entries {
				if e.IsDir() && (parent != "" || e.Name() != asideName) {
					below = append(below, folder(filepath.Join(string(parent), e.Name())))
				}
			}
		}
		found = below
	}
	return found
}

type measured struct {
	folder
	size int64
	used time.Time
}

func (s *Store) measureAll() (all []measured) {
	s.moving.RLock()
	defer s.moving.RUnlock()
	for _, f := range s.folders() {
		all = append(all, s.measure(f))
	}
	return all
}

func (s *Store) measure(f folder) measured {
	const block = 4 << 10 // so that small files are bounded too
	m := measured{folder: f, size: block}
	s.mu.Lock()
	path := s.locate(f)
	s.mu.Unlock()
	if info, err := os.Stat(path); err == nil {
		m.used = info.ModTime()
	}
	entries, _ := os.ReadDir(path)
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			m.size += max(info.Size(), block)
		}
	}
	return m
}

// makeRoom deletes what was used longest ago, until size more bytes are within the limit or all the rest is needed.
func (s *Store) makeRoom(size int64) error {
	all := s.measureAll()
	for _, m := range all {
		size += m.size
	}
	slices.SortFunc(all, func(a, b measured) int { return a.used.Compare(b.used) })
	for _, m := range all {
		if size <= s.cfg.Files.Limits().Cache {
			break
		}
		gone, err := s.evict(m)
		if err != nil {
			return err
		}
		if gone {
			size -= m.size
		}
	}
	return nil
}

// evict deletes a folder, unless it is needed or has been used since it was measured.
func (s *Store) evict(m measured) (gone bool, _ error) {
	needed, err := store.Read(s.cfg.Store, func(tx *store.Tx) (bool, error) {
		return slices.ContainsFunc(s.cfg.Needed(tx, m.session()), func(set Set) bool { return folderOf(m.session(), set) == m.folder }), nil
	})
	if err != nil || needed {
		return false, err
	}
	s.mu.Lock()
	if info, err := os.Stat(s.locate(m.folder)); s.busy[m.folder] != nil || err == nil && !info.ModTime().Equal(m.used) {
		s.mu.Unlock()
		return false, nil
	}
	_, done := s.occupy(context.Background(), m.folder, true)
	s.mu.Unlock()
	defer done()
	s.moving.RLock()
	defer s.moving.RUnlock()
	return true, errors.Join(removeAll(s.path(m.folder)), removeAll(s.asidePath(m.folder)))
}

// removeAll also removes the read-only folders that a session may have unpacked among its copies.
func removeAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), filepath.Base(path), func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			err = root.Chmod(name, 0o700)
		}
		return err
	})
	return errors.Join(err, os.RemoveAll(path))
}
