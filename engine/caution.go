package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// WriteCaution returns the Permission.Caution for writing a file, whose path is absolute or starts
// at the workspace. Hidden files are where git, shells and agents keep hooks and settings, so a write
// to one can run a command, as can a write to the node's home or anywhere outside the workspace.
func (s Session) WriteCaution(path string) string {
	const outside = "This file may be outside the workspace."
	workspace, err := filepath.EvalSymlinks(s.Workspace)
	// Programs differ on what ".." means after a link, and some expand "~".
	if err != nil || path != filepath.Clean(path) || strings.HasPrefix(path, "~") {
		return outside
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(workspace, path)
	}
	var missing string
	for _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist); _, err = os.Lstat(path) {
		path, missing = filepath.Dir(path), filepath.Join(filepath.Base(path), missing)
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return outside
	}
	switch local, err := filepath.Rel(workspace, filepath.Join(path, missing)); {
	case err != nil || !filepath.IsLocal(local):
		return outside
	case Within(s.Home, path):
		return "This file is in the node's home, where settings can run commands."
	case strings.Contains("/"+filepath.ToSlash(local), "/."):
		return "This file is hidden or in a hidden folder, where hooks and settings can run commands."
	}
	return ""
}

// Within reports whether path is the folder dir or lies under it. path is absolute, has no links in
// it, and need not exist. It compares files and not names, since some file systems ignore case.
func Within(dir, path string) bool {
	folder, err := os.Stat(dir)
	if err != nil {
		return false
	}
	for ; ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(folder, info) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}
