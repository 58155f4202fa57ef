package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dshnode/node/store"
)

const (
	sweepEvery   = time.Hour
	sweepRetry   = 10 * time.Second
	unclaimedTTL = 24 * time.Hour
)

// Erase has a message's files deleted soon after tx or, with no message, all of its scope's. Those that are Kept stay, and those
// that are Pinned go later.
func (s *Store) Erase(tx *store.Tx, r Ref) {
	if r.Message != "" && tx.Has(bundles+r.key()) || r.Message == "" && len(s.Messages(tx, r.Scope, "", 1)) > 0 {
		tx.Put(erasures+r.key(), true)
		tx.OnCommit(s.due.Raise)
	}
}

// Abandon is Erase for the files of a message that was refused as it was sent. Its uploads stay, for the sender to try again.
func (s *Store) Abandon(tx *store.Tx, r Ref) {
	if b, ok := store.Get[bundle](tx, bundles+r.key()); ok && s.need(tx, r) < Pinned && !tx.Has(erasures+r.key()) {
		b.Claimed = nil
		tx.Put(bundles+r.key(), b)
	}
	s.Erase(tx, r)
}

// Purge is Erase for the files of one message, if no node will ever need them from here. They go even if they are Pinned.
func (s *Store) Purge(tx *store.Tx, r Ref) {
	if b, ok := store.Get[bundle](tx, bundles+r.key()); ok && s.need(tx, r) != Kept {
		b.Purged = true
		tx.Put(bundles+r.key(), b)
		s.Erase(tx, r)
	}
}

func (s *Store) need(tx *store.Tx, r Ref) Need {
	need := s.cfg.Need(tx, r)
	if need == Pinned {
		if b, _ := store.Get[bundle](tx, bundles+r.key()); b.Purged {
			return Gone
		}
	}
	return need
}

// Erasing reports whether files are due to be erased, and have not been.
func (s *Store) Erasing() (pending bool, obstacle error) {
	pending, _ = store.Read(s.cfg.Store, func(tx *store.Tx) (bool, error) { // the store tells of its own failure
		for key := range store.Keys(tx, store.Range{Prefix: erasures}) {
			if r := refOf(key); r.Message == "" || s.need(tx, r) < Pinned {
				return true, nil
			}
		}
		return false, nil
	})
	return pending, nil
}

// Review has every message's Need asked again, soon after tx.
func (s *Store) Review(tx *store.Tx) {
	tx.OnCommit(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sweepAll = true
		s.due.Raise()
	})
}

// Run deletes what is erased, expired or too much for the cache, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	for all := true; ; {
		s.mu.Lock()
		if all = all || s.sweepAll; all {
			s.sweepAll, s.grown = false, 0
		}
		s.mu.Unlock()
		s.deleting.Lock()
		err := s.carryOutErasures(ctx)
		if err == nil && all {
			err = s.sweep(ctx)
		}
		err = errors.Join(err, s.deleteDropped())
		s.deleting.Unlock()
		next := sweepEvery
		if err != nil && ctx.Err() == nil {
			next = sweepRetry
			s.cfg.Log.Warn().Err(err).Msg("could not delete files")
		}
		select {
		case <-ctx.Done():
			return
		case <-s.due:
			all = all && err != nil
		case <-time.After(next):
			all = true
		}
	}
}

func (s *Store) refs(table store.Key) ([]Ref, error) {
	return store.Read(s.cfg.Store, func(tx *store.Tx) (refs []Ref, _ error) {
		for key := range store.Keys(tx, store.Range{Prefix: table}) {
			refs = append(refs, refOf(key))
		}
		return refs, nil
	})
}

func (s *Store) carryOutErasures(ctx context.Context) error {
	due, err := s.refs(erasures)
	for _, r := range due {
		if err == nil && r.Message == "" {
			err = s.eraseScope(ctx, r)
		} else if err == nil {
			err = s.erase(ctx, r)
		}
	}
	return err
}

