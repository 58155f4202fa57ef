package deepseek

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/text/unicode/norm"

	"dshnode/engine"
)

// maxFile bounds a file that is searched or changed, which takes all of it into memory.
const maxFile = 8 << 20

// workspace is all of the file system that the file tools reach. resolve says what a name means and
// whether it is allowed, and the root holds even if a link changes after that.
type workspace struct {
	root *os.Root
	dir  string // with no links in it
	home string
	// shownFrom starts the paths that a search gives, if they are not from the session's workspace.
	shownFrom string
}

func openWorkspace(dir, home string) (*workspace, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &workspace{root: root, dir: dir, home: home}, err
}

// readable returns the part of the file system in which a tool that only reads finds a name, and its path there. That is
// the workspace, or else the session's copies of the files that it was sent.
func (t *turn) readable(name string) (w *workspace, path string, done func(), err error) {
	w, done = t.files, func() {}
	if t.session.InFiles(name) {
		if w, err = openWorkspace(t.session.FilesDir, ""); err != nil {
			return nil, "", nil, err
		}
		w.shownFrom, done = t.session.FilesDir, func() { _ = w.root.Close() }
	}
	if path, err = w.resolve(name); err != nil {
		done()
	}
	return w, path, done, err
}

func (w *workspace) shown(path string) string { return filepath.Join(w.shownFrom, path) }

// resolve turns a name, which need not exist, into a path under the root that has no links in it.
func (w *workspace) resolve(name string) (string, error) {
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.dir, path)
	}
	path, err := followLinks(filepath.Clean(path))
	if err != nil {
		return "", fmt.Errorf("%q can't be reached: it goes through a broken link, a file or a closed folder", name)
	}
	local, err := filepath.Rel(w.dir, path)
	if err != nil || !filepath.IsLocal(local) {
		return "", fmt.Errorf("%q is outside the workspace, which the file tools never leave", name)
	}
	if w.inHome(local) {
		return "", fmt.Errorf("%q is in the node's home, which the file tools never touch", name)
	}
	return local, nil
}

func (w *workspace) inHome(path string) bool {
	return engine.Within(w.home, filepath.Join(w.dir, path))
}

// followLinks resolves as much of a clean, absolute path as exists. A name also finds the file that
// spells its accents the other way, since a model can't see the difference.
func followLinks(path string) (string, error) {
	if path == filepath.Dir(path) {
		return path, nil
	}
	dir, err := followLinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	name := filepath.Base(path)
	for _, spelling := range []string{name, norm.NFC.String(name), norm.NFD.String(name)} {
		path := filepath.Join(dir, spelling)
		switch info, err := os.Lstat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err == nil && info.Mode()&fs.ModeSymlink != 0:
			return filepath.EvalSymlinks(path)
		default:
			return path, err
		}
	}
	return filepath.Join(dir, name), nil
}

// open opens a file or a folder. It doesn't wait on a named pipe.
func (w *workspace) open(path string) (*os.File, fs.FileInfo, error) {
	f, err := w.root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%q: %w; list its folder with read, or use search", path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		err = fmt.Errorf("%q is neither a file nor a folder", path)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// load reads a whole file.
func (w *workspace) load(path string) ([]byte, fs.FileMode, error) {
	f, info, err := w.open(path)
	if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	switch {
	case info.IsDir():
		return nil, 0, fmt.Errorf("%q is a folder: name a file", path)
	case info.Size() > maxFile:
		return nil, 0, fmt.Errorf("%q is over the limit of 8 MiB: use the shell", path)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, info.Mode().Perm(), err
}

const draftPrefix = ".dshnode-"

// replaceFile writes a file whole or not at all, and syncs it. With no mode, the umask decides.
func replaceFile(root *os.Root, path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	draft := filepath.Join(dir, draftPrefix+rand.Text())
	f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(mode, 0o666))
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && mode != 0 {
		err = f.Chmod(mode)
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = root.Rename(draft, path)
	}
	if err != nil {
		return errors.Join(err, root.Remove(draft))
	}
	return syncFolder(root.Open(dir))
}

func syncFolder(dir *os.File, err error) error {
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
