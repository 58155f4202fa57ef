// Package files keeps the bytes of messages' files, in a folder beside the store.
//
// Each message has a folder of its own, in which a file is named by its digest. So nothing is shared between messages,
// a name never becomes a path, and knowing a digest leads nowhere. A file has that name only once it is whole and checked.
//
// Nobody counts references. The owners of messages say what each folder is needed for, and the sweep deletes the rest.
package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
)

const (
	bundles  = store.Key("f/bundle/") // scope, message → bundle
	totals   = store.Key("f/total/")  // peer → the bytes of the bundles that count against it
	erasures = store.Key("f/erase/")  // scope, and a message or "" for all of them → nothing
)

// Ref names the files of one message. Both parts must be ids that have been checked, since they become folders.
type Ref struct {
	Scope   string // a room's id, or Direct
	Message string
}

// Direct is the scope of the messages that go through no room.
const Direct = "direct"

func (r Ref) key() store.Key { return store.Key("").Str(r.Scope).Str(r.Message) }

func refOf(key store.Key) Ref {
	scope, rest := key.CutStr()
	message, _ := rest.CutStr()
	return Ref{scope, message}
}

// bundle is the record of a message's folder, which is made after it and deleted before it.
type bundle struct {
	Files []api.File `json:"files"`
	Peer  string     `json:"peer,omitempty"`  // against whose limit it counts
	Whole bool       `json:"whole,omitempty"` // every file is there, and synced
	Since time.Time  `json:"since"`
	// Purged says that it is to be erased even if it is Pinned.
	Purged bool `json:"purged,omitempty"`
	// Claimed is the uploads that the files were made from. They go with the folder, if a crash has left them.
	Claimed []api.Upload `json:"claimed,omitempty"`
}

// Need says what a message's files are kept for.
type Need int

// The needs.
const (
	Gone      Need = iota // nothing: they are deleted
	Unclaimed             // their message may yet come; they are deleted after a day
	Cached                // they can be fetched again; they are deleted to make room, or when they are erased
	Pinned                // they must stay for now; an erasure waits until that has passed, but a purge does not
	Kept                  // this is the authoritative copy of a message that stands
)

// Limits are the settings that bound files.
type Limits struct {
	FileSize   int64
	PerMessage int
	PerPeer    int64 // of one peer's files on this node
	Cache      int64
}

// DefaultLimits returns the limits of a node with no settings.
func DefaultLimits() Limits {
	return Limits{FileSize: 1 << 30, PerMessage: 100, PerPeer: 10 << 30, Cache: 2 << 30}
}

// Config is what a Store needs.
type Config struct {
	Dir    string
	Store  *store.Store
	Limits Limits
	// Need is asked inside a transaction.
	Need func(*store.Tx, Ref) Need
	// Free returns the bytes that are free on the disk of a folder. If it is nil, the system is asked.
	Free func(dir string) (uint64, error)
	Log  zerolog.Logger
}

// Store is a node's files.
type Store struct {
	cfg Config
	due work.Signal // there may be something to erase
	// deleting is held by each round of Run, and for reading by each backup.
	deleting sync.RWMutex
	ledger   ledger

	mu       sync.Mutex
	users    map[Ref]*usage
	fresh    map[string]bool // the ids of the uploads that this run has begun, which no power cut can have spoilt
	promised int64           // bytes that are on their way to the disk
	grown    int64           // bytes that have come since the last whole sweep
	sweepAll bool
}

// usage is what goes on with a bundle. While it has one, only an erasure deletes the bundle.
type usage struct {
	count    int
	writer   chan struct{} // full while someone changes the folder
	erased   context.Context
	erase    context.CancelFunc
	progress api.FileProgress
}

// New returns the files in cfg.Dir, which is made when first needed.
func New(cfg Config) *Store {
	if cfg.Free == nil {
		cfg.Free = store.Free
	}
	return &Store{cfg: cfg, due: work.NewSignal(), users: map[Ref]*usage{}, fresh: map[string]bool{}}
}

// Limits returns the limits that the store was made with.
func (s *Store) Limits() Limits { return s.cfg.Limits }

func (s *Store) folder(r Ref) string { return filepath.Join(s.cfg.Dir, r.Scope, r.Message) }

// Path returns where a file lies, if it is here. It must never be changed, and may vanish unless it is in Use.
func (s *Store) Path(r Ref, f api.File) string { return filepath.Join(s.folder(r), f.SHA256) }

// Use keeps a message's files from being deleted, unless they are erased, until done is called.
func (s *Store) Use(r Ref) (done func()) {
	_, done = s.use(r)
	return done
}

func (s *Store) use(r Ref) (*usage, func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.users[r]
	if u == nil {
		u = &usage{writer: make(chan struct{}, 1)}
		u.erased, u.erase = context.WithCancel(context.Background())
		s.users[r] = u
	}
	u.count++
	return u, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if u.count--; u.count == 0 {
			delete(s.users, r)
			u.erase()
		}
	}
}

