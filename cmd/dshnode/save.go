package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"dshnode/node/api"
	"dshnode/node/home"
)

// The modes of saved files, before the umask.
const (
	private  fs.FileMode = 0o600
	ordinary fs.FileMode = 0o666
)

func errExists(path string) error {
	return api.Errorf(api.Conflict, "%s already exists; name another place, or replace it with --force", path)
}

func makeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return api.Errorf(api.Invalid, "the folder %s can't be made (%v); name one that you can write to", dir, errors.Unwrap(err))
	}
	return nil
}

// save leaves at path either what was there or the whole of r. A symbolic link there is at most replaced, and never followed.
func save(path string, r io.Reader, mode fs.FileMode, replace bool) (int64, error) {
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".dshnode-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return 0, api.Errorf(api.Invalid, "%s can't be written (%v); name a file in a folder that you can write to", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(draft.Name()) }() // it fails only if the file was renamed
	size, err := io.Copy(draft, r)
	if err := cmp.Or(err, draft.Sync(), draft.Close()); err != nil {
		return 0, err
	}
	// A hard link fails if the name was taken meanwhile. Some file systems have no hard links, so after
	// a failure it checks the name and renames.
	if replace || os.Link(draft.Name(), path) != nil {
		if _, err := os.Lstat(path); !replace && !errors.Is(err, fs.ErrNotExist) {
			return 0, errExists(path)
		}
		if err := os.Rename(draft.Name(), path); err != nil {
			return 0, err
		}
	}
	return size, home.Sync(filepath.Dir(path))
}
