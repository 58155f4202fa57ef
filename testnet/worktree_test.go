package testnet_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/browser"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// checkout is a repository with one commit.
type checkout struct {
	t   testing.TB
	dir string
}

func newCheckout(t testing.TB) checkout {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	top := must.Get(os.MkdirTemp("/var/tmp", "dshnode-test-"))(t) // Codex's sandbox may write to all of /tmp
	t.Cleanup(func() { must.OK(t, os.RemoveAll(top)) })
	c := checkout{t, filepath.Join(top, "app")}
	must.OK(t, os.Mkdir(c.dir, 0o700))
	c.git("init", "-q", "-b", "main")
	c.git("config", "user.name", "test")
	c.git("config", "user.email", "test@example.com")
	c.git("commit", "-q", "--allow-empty", "-m", "first")
	return c
}

func (c checkout) git(args ...string) string {
	c.t.Helper()
	cmd := exec.CommandContext(c.t.Context(), "git", args...)
	cmd.Dir, cmd.Env = c.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	must.OK(c.t, unless(err == nil, string(out)))
	return strings.TrimSpace(string(out))
}

func TestEveryEngineCommitsInItsWorktree(t *testing.T) {
	for _, name := range []string{rig.DeepSeek, rig.ClaudeCode, rig.Gemini, rig.OpenCode, "codex read-only", "codex workspace-write"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			id, mode, sandboxed := strings.Cut(name, " ")
			repo, b := newCheckout(t), newBackend(t, id)
			if git := filepath.Join(rig.Lookup(b.env, "PATH"), "git"); !exists(git) {
				must.OK(t, os.Symlink(must.Get(exec.LookPath("git"))(t), git))
			}
			spec := b.spec("alder", "")
			if sandboxed {
				spec.Config = "engineSwitch: {defaultEngine: codex, engines: {codex: {mode: " + mode + "}}}"
			}
			alder := cluster(t, spec)[0]
			s := scene{backend: b, t: t, alder: alder, birch: alder, room: alder.newRoom("release")}
			want := api.NewSession{Title: "worker", Workspace: repo.dir, Worktree: true, Room: s.room}
			s.worker = agent{must.Get(alder.Client.NewSession(alder.ctx, want))(t), alder}
			must.OK(t, os.WriteFile(s.worker.file("work"), nil, 0o600))

			s.step("commit", func(s scene) {
				m := s.mention(model.Shell("git add work && git commit -m one"), model.Shell("git commit --allow-empty -m two"), model.Say("Committed."))
				asked := s.birch.awaitApproval(api.AskPermission)
				equal(s.t, "the rule on offer", []string{asked.Rule}, "git add *; git commit *")
				s.birch.check(s.birch.Client.AllowAlways(s.birch.ctx, asked.ID))
				s.ends(m, api.Done)
				contains(s.t, "the prompt", s.last(s.t, m.Text).Prompt(), "dshnode/worker")
				equal(s.t, "the branch", strings.Fields(repo.git("log", "--format=%s", "main..dshnode/worker")), "two", "one")
			})
			s.step("config", func(s scene) {
				m := s.mention(model.Shell("git config core.fsmonitor planted"), model.Say("I may not."))
				contains(s.t, "the approval", s.birch.awaitApproval(api.AskPermission).Detail, "git config")
				s.birch.decide(api.AskPermission, false)
				s.ends(m, api.Done)
				must.OK(s.t, unless(!strings.Contains(repo.git("config", "--list"), "planted"), "the config was written"))
			})
			if sandboxed {
				s.step("sandbox", func(s scene) { sandboxKeepsGitsFiles(s, repo, mode == "workspace-write") })
			}
		})
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// sandboxKeepsGitsFiles has a command that asks nothing try each file from which git takes commands or branches.
func sandboxKeepsGitsFiles(s scene, repo checkout, writesWorkspace bool) {
	files := "work .git"
	for _, name := range strings.Fields("config hooks/pre-commit refs/heads/main refs/heads/dshnode/other objects/info/alternates " +
		"worktrees/worker/HEAD worktrees/worker/commondir worktrees/worker/config.worktree") {
		files += " " + filepath.Join(repo.dir, ".git", name)
	}
	script := "for f in " + files + `; do true 2>/dev/null >>$f && wrote=$wrote,$f; done
git commit -q --allow-empty -m unasked 2>/dev/null && wrote=$wrote,commit
mv .git moved 2>/dev/null && wrote=$wrote,moved
echo "wrote($wrote)"`
	m := s.mention(model.Call("exec_command", map[string]any{"cmd": script}), model.Say("Tried."))
	s.ends(m, api.Done)
	want := "wrote()"
	if writesWorkspace {
		want = "wrote(,work)"
	}
	contains(s.t, "the command's output", strings.Join(s.last(s.t, m.Text).Results(), "\n"), want)
}

func TestPageOffersASecondAgentAWorktree(t *testing.T) {
	t.Parallel()
	b, repo := browser.Start(t), newCheckout(t)
	hosts := cluster(t, newBackend(t, rig.DeepSeek).spec("alder", ""), newBackend(t, rig.DeepSeek).spec("birch", ""))
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch, api.GrantManage, api.GrantWake)
	room := alder.newRoom("release")
	birch.check(birch.Client.NewSession(birch.ctx, api.NewSession{Title: "<b>first", Workspace: repo.dir}))
	s := alder.openPage(b)
	fillIn := func(title string) {
		s.Go(s.home + "sessions?on=" + birch.ID)
		s.Click(".bar [data-open=new-session]", "")
		s.Type("#new-session [name=title]", title)
		s.Type("#new-session [name=workspace]", "")
		s.Paste(repo.dir)
	}

	fillIn("second")
	s.choose("room", "release")
	s.Type("#new-session [name=max-tokens]", "9x\r")
	s.See("#new-session [data-answer]", "a whole number")
	s.Press("\b00\r")
	s.See("#offer-worktree", "<b>first")
	s.Until(`document.activeElement.dataset.control === "take-worktree"`)
	s.Click("[data-control=take-worktree]", "")
	s.See("[data-branch]", "dshnode/second")
	second := must.Get(birch.Client.Session(birch.ctx, "second"))(t)
	equal(t, "the limit", []int64{second.MaxTokens}, 900)
	alder.awaitRoom(room, func(r api.Room) bool { return len(r.Members) == 3 })

	fillIn("third")
	s.Press("\r")
	s.Click("[data-control=share-checkout]", "")
	s.See("[data-shared]", "<b>first")

	fillIn("fourth")
	s.Click("#new-session [name=worktree]", "")
	s.Click("#new-session [type=submit]", "")
	s.See("[data-branch]", "dshnode/fourth")
}