// change runs fn as the only writer of a message's folder. An erasure ends its context.
func (s *Store) change(ctx context.Context, r Ref, fn func(context.Context, *usage) error) error {
	u, done := s.use(r)
	defer done()
	select {
	case u.writer <- struct{}{}:
		defer func() { <-u.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.erased, cancel)()
	if u.erased.Err() != nil {
		return errErased()
	}
	err := fn(ctx, u)
	if u.erased.Err() != nil {
		return errErased()
	}
	return err
}

func errErased() error { return api.Errorf(api.NotFound, "the message's files have been erased") }

// Whole reports whether all of these files, and no others, are here and synced.
func (*Store) Whole(tx *store.Tx, r Ref, files []api.File) bool {
	b, _ := store.Get[bundle](tx, bundles+r.key())
	return b.Whole && slices.Equal(b.Files, files)
}

// Open returns a file to read. Its error is api.NotFound if the file is not here.
func (s *Store) Open(r Ref, f api.File) (*os.File, error) {
	file, err := os.Open(s.Path(r, f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, api.Errorf(api.NotFound, "the file %q is no longer kept", f.Name)
	}
	if now := time.Now(); err == nil {
		_ = os.Chtimes(s.folder(r), now, now) // it only orders the cache
	}
	return file, err
}

// Has reports whether a file is here.
func (s *Store) Has(r Ref, f api.File) bool {
	info, err := os.Stat(s.Path(r, f))
	return err == nil && info.Size() == f.Size
}

func (s *Store) hasAll(r Ref, files []api.File) bool {
	return !slices.ContainsFunc(files, func(f api.File) bool { return !s.Has(r, f) })
}

// Listed returns the files that are recorded for a message.
func (*Store) Listed(tx *store.Tx, r Ref) []api.File {
	b, _ := store.Get[bundle](tx, bundles+r.key())
	return b.Files
}

// Sender returns the peer against whose limit a message's files count, if any.
func (*Store) Sender(tx *store.Tx, r Ref) string {
	b, _ := store.Get[bundle](tx, bundles+r.key())
	return b.Peer
}

// Messages returns up to limit of the ids, after the given one, of a scope's messages that have files here.
func (*Store) Messages(tx *store.Tx, scope, after string, limit int) (ids []string) {
	for key := range store.Keys(tx, store.Range{Prefix: bundles.Str(scope), From: store.Key("").Str(after) + "\x00"}) {
		if len(ids) == limit {
			break
		}
		id, _ := key.CutStr()
		ids = append(ids, id)
	}
	return ids
}

// Size adds up the files that are recorded for a scope's messages.
func (*Store) Size(tx *store.Tx, scope string) (size int64) {
	for _, b := range store.Scan[bundle](tx, store.Range{Prefix: bundles.Str(scope)}) {
		size += api.TotalSize(b.Files)
	}
	return size
}

// record makes sure that a message has a record of these files. Any others that it had must be unwanted, and are deleted.
// The caller is the folder's writer.
func (s *Store) record(r Ref, files []api.File, peer string, limited bool) error {
	var replaced bool
	err := s.cfg.Store.Update(func(tx *store.Tx) error {
		old, known := store.Get[bundle](tx, bundles+r.key())
		switch replaced = known && !slices.Equal(old.Files, files); {
		case known && !replaced:
			return nil
		case replaced && s.need(tx, r) >= Pinned:
			return api.Errorf(api.Conflict, "this key was already used for a message with other files; use a new key")
		}
		forget(tx, r)
		held, _ := store.Get[int64](tx, totals.Str(peer))
		if limit := s.cfg.Limits.PerPeer; limited && held+api.TotalSize(files) > limit {
			return api.Errorf(api.Limit, "the receiving node keeps at most %s of one peer's files, and has %s of this one's; "+
				"withdraw some, or have files.perPeer raised there", bytes(limit), bytes(held))
		}
		count(tx, peer, api.TotalSize(files))
		tx.Put(bundles+r.key(), bundle{Files: files, Peer: peer, Since: time.Now()})
		return nil
	})
	if err == nil && replaced {
		err = os.RemoveAll(s.folder(r))
	}
	if err != nil {
		return err
	}
	return os.MkdirAll(s.folder(r), 0o700)
}

func count(tx *store.Tx, peer string, size int64) {
	if peer == "" {
		return
	}
	if held, _ := store.Get[int64](tx, totals.Str(peer)); held+size > 0 {
		tx.Put(totals.Str(peer), held+size)
	} else {
		tx.Delete(totals.Str(peer))
	}
}

// forget deletes a message's record, if it has one. The names and digests in it are as secret as the files.
func forget(tx *store.Tx, r Ref) {
	if b, ok := store.Get[bundle](tx, bundles+r.key()); ok {
		count(tx, b.Peer, -api.TotalSize(b.Files))
		tx.Delete(bundles + r.key())
	}
}

// settle syncs the way to a message's files and, if they are all there, records that. The caller is the folder's writer, and
// has synced the files.
func (s *Store) settle(r Ref, files []api.File) error {
	if !s.hasAll(r, files) {
		return nil
	}
	for dir := s.folder(r); len(dir) >= len(filepath.Dir(s.cfg.Dir)); dir = filepath.Dir(dir) {
		if err := syncPath(dir); err != nil || dir == filepath.Dir(dir) {
			return err
		}
	}
	return s.cfg.Store.Update(func(tx *store.Tx) error {
		if b, ok := store.Get[bundle](tx, bundles+r.key()); ok && !b.Whole {
			b.Whole = true
			tx.Put(bundles+r.key(), b)
		}
		return nil
	})
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
