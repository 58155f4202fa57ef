package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate takes blocks and leaves the file empty, so that a copy of the home does not carry them.
func allocate(f *os.File, size int64) {
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
}
