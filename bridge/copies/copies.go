// Package copies gives each session its own copies of the files that it is sent, in a folder that only it is let into.
//
// A copy is real, so a session that changes one changes nothing else. It has the sender's name, unless a program would
// act on that. Copies can always be made again: they have no record, no backup, and give way when there are too many.
//
// A program is let into its session's folder once, when it starts. So what a turn may not read is moved out of that folder.
package copies

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/node/work"
)

const (
	partName   = ".part" // of the file that is being written; no copy's name starts with a dot
	bufferSize = 256 << 10
)

// untouched is every copy's time of change, by which one that its session has changed is told from the rest.
var untouched = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// Config is what a Store needs.
type Config struct {
	Dir   string
	Store *store.Store
	Files *files.Store
	// Fetch brings a room's files to this node, and refuses those of a message that has been withdrawn.
	Fetch func(ctx context.Context, room string, b api.Bundle) error
	// Needed returns the sets that a session's open deliveries are using, or are about to.
	Needed func(tx *store.Tx, session string) []Set
	Log    zerolog.Logger
}

// Store is the copies of all of a node's sessions.
type Store struct {
	cfg     Config
	due     work.Signal           // there may be something to erase
	failure atomic.Pointer[error] // of the last attempt to erase

	// moving is shared by whatever lists or removes folders, so that none is moved out of its way. Take it before mu.
	moving sync.RWMutex

	mu    sync.Mutex // also held while folders are moved
	busy  map[folder]*change
	shown map[string]string // by session, unless it is All
}

// change is the one piece of work that may change a folder.
type change struct {
	removes bool
	stop    context.CancelCauseFunc
	over    chan struct{}
}

// New returns the copies in cfg.Dir, which is made when first needed.
func New(cfg Config) *Store {
	return &Store{cfg: cfg, due: work.NewSignal(), busy: map[folder]*change{}, shown: map[string]string{}}
}

// Dir returns the folder that has the copies that a session is shown, and nothing else. It may not exist yet.
func (s *Store) Dir(session string) string { return filepath.Join(s.cfg.Dir, session) }

func (s *Store) path(f folder) string { return filepath.Join(s.cfg.Dir, string(f)) }

// List says where a session's copies of a set lie, once they are made and while they are shown.
func (s *Store) List(session string, set Set) (list []api.LocalFile) {
	if set.IsEmpty() || set.check() != nil {
		return nil
	}
	all, dir := set.Files(), s.path(folderOf(session, set))
	for i, name := range files.LocalNames(all) {
		list = append(list, api.LocalFile{File: all[i], Path: filepath.Join(dir, name)})
	}
	return list
}

// Has reports whether a session has a set's copies as they were made, shown or not. That counts as a use of them.
func (s *Store) Has(session string, set Set) bool {
	list := s.List(session, set)
	if len(list) == 0 {
		return set.IsEmpty()
	}
	f := folderOf(session, set)
	return s.touch(f) && len(s.lacking(f, list)) == 0
}

func (s *Store) touch(f folder) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, c := time.Now(), s.busy[f]
	return (c == nil || !c.removes) && os.Chtimes(s.locate(f), now, now) == nil
}

// open returns a handle on a folder, which stays good when that is moved.
func (s *Store) open(f folder, create bool) (*os.Root, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := s.locate(f)
	if create {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
	}
	return os.OpenRoot(path)
}

// lacking returns those of a folder's copies that are missing or changed.
func (s *Store) lacking(f folder, list []api.LocalFile) []api.LocalFile {
	dir, err := s.open(f, false)
	if err != nil {
		return list
	}
	defer dir.Close()
	return slices.DeleteFunc(slices.Clone(list), func(file api.LocalFile) bool { return intact(dir, file) })
}

func intact(dir *os.Root, f api.LocalFile) bool {
	info, err := dir.Lstat(filepath.Base(f.Path))
	return err == nil && info.Mode().IsRegular() && info.Size() == f.Size && info.ModTime().Equal(untouched)
}

// Make fetches a set's files, and copies those that the session lacks or has changed. The caller has checked its right
// to them. An error that is neither api.Final nor api.DiskFull may pass.
func (s *Store) Make(ctx context.Context, session string, set Set) ([]api.LocalFile, error) {
	if err := set.check(); err != nil || set.IsEmpty() {
		return []api.LocalFile{}, err
	}
	f, list := folderOf(session, set), s.List(session, set)
	ctx, done, err := s.begin(ctx, f, false)
	if err != nil {
		return nil, err
	}
	defer done()
	// From here on Forget would stop it, so a deleted session's folder can't come back.
	if err := s.cfg.Store.View(func(tx *store.Tx) error {
		if !catalog.Exists(tx, session) {
			return catalog.ErrDeleted()
		}
		return nil
	}); err != nil {
		return nil, err
	}
	rest := list
	for i, ref := range set.Refs() {
		b := set.Bundles[i]
		if err := s.copyBundle(ctx, f, ref, b, rest[:len(b.Files)]); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		rest = rest[len(b.Files):]
	}
	s.touch(f)
	return list, nil
}

