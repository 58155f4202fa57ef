package files

import (
	"context"
	"io"
	"os"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Fits refuses size more bytes if they would bring the store near to refusing writes. It sets nothing aside.
func (s *Store) Fits(size int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fits(size)
}

// fits needs the lock, or bytes that are written meanwhile would be counted by neither the disk nor their reservation.
func (s *Store) fits(size int64) error {
	if err := os.MkdirAll(s.cfg.Dir, 0o700); err != nil {
		return diskError(err)
	}
	free, err := s.cfg.Free(s.cfg.Dir)
	if err != nil {
		return err
	}
	if spare := int64(min(free, 1<<62)) - 2*store.MinFree - s.promised; size > spare {
		return api.Errorf(api.DiskFull, "the node's disk has %s to spare, and the files need %s; free some space", bytes(spare), bytes(size))
	}
	return nil
}

// Reservation is space on the disk that is set aside. It shrinks as it is filled, since the disk then counts those bytes.
type Reservation struct {
	s          *Store
	size, left int64 // guarded by s.mu
}

// Reserve sets size bytes aside, if they fit. The caller writes to the reservation all that it writes to the disk, and releases it.
func (s *Store) Reserve(size int64) (*Reservation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.fits(size); err != nil {
		return nil, err
	}
	s.promised += size
	return &Reservation{s, size, size}, nil
}

// Write counts bytes that have been written to the disk.
func (r *Reservation) Write(b []byte) (int, error) {
	r.s.mu.Lock()
	defer r.s.mu.Unlock()
	filled := min(int64(len(b)), r.left)
	r.left -= filled
	r.s.promised -= filled
	return len(b), nil
}

// filledBy returns p, with all that it gets counted as written.
func (r *Reservation) filledBy(p Pull) Pull {
	from := p.From
	p.From = func(ctx context.Context, f api.File, offset int64, into io.Writer) error {
		return from(ctx, f, offset, io.MultiWriter(into, r))
	}
	return p
}

// Release gives back what is left.
func (r *Reservation) Release() {
	s := r.s
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promised, r.left = s.promised-r.left, 0
	if s.grown += r.size; s.grown > s.cfg.Limits.Cache/16 {
		s.sweepAll = true
		s.due.Raise()
	}
}
