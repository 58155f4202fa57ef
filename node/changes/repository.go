package changes

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"dshnode/node/api"
	"dshnode/node/folder"
	"dshnode/node/git"
)

// repository is the user's own, and the part of it that a patch may cover.
type repository struct {
	git    git.Runner
	top    string
	gitDir string // this worktree's
	common string // what the worktrees share

	scope    string         // the covered folder, from the top
	files    *folder.Folder // the same, open
	pathspec []string       // the same, less the home
}

func locate(ctx context.Context, o Options) (*repository, error) {
	dir, err := filepath.Abs(o.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, api.Errorf(api.Invalid, "the folder %q can't be read, so it has no changes to send", o.Dir)
	}
	r := &repository{git: git.New(dir, o.Env), scope: "."}
	for flag, path := range map[string]*string{"--show-toplevel": &r.top, "--absolute-git-dir": &r.gitDir, "--git-common-dir": &r.common} {
		if *path, err = r.git.Line(ctx, "rev-parse", flag); err != nil {
			return nil, err
		}
	}
	r.common = from(dir, r.common)
	if o.Within != "" {
		if err := r.confine(ctx, dir, o); err != nil {
			return nil, err
		}
	}
	r.pathspec = []string{"--", ":(literal)" + r.scope}
	covered := filepath.Join(r.top, r.scope)
	if home, inside := folder.Below(covered, o.Home); inside && o.Home != "" {
		magic := ":(exclude,literal)"
		if _, folds := folder.Below(o.Home, filepath.Join(covered, strings.ToUpper(home))); folds {
			magic = ":(exclude,literal,icase)"
		}
		r.pathspec = append(r.pathspec, magic+filepath.Join(r.scope, home))
	}
	r.files, err = folder.Open(covered, o.Home)
	return r, err
}

// Checkout is where git keeps a folder's repository.
type Checkout struct{ Top, GitDir, Common string }

// Locate finds the repository of o.Dir. With o.Within, one that an agent there could have pointed it to is api.Forbidden.
func Locate(ctx context.Context, o Options) (Checkout, error) {
	r, err := locate(ctx, o)
	if err != nil {
		return Checkout{}, err
	}
	r.files.Close()
	return Checkout{r.top, r.gitDir, r.common}, nil
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// confine narrows the scope to o.Within. Whoever works there can write a .git that names another repository, whose files the
// patch would then show as deleted. So a repository counts only if it lies in the usual place, or itself names this worktree.
func (r *repository) confine(ctx context.Context, dir string, o Options) error {
	if rel, inside := folder.Below(r.top, o.Within); inside {
		r.scope = rel
	}
	_, own := folder.Below(filepath.Join(r.top, r.scope), dir)
	own = own && under(o.Within, filepath.Join(r.top, r.scope)) && !under(o.Home, r.common) && !under(o.Home, r.gitDir)
	switch dotGit, _ := os.Lstat(filepath.Join(r.top, ".git")); {
	case !own:
	case under(o.Within, r.gitDir):
		own = under(o.Within, r.top) && under(o.Within, r.common) && selfContained(filepath.Join(r.common, "objects"))
	case dotGit != nil && dotGit.IsDir():
		own = same(r.gitDir, filepath.Join(r.top, ".git"))
	case !same(r.gitDir, r.common): // a linked worktree
		back, _ := os.ReadFile(filepath.Join(r.gitDir, "gitdir"))
		own = len(back) > 0 && same(r.top, filepath.Dir(from(r.gitDir, strings.TrimSuffix(string(back), "\n"))))
	default: // a submodule
		back, err := r.git.Ask(ctx, "config", "--local", "core.worktree")
		if err != nil {
			return err
		}
		own = back != "" && same(r.top, from(r.gitDir, back))
	}
	if !own {
		return api.Errorf(api.Forbidden, "the workspace's .git leads to files or objects outside the workspace, so an agent can't send its changes; "+
			"write a patch with `git diff`, and attach that")
	}
	return nil
}

func under(dir, path string) bool {
	_, inside := folder.Below(dir, path)
	return inside
}

func same(a, b string) bool {
	rel, _ := folder.Below(a, b)
	return rel == "."
}

// selfContained reports whether a folder of objects borrows none from elsewhere.
func selfContained(objects string) bool {
	if info, err := os.Lstat(filepath.Join(objects, "info", "alternates")); err == nil && info.Size() > 0 {
		return false
	}
	return filepath.WalkDir(objects, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !d.Type().IsRegular() {
			return fs.ErrInvalid
		}
		return err
	}) == nil
}

// base chooses the commit that a patch starts from: the newest one that its reader is likely to have.
func (r *repository) base(ctx context.Context, began string) (commit, warning string, err error) {
	head, err := r.git.Ask(ctx, "rev-parse", "--verify", "--quiet", "HEAD^{commit}")
	if err != nil || head == "" {
		return "", "the repository has no commit, so the patch adds every file", err
	}
	if commit, err = r.git.Ask(ctx, "merge-base", head, "@{upstream}"); err == nil && commit == "" && began != "" {
		commit, err = r.git.Ask(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", began+"^{commit}")
	}
	if err == nil && commit == "" {
		commit, err = r.newestPushed(ctx, head)
	}
	if commit == "" {
		warning = "no remote has any commit of this branch, so the patch starts at HEAD and holds only uncommitted work"
	}
	return cmp.Or(commit, head), warning, err
}

// newestPushed returns the newest ancestor of head that is on a remote, or "".
func (r *repository) newestPushed(ctx context.Context, head string) (string, error) {
	unpushed, err := r.git.Line(ctx, "rev-list", "--boundary", head, "--not", "--remotes", "--")
	if err != nil || unpushed == "" {
		return head, err
	}
	var pushed strings.Builder
	for line := range strings.SplitSeq(unpushed, "\n") {
		if commit, boundary := strings.CutPrefix(line, "-"); boundary {
			pushed.WriteString(commit + "\n")
		}
	}
	if pushed.Len() == 0 {
		return "", nil
	}
	newest, err := r.git.Output(ctx, pushed.String(), "rev-list", "--max-count=1", "--date-order", "--stdin")
	return strings.TrimSpace(newest), err
}
