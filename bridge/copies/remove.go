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

// Run carries out erasures until ctx ends, beginning with those that the last run left.
func (s *Store) Run(ctx context.Context) {
	for ok := true; ok; ok = s.due.Wait(ctx) {
		work.Retry(ctx, s.cfg.Log, "erase the sessions' copies of files", func() error { return s.erase(ctx) })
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
	var failures []error // one folder that won't go must not spare the others
	for _, f := range slices.Concat(making, s.folders()) {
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
	if err := removeAll(s.path(f)); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(s.path(f)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// folders lists every set's folder. It follows no link that a session may have left among its copies.
func (s *Store) folders() []folder {
	const depth = 3
	found := []folder{""}
	for range depth {
		var below []folder
		for _, parent := range found {
			entries, _ := os.ReadDir(s.path(parent))
			for _, e := range entries {
				if e.IsDir() {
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

func (s *Store) measure(f folder) measured {
	const block = 4 << 10 // so that small files are bounded too
	m := measured{folder: f, size: block}
	if info, err := os.Stat(s.path(f)); err == nil {
		m.used = info.ModTime()
	}
	entries, _ := os.ReadDir(s.path(f))
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			m.size += max(info.Size(), block)
		}
	}
	return m
}

// makeRoom deletes what was used longest ago, until size more bytes are within the limit or all the rest is needed.
func (s *Store) makeRoom(size int64) error {
	var all []measured
	for _, f := range s.folders() {
		m := s.measure(f)
		all, size = append(all, m), size+m.size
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
	if info, err := os.Stat(s.path(m.folder)); s.busy[m.folder] != nil || err == nil && !info.ModTime().Equal(m.used) {
		s.mu.Unlock()
		return false, nil
	}
	_, done := s.occupy(context.Background(), m.folder, true)
	s.mu.Unlock()
	defer done()
	return true, removeAll(s.path(m.folder))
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
