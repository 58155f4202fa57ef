package attach

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"dshnode/node/api"
	"dshnode/node/folder"
)

const maxPath = 4 << 10

// open returns a file, and the absolute path at which it really lies. A path that leads anywhere else gets the same error
// whatever is there.
func (r *Reader) open(from Source, path string) (_ *folder.File, origin string, _ error) {
	if path == "" || len(path) > maxPath || strings.ContainsRune(path, 0) {
		return nil, "", api.Errorf(api.Invalid, "a file's path is empty, too long or malformed; give one in the workspace")
	}
	whole := filepath.Clean(path)
	if !filepath.IsAbs(path) {
		whole = filepath.Join(from.Workspace, path)
	}
	dir, home, name := from.Workspace, r.cfg.Home, ""
	if sent, ok := beneath(from.Received, whole); ok { // first, since that folder is in the home
		if rel, err := filepath.Rel(from.Only, sent); from.Only != "" && err == nil && filepath.IsLocal(rel) {
			dir, home, name = filepath.Join(from.Received, from.Only), "", rel
		}
	} else if name, _ = beneath(dir, whole); name != "" {
		if _, inHome := beneath(home, whole); inHome {
			return nil, "", api.Errorf(api.Forbidden, "%q is in the node's home, from which nothing can be attached", path)
		}
	}
	if name == "" {
		return nil, "", api.Errorf(api.Forbidden, "%q is neither in this session's workspace, %s, nor a file that it was sent and may use now, "+
			"so it can't be attached", path, from.Workspace)
	}
	top, err := folder.Open(dir, home)
	if err != nil {
		return nil, "", err
	}
	defer top.Close()
	var f *folder.File
	if name, err = top.Resolve(name); err == nil {
		f, err = top.File(name)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if api.CodeOf(err) == api.Internal {
		err = api.Errorf(api.Invalid, "%q can't be attached: %v; a relative path starts at the workspace, %s", path, err, from.Workspace)
	}
	return f, filepath.Join(dir, name), err
}

// beneath returns the rest of an absolute path that passes through dir, under any of that folder's names. The rest is
// not looked at.
func beneath(dir, path string) (rest string, ok bool) {
	if !filepath.IsAbs(dir) || !filepath.IsAbs(path) {
		return "", false
	}
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		return rel, true
	}
	want, err := os.Stat(dir)
	if err != nil {
		return "", false
	}
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && os.SameFile(info, want) {
			rest, _ = filepath.Rel(at, path) // one is the start of the other
		}
	}
	return rest, rest != ""
}
