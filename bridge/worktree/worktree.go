// Package worktree makes and removes the Git worktrees in which sessions work apart.
//
// The worktrees of a repository lie beside it, in a folder with its name and the ending .worktrees. Nothing that the repository
// configures runs meanwhile, and no branch that a session has had is ever deleted.
package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"dshnode/node/api"
	"dshnode/node/folder"
	"dshnode/node/git"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	folderSuffix = ".worktrees"
	branchPrefix = "dshnode/"
	maxName      = 40 // characters
)

// Tree is a worktree that the node has made. Whoever works there can rewrite its .git, so all that the node
// needs to know of it is recorded here.
type Tree struct {
	Dir    string `json:"dir"`
	Branch string `json:"branch"`
	Began  string `json:"began"`  // the commit at which the branch began
	GitDir string `json:"gitDir"` // has its own HEAD and index
	Common string `json:"common"` // has the objects, branches, config and hooks that all of the repository's worktrees share
}

// Maker makes and removes a node's worktrees.
type Maker struct {
	Home string   // the node's, in which none may lie
	Env  []string // git's
	// Store remembers each worktree until it is claimed. Without one, a crash may leave it behind.
	Store *store.Store

	mu sync.Mutex // so that two worktrees can't choose one name
}

// Add makes a worktree of the repository that dir is in, on a new branch that begins at dir's HEAD.
func (m *Maker) Add(ctx context.Context, dir, title string) (Tree, error) {
	t, parent, err := m.plan(ctx, git.New(dir, m.Env))
	if err != nil {
		return Tree{}, err
	}
	return m.add(ctx, t, parent, title)
}

// AddBeside is Add at the wish of an agent, for a branch that begins at the HEAD of the checkout in which it works.
func (m *Maker) AddBeside(ctx context.Context, other Tree, title string) (Tree, error) {
	t, parent, err := m.plan(ctx, m.inside(other))
	if err != nil {
		return Tree{}, err
	}
	// The node writes outside any sandbox, so it must follow no link that the agent could have laid.
	if _, writable := folder.Below(other.Dir, t.Common); writable {
		if _, inside := folder.Below(other.Dir, filepath.Dir(parent)); inside || hasLinks(t.Common, "logs", "refs", "worktrees") {
			return Tree{}, api.Errorf(api.Forbidden, "the repository of %q has links among its refs, or is not its plain .git, so git might write anywhere; "+
				"ask this node's person for a session", other.Dir)
		}
	}
	return m.add(ctx, t, parent, title)
}

// hasLinks reports whether any of these folders of dir is a symbolic link or has one.
func hasLinks(dir string, names ...string) (found bool) {
	for _, name := range names {
		_ = filepath.WalkDir(filepath.Join(dir, name), func(_ string, entry fs.DirEntry, err error) error {
			found = found || err == nil && entry.Type() == fs.ModeSymlink || errors.Is(err, fs.ErrPermission) // which could hide one
			return nil
		})
	}
	return found
}

func (m *Maker) inside(t Tree) git.Runner {
	return git.New(t.Dir, m.Env).With("GIT_DIR="+t.GitDir, "GIT_COMMON_DIR="+t.Common, "GIT_WORK_TREE="+t.Dir)
}

func (m *Maker) shared(t Tree) git.Runner {
	return git.New(t.Common, m.Env).With("GIT_DIR=" + t.Common)
}

// CanAdd reports whether dir is in a repository of which Add makes worktrees.
func (m *Maker) CanAdd(ctx context.Context, dir string) bool {
	_, _, err := m.plan(ctx, git.New(dir, m.Env))
	return err == nil
}

// plan finds a new worktree's repository, its first commit, and the folder in which it would lie.
func (m *Maker) plan(ctx context.Context, from git.Runner) (t Tree, parent string, err error) {
	if t.Common, err = from.Ask(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir"); err != nil || t.Common == "" {
		return Tree{}, "", cmp.Or(err, api.Errorf(api.Invalid, "%q is in no Git repository that git will open, so there can be no worktree of it; see `git status` there", from.Dir()))
	}
	if t.Began, err = from.Ask(ctx, "rev-parse", "--verify", "--quiet", "HEAD^{commit}"); err != nil || t.Began == "" {
		return Tree{}, "", cmp.Or(err, api.Errorf(api.Invalid, "the repository of %q has no commit for a branch to begin at; make one first", from.Dir()))
	}
	checkout := t.Common
	if filepath.Base(checkout) == ".git" {
		checkout = filepath.Dir(checkout)
	}
	if _, inside := folder.Below(m.Home, checkout); inside {
		return Tree{}, "", api.Errorf(api.Invalid, "the repository of %q is in the node's home, where no worktree may lie; move it", from.Dir())
	}
	return t, checkout + folderSuffix, nil
}

func (m *Maker) add(ctx context.Context, t Tree, parent, title string) (Tree, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.reserve(ctx, &t, parent, nameOf(title)); err != nil {
		return Tree{}, err
	}
	if err := m.checkOut(ctx, &t); err != nil {
		m.Undo(context.WithoutCancel(ctx), t)
		return Tree{}, err
	}
	return t, nil
}

// reserve finds a name that no folder and no branch has, and makes that folder.
func (m *Maker) reserve(ctx context.Context, t *Tree, parent, name string) error {
	branches, err := m.shared(*t).Line(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+branchPrefix)
	if err != nil {
		return err
	}
	taken := strings.Fields(strings.ToLower(branches))
	for nth, free := 2, name; ; nth, free = nth+1, fmt.Sprintf("%s-%d", name, nth) {
		t.Dir, t.Branch = filepath.Join(parent, free), branchPrefix+free
		if slices.Contains(taken, t.Branch) {
			continue
		}
		switch err := cmp.Or(os.MkdirAll(parent, 0o777), os.Mkdir(t.Dir, 0o777)); { //nolint:gosec // as git makes its folders
		case err == nil:
			return nil
		case !errors.Is(err, fs.ErrExist):
			return api.Errorf(api.Invalid, "the worktree's folder can't be made (%v); let this user write beside the repository", err)
		}
	}
}

func (m *Maker) checkOut(ctx context.Context, t *Tree) error {
	if err := m.noteUnclaimed(*t); err != nil {
		return err
	}
	if _, err := m.shared(*t).Line(ctx, "worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", t.Branch, t.Dir, t.Began); err != nil {
		return err
	}
	var err error
	if t.GitDir, err = git.New(t.Dir, m.Env).Line(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
		return err
	}
	if err := m.noteUnclaimed(*t); err != nil {
		return err
	}
	_, err = unfiltered(ctx, m.inside(*t), "reset", "--hard", "--quiet", "--no-recurse-submodules")
	return err
}

// unfiltered runs a command that reads or writes a worktree's files, with every filter that is configured turned off.
func unfiltered(ctx context.Context, g git.Runner, args ...string) (string, error) {
	keys, err := g.List(ctx, "config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|smudge|process|required)$`)
	if err != nil && !git.Refused(err) { // it refuses when there is none
		return "", err
	}
	for i, key := range keys {
		g = g.With(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", i))
	}
	return g.With(fmt.Sprint("GIT_CONFIG_COUNT=", len(keys))).Line(ctx, args...)
}

// nameOf makes of a title what can name both a folder and a branch.
func nameOf(title string) string {
	words := strings.FieldsFunc(usertext.Fold(title), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) })
	name := []rune(strings.Join(words, "-"))
	return cmp.Or(strings.TrimRight(string(name[:min(len(name), maxName)]), "-"), "session")
}
