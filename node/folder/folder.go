// Package folder reads files on behalf of someone who may be changing them meanwhile. It never follows a link, never leaves
// its folder, never enters the node's home, and fails if a file changes while it is read.
package folder

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"dshnode/node/api"
)

// Folder is an open folder.
type Folder struct {
	root *os.Root
	home fs.FileInfo // or nil
}

// Open opens dir. If home is not empty, nothing beneath it can be read.
func Open(dir, home string) (*Folder, error) {
	if _, inside := Below(home, dir); inside {
		return nil, api.Errorf(api.Forbidden, "%q is in the node's home, from which nothing can be attached; work in another folder", dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "the folder %q can't be read: %v", dir, errors.Unwrap(err))
	}
	f := &Folder{root: root}
	f.home, _ = os.Stat(home) // one that isn't there holds nothing
	return f, nil
}

// Close releases the folder. Its open files stay open.
func (f *Folder) Close() { _ = f.root.Close() }

// Below reports whether path, with its links resolved, is dir or lies beneath it, and returns the way from dir to it. It
// compares folders and not their names, which a disk may spell in several ways.
func Below(dir, path string) (rel string, ok bool) {
	top, err := os.Stat(dir)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	for rel = "."; err == nil; path, rel = filepath.Dir(path), filepath.Join(filepath.Base(path), rel) {
		if info, err := os.Stat(path); err == nil && os.SameFile(top, info) {
			return rel, true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return "", false
}

// Resolve replaces the links in a relative path with what they lead to. It refuses one that leaves the folder, and says the
// same whatever is out there.
func (f *Folder) Resolve(name string) (string, error) {
	_, err := f.root.Stat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return "", err
	}
	rel, inside := Below(f.root.Name(), filepath.Join(f.root.Name(), name))
	if err != nil || !inside {
		return "", api.Errorf(api.Forbidden, "%q goes through a link that is absolute or leaves the folder; name the file itself", name)
	}
	return rel, nil
}

// parent opens the folder that holds name. A link on the way counts as nothing being there.
func (f *Folder) parent(name string) (*os.Root, error) {
	at, err := f.root.OpenRoot(".")
	for part := range strings.SplitSeq(filepath.Dir(name), string(filepath.Separator)) {
		if err != nil {
			break
		}
		above := at
		at, err = f.enter(above, part, name)
		_ = above.Close()
	}
	return at, err
}

func (f *Folder) enter(above *os.Root, part, name string) (*os.Root, error) {
	seen, err := above.Lstat(part)
	switch {
	case err != nil:
		return nil, err
	case !seen.IsDir():
		return nil, fs.ErrNotExist
	case f.home != nil && os.SameFile(seen, f.home):
		return nil, api.Errorf(api.Forbidden, "%q is in the node's home, from which nothing can be attached", name)
	}
	dir, err := above.OpenRoot(part + "/.") // so that a FIFO in its place is not opened
	if err != nil {
		return nil, err
	}
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(seen, opened) {
		_ = dir.Close()
		return nil, errChanged(name)
	}
	return dir, nil
}

// Lstat describes what has a name and, if that is a link, returns its text.
func (f *Folder) Lstat(name string) (info fs.FileInfo, link string, err error) {
	dir, err := f.parent(name)
	if err != nil {
		return nil, "", err
	}
	defer dir.Close()
	if info, err = dir.Lstat(filepath.Base(name)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		link, err = dir.Readlink(filepath.Base(name))
	}
	return info, link, err
}

// File opens a regular file.
func (f *Folder) File(name string) (*File, error) {
	dir, err := f.parent(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	seen, err := dir.Lstat(filepath.Base(name))
	if err != nil {
		return nil, err
	}
	if !seen.Mode().IsRegular() {
		return nil, api.Errorf(api.Invalid, "%q is not a regular file; name files one by one, or make an archive", name)
	}
	opened, err := dir.OpenFile(filepath.Base(name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	file := &File{file: opened, name: name, seen: seen}
	if !file.steady() {
		file.Close()
		return nil, errChanged(name)
	}
	return file, nil
}

// File is an open file. Reading it ends in an error, and not in io.EOF, if it has changed since it was opened.
type File struct {
	file *os.File
	name string
	seen fs.FileInfo
	read int64
}

// Size returns how many bytes it gives.
func (f *File) Size() int64 { return f.seen.Size() }

// Close releases the file.
func (f *File) Close() { _ = f.file.Close() }

func (f *File) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	if f.read += int64(n); f.read > f.Size() || errors.Is(err, io.EOF) && (f.read < f.Size() || !f.steady()) {
		return 0, errChanged(f.name)
	}
	return n, err
}

func (f *File) steady() bool {
	now, err := f.file.Stat()
	return err == nil && os.SameFile(f.seen, now) && now.Mode() == f.seen.Mode() && now.Size() == f.Size() && now.ModTime().Equal(f.seen.ModTime())
}

func errChanged(name string) error {
	return api.Errorf(api.Invalid, "%q changed while it was read, so nothing was sent; send it again when it is at rest", name)
}
