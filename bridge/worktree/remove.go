package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const submoduleMode = "160000"

// Undo takes back a worktree that no session has had, with its branch if that has not moved.
func (m *Maker) Undo(ctx context.Context, t Tree) {
	if t.GitDir == "" {
		t.GitDir = unfinishedRecord(t)
	}
	if discard(t) == nil {
		_, _ = m.shared(t).Line(ctx, "update-ref", "-d", "refs/heads/"+t.Branch, t.Began) // a branch that stays does no harm
	}
	m.forgetUnclaimed(t)
}

// unfinishedRecord finds git's record of a worktree whose making was cut short, if it had come to one. The person may have an
// older record of that folder, whose HEAD is neither unset nor this branch.
func unfinishedRecord(t Tree) string {
	records, _ := os.ReadDir(filepath.Join(t.Common, "worktrees"))
	for _, record := range records {
		t.GitDir = filepath.Join(t.Common, "worktrees", record.Name())
		head, _ := os.ReadFile(filepath.Join(t.GitDir, "HEAD"))
		if isRecorded(t) && (strings.Trim(string(head), "0\n") == "" || string(head) == "ref: refs/heads/"+t.Branch+"\n") {
			return t.GitDir
		}
	}
	return ""
}

// isRecorded reports whether git's record in t.GitDir is that of t.Dir.
func isRecorded(t Tree) bool {
	back, _ := os.ReadFile(filepath.Join(t.GitDir, "gitdir"))
	return strings.TrimSuffix(string(back), "\n") == filepath.Join(t.Dir, ".git")
}

// CheckClean refuses a worktree whose removal would lose work. One that is gone has none.
func (m *Maker) CheckClean(ctx context.Context, t Tree) error {
	if _, err := os.Lstat(t.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Asking a submodule would run what its own config names, and that config is the worktree's to write.
	if _, err := os.Lstat(filepath.Join(t.GitDir, "modules")); err == nil {
		return api.Errorf(api.Conflict, "the worktree %q has submodules, whose work would go with it; push that, and run `git worktree remove --force` on it first", t.Dir)
	}
	if err := m.checkNested(ctx, t); err != nil {
		return err
	}
	changed, err := unfiltered(ctx, m.inside(t), "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	if first, _, _ := strings.Cut(changed, "\n"); changed != "" {
		return api.Errorf(api.Conflict, "the worktree %q has uncommitted work, such as %s; commit or discard it first",
			t.Dir, usertext.InertExcerpt(first[min(3, len(first)):], api.MaxName))
	}
	loose, err := m.inside(t).Line(ctx, "rev-list", "--max-count=1", "HEAD", "--not", "--branches", "--tags", "--remotes", "--")
	if err == nil && loose != "" {
		return api.Errorf(api.Conflict, "the worktree %q has the commit %.12s on no branch; give it one with `git branch NAME` there", t.Dir, loose)
	}
	return err
}

// checkNested refuses a repository that was made inside a worktree and added to it. A commit holds only its hash, so status calls it clean.
func (m *Maker) checkNested(ctx context.Context, t Tree) error {
	entries, err := m.inside(t).List(ctx, "ls-files", "-z", "--stage")
	for _, entry := range entries {
		if !strings.HasPrefix(entry, submoduleMode) {
			continue
		}
		_, path, _ := strings.Cut(entry, "\t")
		if files, _ := os.ReadDir(filepath.Join(t.Dir, path)); len(files) > 0 {
			return api.Errorf(api.Conflict, "the worktree %q has the nested repository %s, whose files none of its commits hold; move that away first",
				t.Dir, usertext.InertExcerpt(path, api.MaxName))
		}
	}
	return err
}

// Remove deletes a worktree that is clean, and keeps its branch. Doing so again changes nothing.
func (m *Maker) Remove(ctx context.Context, t Tree) error {
	if err := m.CheckClean(ctx, t); err != nil {
		return err
	}
	// It is moved first, or a removal that a crash cut short would pass for uncommitted work. No worktree's name has a dot.
	going := t.Dir + ".removing"
	if err := os.RemoveAll(going); err != nil {
		return err
	}
	if err := os.Rename(t.Dir, going); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(going); err != nil {
		return err
	}
	return discard(t)
}

// discard does what `git worktree remove --force` does, which would believe the worktree's .git.
func discard(t Tree) error {
	if err := os.RemoveAll(t.Dir); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(t.Dir)) // if this was the last
	// If the person has moved or removed it, the record may be that of a worktree which lives.
	if !isRecorded(t) {
		return nil
	}
	return os.RemoveAll(t.GitDir)
}
