// Package home is a node's folder: its lock, its socket, the stamp that tells it from a copy, and the name
// and addresses of its last start. At most one node has a home at a time, and no other user can enter it.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"dshnode/node/api"
	"dshnode/node/client"
)

// The entries of a home.
const (
	KeyFile    = "node.key"
	LockFile   = client.LockFile
	ConfigFile = "config.yaml"
	PresetDir  = "presets"
	StoreDir   = "store"
	ScratchDir = "scratch"
	FilesDir   = "files"
)

// Home is a node's folder. The kernel frees its lock when the process ends, so that is never stale.
type Home struct {
	Dir  string
	lock *flock.Flock
	pid  *os.File // the lock's file, wherever it may be moved
}

// At returns a home to look at, without its lock.
func At(dir string) *Home { return &Home{Dir: dir} }

// Lock makes a folder if need be, closes it to other users, and takes it for this process.
func Lock(dir string) (*Home, error) {
	if dir == "" {
		return nil, api.Errorf(api.Invalid, "the node has no home; name a folder for it")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("find the home: %w", err)
	}
	if err := makePrivate(dir); err != nil {
		return nil, api.Errorf(api.Invalid, "%s can't be the node's home: %v; name another folder with --home", dir, err)
	}
	h := &Home{Dir: dir, lock: flock.New(filepath.Join(dir, LockFile))}
	switch locked, err := h.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the home: %w", err)
	case !locked:
		return nil, api.Errorf(api.Conflict,
			"%s is already running in %s; stop it with `dshnode down`, or give this one its own --home", client.Holder(dir), dir)
	}
	// The pid serves only messages, so a disk too full for it is no reason to fail.
	if h.pid, err = os.OpenFile(h.lock.Path(), os.O_WRONLY|os.O_TRUNC, 0); err == nil {
		_, _ = fmt.Fprintln(h.pid, os.Getpid())
	}
	return h, nil
}

// makePrivate creates dir or closes it to other users. It leaves alone a folder that is not the
// user's to close, such as /tmp.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if err := CheckFolder(dir, info); err != nil {
		return err
	}
	return os.Chmod(dir, 0o700)
}

// CheckFolder says why an existing folder can't be a home, if it can't.
func CheckFolder(dir string, info fs.FileInfo) error {
	switch {
	case !info.IsDir():
		return errors.New("it is not a folder")
	case !isOurs(info):
		return errors.New("it belongs to another user")
	case info.Mode()&fs.ModeSticky != 0 || dir == filepath.Dir(dir):
		return errors.New("it is shared with other users")
	}
	return nil
}

func isOurs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// File returns the path of an entry.
func (h *Home) File(name string) string { return filepath.Join(h.Dir, name) }

// Unlock lets another node start in the home.
func (h *Home) Unlock() error {
	_, _ = h.pid.Truncate(0), h.pid.Close() // as in Lock
	return h.lock.Unlock()
}

// Sync makes a file, or the entries of a folder, last through a power cut.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
