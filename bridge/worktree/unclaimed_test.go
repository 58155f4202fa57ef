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
