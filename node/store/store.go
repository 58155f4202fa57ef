// Package store is the node's durable state: Badger, behind one writer that commits in groups.
//
// It promises that Update returns nil only after its writes are synced, that updates run one after
// another and each sees all before it, and that a failed update changes nothing. So a package needs
// no lock of its own for stored state, and two packages can change theirs in one transaction.
//
// Only a commit that the disk fails is left in doubt. Its updates return api.Unanswered, and the
// store takes no more writes. Once damage is found, reads are refused too.
//
// Each package owns the keys that start with its letter: a (approval), b (bridge), n (node),
// r (room), s (store), w (weave).
package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"dshnode/node/api"
)

const (
	// maxKey is Badger's limit. A key past it must fail its own update, and not the whole group.
	maxKey = 65_000

	lockFile = "store.lock"
)

// Options says where and how to open a store.
type Options struct {
	Dir string
	Log zerolog.Logger
	// MinFree is the free space, in bytes, below which writes are refused. 0 means 128 MiB.
	MinFree uint64
	Meter   Meter // optional
}

// Store is an open store. Only one process can have it open.
type Store struct {
	Changes

	// lock stands in for Badger's own, which is freed only by closing its file: a child that is being
	// forked at that moment would keep it, and the next open would fail.
	lock  *flock.Flock
	db    *badger.DB
	disk  diskGuard
	audit *auditor
	gate  *compactionGate
	wal   *wal
	queue chan *update
	meter Meter

	versions *versions
	broken   atomic.Pointer[error] // why a commit failed
	reserve  reserve               // the writer's, while it runs

	closeOnce sync.Once
	closing   chan struct{}
	closed    chan struct{}
	auditing  sync.WaitGroup
	readers   sync.RWMutex // held for reading by each View, so that Close can wait for them
}

// Open opens or creates the store, and brings an older format up to date.
func Open(o Options) (*Store, error) {
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the store: %w", err)
	}
	s := &Store{
		lock:    flock.New(filepath.Join(o.Dir, lockFile)),
		disk:    newDiskGuard(o.Dir, o.MinFree),
		reserve: reserve{dir: o.Dir},
		queue:   make(chan *update, maxGroup),
		meter:   o.Meter,
		closing: make(chan struct{}),
		closed:  make(chan struct{}),
	}
	switch locked, err := s.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the store: %w", err)
	case !locked:
		return nil, errOpenElsewhere(o.Dir)
	}
	if err := s.load(o); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	s.versions = newVersions(s.db.MaxVersion())
	go s.write()
	if err := s.migrate(migrations()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.auditing.Go(func() { s.audit.run(s.closing) })
	return s, nil
}

func (s *Store) load(o Options) (err error) {
	if s.audit, err = newAuditor(o.Dir, o.Log); err != nil {
		return err
	}
	if err := syncLogs(o.Dir); err != nil {
		return err
	}
	opts := badgerOptions(o)
	s.gate = &compactionGate{Logger: opts.Logger, store: s, stuck: make(chan struct{})}
	return s.reserve.lend(func() error {
		if err := s.disk.checkOpen(); err != nil {
			return err
		}
		// The logs that a crash left must become tables while the reserve is lent, and only closing
		// waits for that.
		if s.disk.check() != nil && len(logsIn(o.Dir)) > 0 {
			db, err := openBadger(opts.WithNumCompactors(0))
			if err != nil {
				return err
			}
			if err := db.Close(); err != nil {
				return fmt.Errorf("recover the store in %s: %w", o.Dir, err)
			}
		}
		if s.db, err = openBadger(opts.WithLogger(s.gate)); err != nil {
			return err
		}
		if s.wal, err = newWAL(s.db, o.Dir); err != nil {
			return errors.Join(err, s.db.Close())
		}
		return nil
	})
}

func openBadger(opts badger.Options) (*badger.DB, error) {
	// A kill can come between creating a log and giving it a size, and Badger won't open such a file.
	for _, path := range append(logsIn(opts.Dir), filesIn(opts.Dir, "*.vlog")...) {
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			_ = os.Remove(path) // if it stays, the open says so
		}
	}
	db, err := badger.OpenManaged(opts)
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", opts.Dir, err)
	}
	return db, nil
}

// Close finishes the update in hand, refuses the rest, and closes the files. If damage or a full
// disk is holding back a compaction, the store stays locked until the process ends.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		close(s.closing)
		<-s.closed
		s.wal.close()
		s.auditing.Wait()
		s.readers.Lock()
		defer s.readers.Unlock()
		var finished bool
		err = s.reserve.lend(func() (err error) { finished, err = s.gate.closeBadger(s.db); return err })
		if finished {
			err = errors.Join(err, s.lock.Unlock())
		}
	})
	return err
}

// View runs fn on a snapshot of what is synced: here or, after Tx.OnlyCopies, on another node. fn must
// not write, or call View again.
func (s *Store) View(fn func(*Tx) error) error {
	s.readers.RLock()
	defer s.readers.RUnlock()
	if s.db.IsClosed() {
		return errStopping()
	}
	tx := &Tx{store: s, version: s.versions.hold()}
	defer s.versions.release(tx.version)
	return tx.finish(fn(tx))
}

// Read is View for a function that returns a value.
func Read[T any](s *Store, fn func(*Tx) (T, error)) (T, error) { return returning(s.View, fn) }

// Write is Update for a function that returns a value.
func Write[T any](s *Store, fn func(*Tx) (T, error)) (T, error) { return returning(s.Update, fn) }

func returning[T any](run func(func(*Tx) error) error, fn func(*Tx) (T, error)) (T, error) {
	var v, none T
	if err := run(func(tx *Tx) (err error) { v, err = fn(tx); return err }); err != nil {
		return none, err
	}
	return v, nil
}

// Health returns why writes would be refused now, or nil.
func (s *Store) Health() error {
	if err := s.broken.Load(); err != nil {
		return *err
	}
	return cmp.Or(s.Damage(), s.disk.check())
}

// Damage returns the damage that has been found, for which reads are refused too, or nil.
func (s *Store) Damage() error { return s.audit.err() }

func errStopping() error { return api.Errorf(api.Stopping, "the node is shutting down") }

func errOpenElsewhere(dir string) error {
	return api.Errorf(api.Conflict, "the store in %s is open in another node; stop that one first", dir)
}
