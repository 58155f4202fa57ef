package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// partSuffix marks a file that is still being written.
const partSuffix = ".part"

// Pull says which files to get from another node. The receiver always pulls, since only it knows how much it has.
type Pull struct {
	Ref
	Files []api.File // all of the message's
	Only  []api.File // those to get, if not all
	// Sender is the peer against whose limit they count, if any. With Limited, this node's limits can refuse them.
	Sender  string
	Limited bool
	// From writes a file, from an offset to its end.
	From func(ctx context.Context, f api.File, offset int64, into io.Writer) error
}

// Pull gets the files that are not here, checks them and syncs them. It refuses before any byte moves, and goes on where an earlier
// one stopped. Pulls of one message take turns.
func (s *Store) Pull(ctx context.Context, p Pull) error {
	if err := api.CheckFiles(p.Files); err != nil {
		return err
	}
	if err := s.cfg.Limits.Check(p.Files); err != nil && p.Limited {
		return err
	}
	wanted := p.Only
	if wanted == nil {
		wanted = p.Files
	}
	return s.change(ctx, p.Ref, func(ctx context.Context, u *usage) error {
		lacking := slices.DeleteFunc(slices.Clone(wanted), func(f api.File) bool { return s.Has(p.Ref, f) })
		left := api.TotalSize(lacking)
		for _, f := range lacking {
			if part, err := os.Stat(s.Path(p.Ref, f) + partSuffix); err == nil {
				left -= min(part.Size(), f.Size)
			}
		}
		space, err := s.Reserve(max(left, 0))
		if err != nil {
			return err
		}
		defer space.Release()
		p = space.filledBy(p)
		if err := s.record(p.Ref, p.Files, p.Sender, p.Limited); err != nil {
			return err
		}
		defer s.setProgress(u, api.FileProgress{})
		progress := api.FileProgress{Total: api.TotalSize(wanted)}
		for _, f := range wanted {
			if !s.Has(p.Ref, f) { // two names may have the same bytes
				err = s.pullFile(ctx, p, f, func(n int64) { s.setProgress(u, api.FileProgress{Done: progress.Done + n, Total: progress.Total}) })
			} else {
				err = syncPath(s.Path(p.Ref, f)) // it may only have been claimed
			}
			if progress.Done += f.Size; err != nil {
				return diskError(err)
			}
		}
		return s.settle(p.Ref, p.Files)
	})
}

var errMismatch = errors.New("the bytes are not those of the file")

func (s *Store) pullFile(ctx context.Context, p Pull, f api.File, moved func(int64)) error {
	path := s.Path(p.Ref, f)
	resumed, err := receive(ctx, p, f, path+partSuffix, moved)
	if errors.Is(err, errMismatch) && resumed { // a power cut may have spoilt the part that was here
		if err = os.Remove(path + partSuffix); err == nil {
			_, err = receive(ctx, p, f, path+partSuffix, moved)
		}
	}
	if errors.Is(err, errMismatch) {
		return cmp.Or(os.Remove(path+partSuffix), api.Errorf(api.Invalid, "what came for the file %q does not match its size and digest", f.Name))
	}
	if err != nil {
		if part, _ := os.Stat(path + partSuffix); api.Final(err) || part != nil && part.Size() == 0 {
			_ = os.Remove(path + partSuffix) // there is nothing to go on from
		}
		return err
	}
	return os.Rename(path+partSuffix, path)
}

// receive completes the file at part, and syncs it.
func receive(ctx context.Context, p Pull, f api.File, part string, moved func(int64)) (resumed bool, _ error) {
	file, err := os.OpenFile(part, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false, err
	}
	defer file.Close()
	w := &checkedWriter{file: file, sum: sha256.New(), size: f.Size, moved: moved}
	if w.at, err = io.Copy(w.sum, file); err != nil {
		return false, err
	}
	if resumed = w.at > 0; w.at < f.Size {
		moved(w.at)
		if err := p.From(ctx, f, w.at, w); err != nil {
			return resumed, err
		}
	}
	if w.at != f.Size || hex.EncodeToString(w.sum.Sum(nil)) != f.SHA256 {
		return resumed, errMismatch
	}
	return resumed, file.Sync()
}

// checkedWriter hashes what it appends to a file, and takes no more than the file's size.
type checkedWriter struct {
	file     *os.File
	sum      hash.Hash
	at, size int64
	moved    func(at int64)
}

func (w *checkedWriter) Write(b []byte) (int, error) {
	if int64(len(b)) > w.size-w.at {
		return 0, errMismatch
	}
	n, err := w.file.Write(b)
	w.sum.Write(b[:n])
	w.at += int64(n)
	w.moved(w.at)
	return n, err
}

// Serve returns the rest of one of a message's files, from an offset, for another node's Pull. The caller has checked
// that node's right to the message.
func (s *Store) Serve(r Ref, digest string, offset int64) (io.ReadCloser, error) {
	files, err := store.Read(s.cfg.Store, func(tx *store.Tx) ([]api.File, error) { return s.Listed(tx, r), nil })
	i := slices.IndexFunc(files, func(f api.File) bool { return f.SHA256 == digest })
	switch {
	case err != nil:
		return nil, err
	case i < 0:
		return nil, api.Errorf(api.NotFound, "that file is no longer kept")
	case offset < 0 || offset > files[i].Size:
		return nil, api.Errorf(api.Invalid, "the offset lies outside the file")
	}
	u, done := s.use(r)
	file, err := s.Open(r, files[i])
	if err != nil {
		done()
		return nil, err
	}
	return &served{
		store: s, file: file, rest: io.NewSectionReader(file, offset, files[i].Size-offset), usage: u, done: done,
		progress: api.FileProgress{Done: api.TotalSize(files[:i]) + offset, Total: api.TotalSize(files)},
	}, nil
}

// served is a file on its way out. It stops when its message is erased.
type served struct {
	store    *Store
	file     *os.File
	rest     io.Reader
	usage    *usage
	done     func()
	progress api.FileProgress
}

func (f *served) Read(b []byte) (int, error) {
	if f.usage.erased.Err() != nil {
		return 0, errErased()
	}
	n, err := f.rest.Read(b)
	f.progress.Done += int64(n)
	f.store.setProgress(f.usage, f.progress)
	return n, err
}

func (f *served) Close() error {
	defer f.done()
	return f.file.Close()
}

func (s *Store) setProgress(u *usage, p api.FileProgress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u.progress = p
}

// Progress returns how far a message's files have come, in or out, or nil if none is moving.
func (s *Store) Progress(r Ref) *api.FileProgress {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.users[r]; u != nil && u.progress.Total > 0 {
		return new(u.progress)
	}
	return nil
}