// begin waits until nothing else changes a folder. A removal doesn't wait for a copy to be finished, but ends that.
func (s *Store) begin(ctx context.Context, f folder, removes bool) (_ context.Context, done func(), _ error) {
	for {
		s.mu.Lock()
		other := s.busy[f]
		if other == nil {
			defer s.mu.Unlock()
			own, done := s.occupy(ctx, f, removes)
			return own, done, nil
		}
		s.mu.Unlock()
		if removes {
			other.stop(api.Errorf(api.NotFound, "the message's files have been erased"))
		}
		select {
		case <-other.over:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// occupy takes a folder that is not busy. The caller has the lock.
func (s *Store) occupy(ctx context.Context, f folder, removes bool) (_ context.Context, done func()) {
	ctx, stop := context.WithCancelCause(ctx)
	c := &change{removes: removes, stop: stop, over: make(chan struct{})}
	s.busy[f] = c
	return ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.busy, f)
		stop(nil)
		close(c.over)
	}
}

func (s *Store) copyBundle(ctx context.Context, into folder, ref files.Ref, b api.Bundle, list []api.LocalFile) error {
	lacking := s.lacking(into, list)
	if len(lacking) == 0 {
		return nil
	}
	var size int64
	for _, f := range lacking {
		size += f.Size
	}
	// Whoever owns a room chooses what its sessions are sent.
	if limits := s.cfg.Files.Limits(); size > limits.PerPeer {
		return api.Errorf(api.Limit, "the message's files are larger than files.perPeer on the session's node")
	} else if err := limits.Check(b.Files); err != nil {
		return err
	}
	defer s.cfg.Files.Use(ref)()
	if ref.Scope != files.Direct {
		if err := s.cfg.Fetch(ctx, ref.Scope, b); err != nil {
			return err
		}
	}
	if err := s.makeRoom(size); err != nil {
		return s.diskError(err)
	}
	space, err := s.cfg.Files.Reserve(size)
	if err != nil {
		return err
	}
	defer space.Release()
	dir, err := s.open(into, true)
	if err != nil {
		return s.diskError(err)
	}
	defer dir.Close()
	for _, f := range lacking {
		if err := s.copyFile(ctx, dir, ref, f, space); err != nil {
			return s.diskError(err)
		}
	}
	return nil
}

// copyFile gives a copy its name only once it is whole, checked and synced.
func (s *Store) copyFile(ctx context.Context, dir *os.Root, ref files.Ref, f api.LocalFile, space *files.Reservation) error {
	from, err := s.cfg.Files.Read(ref, f.File)
	if err != nil {
		return err
	}
	defer from.Close()
	name := filepath.Base(f.Path)
	if err := errors.Join(dir.RemoveAll(partName), dir.RemoveAll(name)); err != nil {
		return err
	}
	to, err := dir.OpenFile(partName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove(partName) }()
	defer to.Close()
	if _, err := io.CopyBuffer(stoppable{ctx.Err, io.MultiWriter(to, space)}, from, make([]byte, bufferSize)); err != nil {
		if api.CodeOf(err) == api.Corrupt && s.cfg.Files.Has(ref, f.File) { // or else it can be fetched again
			return api.Errorf(api.Conflict, "the node's copy of %q is damaged; have it sent again", f.Name)
		}
		return err
	}
	if err := cmp.Or(dir.Chtimes(partName, time.Time{}, untouched), to.Sync()); err != nil {
		return err
	}
	if err := dir.Rename(partName, name); err != nil || intact(dir, f) {
		return err
	}
	return errors.New("the disk does not keep a file's time of change")
}

// stoppable fails once its work has been called off.
type stoppable struct {
	stopped func() error
	w       io.Writer
}

func (s stoppable) Write(b []byte) (int, error) {
	if err := s.stopped(); err != nil {
		return 0, err
	}
	return s.w.Write(b)
}

// diskError makes a verdict of a failure of this node's disk, without its path: a room may be told.
func (s *Store) diskError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return api.Errorf(api.DiskFull, "the node's disk filled up while it copied a file; free some space")
	}
	if api.CodeOf(err) == api.Internal {
		s.cfg.Log.Error().Err(err).Msg("could not copy a file for a session")
		return api.Errorf(api.Conflict, "the node could not copy a file for the session; its log says why")
	}
	return err
}
