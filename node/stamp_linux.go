package node

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// fileIdentity has the time of birth too, because a new file often gets a deleted one's inode. It
// is zero on a file system that keeps none.
func fileIdentity(f *os.File) (string, error) {
	var s unix.Statx_t
	err := unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &s)
	return fmt.Sprint(s.Ino, s.Btime.Sec, s.Btime.Nsec), err
}
