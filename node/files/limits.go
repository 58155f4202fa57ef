package files

import (
	"errors"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"

	"dshnode/node/api"
	"dshnode/node/store"
)

func bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Check refuses a message's files if they are too many, or one is too large.
func (l Limits) Check(files []api.File) error {
	if len(files) > l.PerMessage {
		return api.Errorf(api.Limit, "a message can have at most %d files, and this one has %d; send an archive, or raise files.perMessage",
			l.PerMessage, len(files))
	}
	for _, f := range files {
		if f.Size > l.FileSize {
			return api.Errorf(api.Limit, "%q is larger than the limit of %s for a file; split it, or raise files.maxSize", f.Name, bytes(l.FileSize))
		}
	}
	return nil
}

// Promise refuses to let size more bytes be written if that would bring the store near to refusing writes. They count as written until
// done is called.
func (s *Store) Promise(size int64) (done func(), err error) {
	if err := os.MkdirAll(s.cfg.Dir, 0o700); err != nil {
		return nil, diskError(err)
	}
	free, err := store.Free(s.cfg.Dir)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if spare := int64(min(free, 1<<62)) - 2*store.MinFree - s.promised; size > spare {
		return nil, api.Errorf(api.DiskFull, "the node's disk has %s to spare, and the files need %s; free some space", bytes(spare), bytes(size))
	}
	s.promised += size
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.promised -= size
		if s.grown += size; s.grown > s.cfg.Limits.Cache/16 {
			s.sweepAll = true
			s.due.Raise()
		}
	}, nil
}

func diskError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return api.Errorf(api.DiskFull, "the node's disk filled up while it wrote a file; free some space")
	}
	return err
}
