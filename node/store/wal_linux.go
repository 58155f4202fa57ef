package store

import (
	"os"

	"golang.org/x/sys/unix"
)

func pageIn(f *os.File, size int64) {
	const step = 128 << 10 // the kernel cuts a request to its read-ahead window, by default this
	for at := int64(0); at < size; at += step {
		_ = unix.Fadvise(int(f.Fd()), at, step, unix.FADV_WILLNEED)
	}
}
