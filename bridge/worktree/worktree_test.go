package worktree_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

type repo struct {
	*worktree.Maker
	t   *testing.T
	dir string
}

func newRepo(t *testing.T) repo {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	top := must.Get(filepath.EvalSymlinks(t.TempDir()))(t)
	env := []string{"HOME=" + top, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	r := repo{&worktree.Maker{Home: t.TempDir(), Env: env}, t, filepath.Join(top, "my app")}
	r.write(top, ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
	r.write(r.dir, "sub/a.txt", "one\n")
	r.write(r.dir, ".gitignore", "built\n")
	r.git(r.dir, "init", "-q", "-b", "main")
	r.commit(r.dir)
	return r
}

func (r repo) write(dir, name, text string) {
	path := filepath.Join(dir, name)
	must.OK(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.OK(r.t, os.WriteFile(path, []byte(text), 0o700))
}

func (r repo) git(dir string, args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", args...)
	cmd.Dir, cmd.Env = dir, r.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r repo) commit(dir string) string {
	r.git(dir, "add", "-A")
	r.git(dir, "commit", "-q", "--allow-empty", "-m", "work")
	return r.git(dir, "rev-parse", "HEAD")
}

func (r repo) add(title string) worktree.Tree {
	return must.Get(r.Add(r.t.Context(), r.dir, title))(r.t)
}

func TestAnyTitleGivesABranchOfItsOwn(t *testing.T) {
	r := newRepo(t)
	r.git(r.dir, "branch", "dshnode/Taken")
	for _, c := range [][2]string{
		{"Fix the Bug", "fix-the-bug"}, {"fix the bug", "fix-the-bug-2"}, {"../../x.lock", "x-lock"}, {"--force", "force"},
		{"审阅 者", "审阅-者"}, {"!?", "session"}, {"taken", "taken-2"}, {strings.Repeat("𠀀", 64), strings.Repeat("𠀀", 40)},
	} {
		tree := r.add(c[0])
		if tree.Branch != "dshnode/"+c[1] || tree.Dir != r.dir+".worktrees/"+c[1] || r.git(tree.Dir, "branch", "--show-current") != tree.Branch {
			t.Errorf("%q gave %+v", c[0], tree)
		}
		if status := r.git(tree.Dir, "status", "--porcelain"); status != "" {
			t.Errorf("%q began with %s", c[0], status)
		}
	}
}

func TestWorktreesThatAreMadeAtOnceAreApart(t *testing.T) {
	r := newRepo(t)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if _, err := r.Add(t.Context(), filepath.Join(r.dir, "sub"), "twin"); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got := strings.Count(r.git(r.dir, "worktree", "list"), "[dshnode/twin"); got != 8 {
		t.Errorf("%d worktrees", got)
	}
}

func TestNothingThatARepositoryConfiguresRuns(t *testing.T) {
	r := newRepo(t)
	ran := filepath.Join(t.TempDir(), "ran")
	r.write(r.dir, ".gitattributes", "*.txt filter=odd=name\n")
	r.commit(r.dir)
	for _, hook := range []string{"post-checkout", "reference-transaction", "post-index-change"} {
		r.write(r.dir, ".git/hooks/"+hook, "#!/bin/sh\necho "+hook+" >>"+ran+"\n")
	}
	for _, key := range []string{"filter.odd=name.smudge", "filter.odd=name.clean", "core.fsmonitor"} {
		r.git(r.dir, "config", key, "echo "+key+" >>"+ran+"; cat")
	}
	r.git(r.dir, "config", "filter.odd=name.required", "true")
	tree := r.add("a")
	r.write(tree.Dir, "sub/a.txt", "one\n") // so that status must read it
	must.OK(t, r.Remove(t.Context(), tree))
	if said, err := os.ReadFile(ran); err == nil {
		t.Errorf("these ran: %s", said)
	}
}

func TestARewrittenDotGitLeadsNowhere(t *testing.T) {
	r, other := newRepo(t), newRepo(t)
	lead := r.add("lead")
	head := r.commit(lead.Dir)
	r.write(lead.Dir, ".git", "gitdir: "+other.dir+"/.git\n")
	worker := must.Get(r.AddBeside(t.Context(), lead, "worker"))(t)
	if worker.Common != lead.Common || worker.Began != head {
		t.Errorf("the worker has %+v", worker)
	}
	must.OK(t, r.Remove(t.Context(), lead))
	other.git(other.dir, "fsck")
}

func TestRemovingLosesNoWork(t *testing.T) {
	r := newRepo(t)
	tree := r.add("a")
	refused := func(why string) {
		t.Helper()
		if err := r.Remove(t.Context(), tree); api.CodeOf(err) != api.Conflict || !strings.Contains(err.Error(), why) {
			t.Fatalf("want a refusal for %s, got %v", why, err)
		}
	}
	r.git(r.dir, "config", "status.showUntrackedFiles", "no")
	r.write(tree.Dir, "new.txt", "new\n")
	refused("new.txt")
	kept := r.commit(tree.Dir)
	r.write(tree.Dir, "sub/a.txt", "two\n")
	refused("sub/a.txt")
	r.git(tree.Dir, "checkout", "-q", "--detach")
	refused(r.git(tree.Dir, "rev-parse", "--short=12", r.commit(tree.Dir)))
	r.git(tree.Dir, "branch", "saved")
	r.write(tree.Dir, "built", "ignored\n")
	must.OK(t, r.Remove(t.Context(), tree))
	must.OK(t, r.Remove(t.Context(), tree))
	if _, err := os.Stat(filepath.Dir(tree.Dir)); err == nil || r.git(r.dir, "rev-parse", tree.Branch) != kept || strings.Contains(r.git(r.dir, "worktree", "list"), "\n") {
		t.Error("the folder or its record stayed, or the branch did not")
	}
}

func TestWhatCanHaveNoWorktreeSaysWhy(t *testing.T) {
	r := newRepo(t)
	empty := t.TempDir()
	r.git(empty, "init", "-q")
	r.Home = filepath.Dir(r.dir)
	for dir, want := range map[string]string{t.TempDir(): "no Git repository", empty: "no commit", r.dir: "node's home"} {
		if _, err := r.Add(t.Context(), dir, "a"); api.CodeOf(err) != api.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAWorktreeThatThePersonMovedIsLeftAlone(t *testing.T) {
	r := newRepo(t)
	tree, moved := r.add("a"), filepath.Join(t.TempDir(), "moved")
	r.git(r.dir, "worktree", "move", tree.Dir, moved)
	must.OK(t, r.Remove(t.Context(), tree))
	if branch := r.git(moved, "branch", "--show-current"); branch != tree.Branch {
		t.Errorf("it is on %q", branch)
	}
}

func TestANestedRepositoryIsWorkThatNoCommitHolds(t *testing.T) {
	r := newRepo(t)
	tree := r.add("coder")
	nested := filepath.Join(tree.Dir, "library")
	r.write(nested, "only.txt", "the one copy\n")
	r.git(nested, "init", "-q")
	r.commit(nested)
	r.commit(tree.Dir)
	if err := r.Remove(t.Context(), tree); api.CodeOf(err) != api.Conflict || !strings.Contains(err.Error(), "library") {
		t.Fatalf("removing gives %v", err)
	}
	must.OK(t, os.Rename(nested, filepath.Join(t.TempDir(), "library")))
	must.OK(t, os.Mkdir(nested, 0o700)) // as a submodule that was never fetched is
	must.OK(t, r.Remove(t.Context(), tree))
}

func TestAnAgentsLinksLeadNoWritesOutOfItsCheckout(t *testing.T) {
	for gitDir, link := range map[string]string{".git": ".git/logs/refs/heads/dshnode", "inner/.git": "inner.worktrees"} {
		r, outside := newRepo(t), t.TempDir()
		own := worktree.Tree{Dir: r.dir, GitDir: filepath.Join(r.dir, gitDir), Common: filepath.Join(r.dir, gitDir)}
		if gitDir != ".git" {
			must.OK(t, os.Mkdir(filepath.Dir(own.GitDir), 0o700))
			must.OK(t, os.Rename(filepath.Join(r.dir, ".git"), own.GitDir))
		}
		must.OK(t, os.Symlink(outside, filepath.Join(r.dir, link)))
		_, err := r.AddBeside(t.Context(), own, "w")
		if written := must.Get(os.ReadDir(outside))(t); api.CodeOf(err) != api.Forbidden || len(written) > 0 {
			t.Errorf("with the link %s it gives %v, and writes %v", link, err, written)
		}
	}
}
