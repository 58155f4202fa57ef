package worktree_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/bridge/worktree"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestAStartUndoesOnlyWhatNoSessionCanHaveHad(t *testing.T) {
	repo := filepath.Join(t.TempDir(), "app")
	sh := func(script string) string {
		return string(must.Get(exec.Command("sh", "-c", script, repo).Output())(t))
	}
	sh(`git init -q "$0" && git -C "$0" -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first`)
	s := must.Get(store.Open(store.Options{Dir: t.TempDir()}))(t)
	defer s.Close()
	m := &worktree.Maker{Home: t.TempDir(), Store: s}

	must.Get(m.Add(t.Context(), repo, "backed-up"))(t)
	must.OK(t, m.Restored())
	claimed := must.Get(m.Add(t.Context(), repo, "claimed"))(t)
	must.OK(t, s.Update(func(tx *store.Tx) error { worktree.Claim(tx, claimed); return nil }))
	must.Get(m.Add(t.Context(), repo, "orphan"))(t)
	must.OK(t, m.UndoUnclaimed(t.Context()))

	left := sh(`ls "$0.worktrees" && git -C "$0" worktree list && git -C "$0" branch`)
	if strings.Contains(left, "orphan") || strings.Count(left, "claimed") != 4 || strings.Count(left, "backed-up") != 4 {
		t.Fatal(left)
	}
}

func TestAWorktreeThatWasCutShortLeavesItsNameFree(t *testing.T) {
	repo, m := filepath.Join(t.TempDir(), "app"), &worktree.Maker{Home: t.TempDir()}
	sh := func(script string) string {
		return string(must.Get(exec.Command("sh", "-c", script, repo).Output())(t))
	}
	sh(`git init -q "$0" && git -C "$0" -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first`)
	for _, stage := range []string{"true", "printf '%040d\\n' 0 >HEAD", "rm HEAD", "true"} {
		tree := must.Get(m.Add(t.Context(), repo, "w"))(t)
		sh(`cd "$0/.git/worktrees/w" && echo initializing >locked && ` + stage)
		tree.GitDir = "" // as before git has answered
		m.Undo(t.Context(), tree)
	}

	sh(`git -C "$0" worktree add -q --detach "$0.worktrees/theirs" && rm -r "$0.worktrees/theirs"`)
	if _, err := m.Add(t.Context(), repo, "theirs"); err == nil || sh(`ls "$0/.git/worktrees"`) != "theirs\n" {
		t.Fatalf("the person's own record did not stay: %v", err)
	}
}
