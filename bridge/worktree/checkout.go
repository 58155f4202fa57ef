package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxPointer bounds a file that holds one path.
const maxPointer = 8 << 10

// CheckoutOf returns the top of the Git checkout that dir is in, free of links, or "" if it is in none. It starts no program.
func CheckoutOf(dir string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	for dir, err := filepath.EvalSymlinks(dir); err == nil; dir = filepath.Dir(dir) {
		// A sandbox may leave an empty .git behind, which git passes over too.
		dotGit := filepath.Join(dir, ".git")
		if _, err := os.Lstat(filepath.Join(dotGit, "HEAD")); err == nil || pointee(dotGit, "gitdir: ") != "" {
			return dir
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return ""
}

// Why no session can work in a worktree. They name no path.
var (
	ErrGone   = errors.New("its worktree is gone")
	ErrAstray = errors.New("its worktree no longer leads to its repository")
)

// Check reports whether git, run in the worktree, still finds the HEAD, the config and the hooks that the node recorded. The
// error wraps ErrGone or ErrAstray, and says how to mend it.
func (t Tree) Check() error {
	if _, err := os.Stat(t.Common); err != nil {
		return fmt.Errorf("%w: the repository %q can't be read; put it back, or make a new session", ErrGone, t.Common)
	}
	again := fmt.Sprintf("run `git worktree add --force %q %q` in the repository, and then `dshnode session retry`", t.Dir, t.Branch)
	if _, err := os.Stat(t.Dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: to bring back what was committed, %s", ErrGone, again)
	}
	if !same(pointee(filepath.Join(t.Dir, ".git"), "gitdir: "), t.GitDir) || !same(pointee(filepath.Join(t.GitDir, "commondir"), ""), t.Common) {
		return fmt.Errorf("%w: git there might take commands from another config, so move the folder away, %s", ErrAstray, again)
	}
	return nil
}

// pointee returns the path that a small file of git's names after prefix, or "".
func pointee(file, prefix string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxPointer {
		return ""
	}
	text, _ := os.ReadFile(file) // what can't be read names nothing
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	switch {
	case !ok || path == "":
		return ""
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Dir(file) + string(filepath.Separator) + path // not cleaned, since .. may follow a link
}

func same(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}
