package files

import (
	"context"
	"io"
	"os"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Promise refuses to let size more bytes be written if that would bring the store near to refusing writes. All of them are
// set aside until done is called, even once they are on the disk, so it suits a write that is soon over.
func (s *Store) Promise(size int64) (done func(), err error) {
	space, err := s.reserve(size)
	if err != nil {
		return nil, err
	}
	return space.release, nil
}

// reservation is space on the disk that is set aside. It shrinks as it is filled, since the disk then counts those bytes.
type reservation struct {
	s          *Store
	size, left int64 // guarded by s.mu
}

// reserve is Promise for a write that may take long.
func (s *Store) reserve(size int64) (*reservation, error) {
	if err := os.MkdirAll(s.cfg.Dir, 0o700); err != nil {
		return nil, diskError(err)
	}
	s.mu.Lock() // first, or bytes that are written meanwhile would be counted by neither the disk nor their reservation
	defer s.mu.Unlock()
	free, err := s.free(s.cfg.Dir)
	if err != nil {
		return nil, err
	}
	if spare := int64(min(free, 1<<62)) - 2*store.MinFree - s.promised; size > spare {
		return nil, api.Errorf(api.DiskFull, "the node's disk has %s to spare, and the files need %s; free some space", bytes(spare), bytes(size))
	}
	s.promised += size
	return &reservation{s, size, size}, nil
}

// Write counts bytes that have been written to the disk.
func (r *reservation) Write(b []byte) (int, error) {
	r.s.mu.Lock()
	defer r.s.mu.Unlock()
	filled := min(int64(len(b)), r.left)
	r.left -= filled
	r.s.promised -= filled
	return len(b), nil
}

// filledBy returns p, with all that it gets counted as written.
func (r *reservation) filledBy(p Pull) Pull {
	from := p.From
	p.From = func(ctx context.Context, f api.File, offset int64, into io.Writer) error {
		return from(ctx, f, offset, io.MultiWriter(into, r))
	}
	return p
}

// release gives back what is left.
func (r *reservation) release() {
	s := r.s
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promised, r.left = s.promised-r.left, 0
	if s.grown += r.size; s.grown > s.cfg.Limits.Cache/16 {
		s.sweepAll = true
		s.due.Raise()
	}
}
