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
// to one can run a command, as can a write anywhere outside the workspace.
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
	case strings.Contains("/"+filepath.ToSlash(local), "/."):
		return "This file is hidden or in a hidden folder, where hooks and settings can run commands."
	}
	return ""
}
