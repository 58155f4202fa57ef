package node

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// fileIdentity is the inode, which APFS does not reuse.
func fileIdentity(f *os.File) (string, error) {
	var s unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &s)
	return fmt.Sprint(s.Ino), err
}
