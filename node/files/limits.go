package files

import (
	"errors"
	"syscall"

	"github.com/dustin/go-humanize"

	"dshnode/node/api"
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

func diskError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return api.Errorf(api.DiskFull, "the node's disk filled up while it wrote a file; free some space")
	}
	return err
}