// eraseScope gives way to an erasure of each of the scope's messages.
func (s *Store) eraseScope(ctx context.Context, scope Ref) error {
	const batch = 500
	for after, more := "", true; more && ctx.Err() == nil; {
		if err := s.cfg.Store.Update(func(tx *store.Tx) error {
			tx.Erase()
			ids := s.Messages(tx, scope.Scope, after, batch)
			for _, after = range ids {
				s.Erase(tx, Ref{scope.Scope, after})
			}
			if more = len(ids) == batch; !more {
				tx.Delete(erasures + scope.key())
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) erase(ctx context.Context, r Ref) error {
	need, err := store.Read(s.cfg.Store, func(tx *store.Tx) (Need, error) { return s.need(tx, r), nil })
	if err != nil || need == Pinned {
		return err
	}
	u, done := s.use(r)
	defer done()
	if need < Pinned {
		u.erase()
		if err := s.discardClaimed(r); err != nil {
			return err
		}
	}
	return s.remove(ctx, r, u, func(tx *store.Tx) bool {
		need := s.need(tx, r)
		if tx.Erase(); need != Pinned {
			tx.Delete(erasures + r.key())
		}
		return need < Pinned
	})
}

// remove deletes a message's record, if doomed says so, and then its folder.
func (s *Store) remove(ctx context.Context, r Ref, u *usage, doomed func(*store.Tx) bool) error {
	select {
	case u.writer <- struct{}{}:
		defer func() { <-u.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	gone, err := store.Write(s.cfg.Store, func(tx *store.Tx) (bool, error) {
		if !doomed(tx) {
			return false, nil
		}
		forget(tx, r)
		return true, nil
	})
	if err != nil || !gone {
		return err
	}
	return os.RemoveAll(s.folder(r))
}

// evict deletes a message's files unless they are in use, or are now needed for more than most.
func (s *Store) evict(ctx context.Context, r Ref, most Need) error {
	u, done := s.use(r)
	defer done()
	idle := func() bool { s.mu.Lock(); defer s.mu.Unlock(); return u.count == 1 }
	if !idle() {
		return nil
	}
	if most != Unclaimed { // a message that never came leaves its uploads to whoever may still send it
		if err := s.discardClaimed(r); err != nil {
			return err
		}
	}
	return s.remove(ctx, r, u, func(tx *store.Tx) bool {
		need := s.need(tx, r)
		if need == Gone {
			tx.Erase()
		}
		return idle() && (need <= most || !tx.Has(bundles+r.key()))
	})
}

// cached is a folder that can be fetched again.
type cached struct {
	Ref
	size int64
	used time.Time
}

// sweep looks at every record and every folder. One of each can lack the other after a crash.
func (s *Store) sweep(ctx context.Context) error {
	refs, err := s.refs(bundles)
	if err != nil {
		return err
	}
	var cache []cached
	for _, r := range slices.Concat(refs, s.strayFolders(refs)) {
		var (
			need Need
			b    bundle
		)
		err := s.cfg.Store.View(func(tx *store.Tx) error {
			if tx.Get(bundles+r.key(), &b) {
				need = s.need(tx, r)
			}
			return nil
		})
		switch {
		case err != nil:
		case need == Gone, need == Unclaimed && time.Since(s.measure(r, b).used) > unclaimedTTL:
			err = s.evict(ctx, r, need)
		case need == Cached:
			cache = append(cache, s.measure(r, b))
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return errors.Join(s.trim(ctx, cache), s.expireUploads())
}

// strayFolders returns the messages that have a folder, and are not among known.
func (s *Store) strayFolders(known []Ref) (stray []Ref) {
	recorded := make(map[Ref]bool, len(known))
	for _, r := range known {
		recorded[r] = true
	}
	folders, _ := fs.Glob(os.DirFS(s.cfg.Dir), "*/*")
	for _, folder := range folders {
		if scope, message, _ := strings.Cut(folder, "/"); scope != uploadDir && !recorded[Ref{scope, message}] {
			stray = append(stray, Ref{scope, message})
		}
	}
	return stray
}

func (s *Store) measure(r Ref, b bundle) cached {
	c := cached{Ref: r, used: b.Since}
	if info, err := os.Stat(s.folder(r)); err == nil {
		c.used = info.ModTime()
	}
	entries, _ := os.ReadDir(s.folder(r))
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			c.size += max(info.Size(), 4<<10) // so that small files are bounded too
		}
	}
	return c
}

// trim deletes what was used longest ago, until the cache is within its limit.
func (s *Store) trim(ctx context.Context, cache []cached) error {
	slices.SortFunc(cache, func(a, b cached) int { return b.used.Compare(a.used) })
	var size int64
	for _, c := range cache {
		if size += c.size; size > s.cfg.Limits.Cache {
			if err := s.evict(ctx, c.Ref, Cached); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) expireUploads() error {
	dir := filepath.Join(s.cfg.Dir, uploadDir)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		info, err := e.Info()
		if err != nil {
			continue
		}
		name, part := strings.CutSuffix(e.Name(), partSuffix)
		id, _, _ := strings.Cut(name, "-")
		// A part's time says nothing, since it gets its expiry just before its name. Only this run's can still be growing.
		if part && !s.isFresh(id) || !part && info.ModTime().Before(time.Now()) {
			s.setFresh(id, false)
			if err := os.Remove(filepath.Join(dir, e.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
