package worktree_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"dshnode/bridge/worktree"
	"dshnode/testnet/must"
)

func TestAWorktreeIsACheckoutOfItsOwn(t *testing.T) {
	r := newRepo(t)
	tree := r.add("worker")
	for dir, want := range map[string]string{
		filepath.Join(r.dir, "sub"): r.dir, filepath.Join(tree.Dir, "sub"): tree.Dir, filepath.Dir(tree.Dir): "", "": "", filepath.Join(r.dir, "missing"): "",
	} {
		if got := worktree.CheckoutOf(dir); got != want {
			t.Errorf("%q is in %q; want %q", dir, got, want)
		}
	}
}

func TestCheckNoticesAWorktreeThatLeadsElsewhere(t *testing.T) {
	r := newRepo(t)
	other := r.add("other")
	for name, c := range map[string]struct {
		change func(worktree.Tree)
		want   error
	}{
		"relative":  {func(w worktree.Tree) { r.write(w.Dir, ".git", "gitdir: ../../my app/.git/worktrees/relative\n") }, nil},
		"removed":   {func(w worktree.Tree) { must.OK(t, os.RemoveAll(w.Dir)) }, worktree.ErrGone},
		"pruned":    {func(w worktree.Tree) { must.OK(t, os.RemoveAll(w.GitDir)) }, worktree.ErrAstray},
		"borrowed":  {func(w worktree.Tree) { r.write(w.Dir, ".git", "gitdir: "+other.GitDir+"\n") }, worktree.ErrAstray},
		"commondir": {func(w worktree.Tree) { r.write(w.GitDir, "commondir", w.Dir+"\n") }, worktree.ErrAstray},
	} {
		tree := r.add(name)
		must.OK(t, tree.Check())
		c.change(tree)
		if err := tree.Check(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v; want %v", name, err, c.want)
		}
	}
}
