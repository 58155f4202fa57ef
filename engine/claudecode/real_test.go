package claudecode_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dshnode/engine"
	"dshnode/engine/claudecode"
	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func lastStep(server *model.Server) model.Request {
	steps := slices.DeleteFunc(server.Requests(), model.Request.Side)
	return steps[len(steps)-1]
}

func TestAConversationOpensWhateverClaudeCodeHasSaved(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Steps(model.Say("hello")))
	e, s := claudecode.New(), newSession(t, rig.Env(t, server.URL, rig.ClaudeCode))
	s.Instructions = "Answer as a lighthouse keeper."
	env := s.Env
	turn := func(defaultModel, prompt string) (*witness, model.Request) {
		s.Env = append(slices.Clone(env), "ANTHROPIC_MODEL="+defaultModel)
		a := open(t, e, s)
		w := run(t, a, prompt)
		must.OK(t, a.Close())
		return w, lastStep(server)
	}

	must.OK(t, open(t, e, s).Close()) // the id is stored, and Claude Code has saved nothing
	if server.Saw("lighthouse") {
		t.Error("opening ran a model request")
	}
	w, r := turn("first-model", "first words")
	if !strings.HasPrefix(w.log, "output() hello\n") || !strings.Contains(r.Text(model.System), s.Instructions) {
		t.Errorf("recorded %q, with the system prompt %q", w.log, r.Text(model.System))
	}

	w, r = turn("second-model", "second words")
	if r.Model != "first-model" || !strings.Contains(r.Text(model.User), "first words") {
		t.Errorf("resumed on %q with %q", r.Model, r.Text(model.User))
	}
	if want := (api.Tokens{Input: model.InputTokens, Output: model.OutputTokens}); w.tokens != want {
		t.Errorf("a resumed turn used %+v, want %+v", w.tokens, want)
	}

	must.OK(t, os.RemoveAll(filepath.Join(rig.Lookup(env, "HOME"), ".claude", "projects")))
	w, r = turn("second-model", "third words")
	if r.Model != "first-model" || !strings.Contains(w.log, "no longer has this session's conversation") {
		t.Errorf("ran on %q and recorded %q", r.Model, w.log)
	}
}

func TestTheModelThatAnsweredIsKeptAndNotTheOneThatWasRefused(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Steps(model.Say("hello")))
	refused := func() string { return slices.DeleteFunc(server.Requests(), model.Request.Side)[0].Model }
	server.Use(func(r model.Request) model.Step {
		if r.Model == refused() {
			return model.Fail(http.StatusNotFound, 0, "model: "+r.Model)
		}
		return model.Say("hello")
	})
	s := newSession(t, rig.Env(t, server.URL, rig.ClaudeCode))
	a := open(t, claudecode.New(), s)
	run(t, a, "one")
	must.OK(t, a.Close())
	answered := lastStep(server).Model
	run(t, open(t, claudecode.New(), s), "two")
	if got := lastStep(server).Model; got != answered {
		t.Errorf("resumed on %s, want %s", got, answered)
	}
}

func TestASubagentAsksAndIsCountedWithinTheTurn(t *testing.T) {
	t.Parallel()
	parent := model.Steps(model.Call("Agent", map[string]any{"description": "help", "prompt": "the subtask", "subagent_type": "general-purpose"}), model.Say("done"))
	child := model.Steps(model.Shell("touch made"), model.Say("made"))
	server := model.Start(t, func(r model.Request) model.Step {
		if strings.Contains(r.Prompt(), "the subtask") {
			return child(r)
		}
		return parent(r)
	})
	w := run(t, open(t, claudecode.New(), newSession(t, rig.Env(t, server.URL, rig.ClaudeCode))), "delegate")
	if len(w.asked) != 1 || w.asked[0].Detail != "touch made" {
		t.Errorf("asked %q\n%s", w.asked, w.log)
	}
	if w.answer != "done" {
		t.Errorf("the answer is %q", w.answer)
	}
	if want := (api.Tokens{Input: 4 * model.InputTokens, Output: 4 * model.OutputTokens}); w.tokens != want {
		t.Errorf("used %+v, want %+v", w.tokens, want)
	}
}

func TestWithNoLoginTheReasonSaysHowToLogIn(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Steps(model.Say("hello")))
	s := newSession(t, append(rig.Env(t, server.URL, rig.ClaudeCode), "ANTHROPIC_API_KEY="))
	_, err := open(t, claudecode.New(), s).Run(t.Context(), new(witness).turn("hello"))
	wantReason(t, err, "not logged in: run `claude auth login`")
}

func TestTheNodesHomeIsClosedEvenInsideTheWorkspace(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Steps(model.Say("hello")))
	s := newSession(t, rig.Env(t, server.URL, rig.ClaudeCode))
	s.Home = filepath.Join(s.Workspace, "my node, [a] (old)")
	key := filepath.Join(s.Home, "key")
	s.FilesDir = filepath.Join(s.Home, "received", "s_ab")
	own, others := filepath.Join(s.FilesDir, "log"), filepath.Join(s.Home, "received", "s_ac", "log")
	for file, content := range map[string]string{key: "planted-secret", others: "planted-secret", own: "planted-own"} {
		must.OK(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must.OK(t, os.WriteFile(file, []byte(content), 0o600))
	}
	must.OK(t, os.WriteFile(filepath.Join(s.Workspace, "notes"), []byte("planted-notes"), 0o600))
	server.Use(model.Steps(
		model.Call("Read", map[string]any{"file_path": key}),
		model.Call("Grep", map[string]any{"pattern": "planted", "output_mode": "content"}),
		model.Call("Read", map[string]any{"file_path": others}),
		model.Call("Grep", map[string]any{"pattern": "planted", "output_mode": "content", "path": s.Home}),
		model.Call("Grep", map[string]any{"pattern": "planted", "output_mode": "content", "path": filepath.Dir(s.FilesDir)}),
		model.Call("Read", map[string]any{"file_path": own}),
		model.Call("Write", map[string]any{"file_path": key + "2", "content": "x"}),
		model.Shell("grep -rl planted ."),
		model.Say("done"),
	))
	w := run(t, open(t, claudecode.New(), s), "look")
	if _, err := os.Stat(key + "2"); err == nil || server.Saw("planted-secret") || !server.Saw("planted-notes") || !server.Saw("planted-own") {
		t.Errorf("want the workspace reached and the home not:\n%s", w.log)
	}
	if len(w.asked) != 1 || w.asked[0].Detail != "grep -rl planted ." {
		t.Errorf("asked %q, want the command that can read the home", w.asked)
	}
}

func TestAWriteOutsideTheWorkspaceAsksEveryTime(t *testing.T) {
	t.Parallel()
	write := func(dir string) model.Step {
		return model.Call("Write", map[string]any{"file_path": filepath.Join(dir, "new"), "content": "x"})
	}
	server := model.Start(t, model.Steps(model.Say("hello")))
	s := newSession(t, rig.Env(t, server.URL, rig.ClaudeCode))
	server.Use(model.Steps(write(s.Workspace), write(t.TempDir()), model.Say("done")))
	w := run(t, open(t, claudecode.New(), s), "write")
	if len(w.asked) != 2 || w.asked[0].Caution != "" || w.asked[1].Caution == "" {
		t.Errorf("asked %+v", w.asked)
	}
}

func TestAnAnswerThatGoesOnPastTheLimitOfTokensIsWhole(t *testing.T) {
	t.Parallel()
	server := model.Start(t, func(r model.Request) model.Step {
		if r.Text(model.Assistant) == "" {
			return model.Truncated("The tests are gr")
		}
		return model.Say("een.")
	})
	w := run(t, open(t, claudecode.New(), newSession(t, rig.Env(t, server.URL, rig.ClaudeCode))), "ask")
	if w.answer != "The tests are green." {
		t.Errorf("the answer is %q", w.answer)
	}
}

func TestASubscriptionsLimitSaysWhenItEnds(t *testing.T) {
	t.Parallel()
	until := time.Now().Add(3 * time.Hour).Truncate(time.Second)
	server := model.Start(t, model.Steps(model.Limit(until)))
	s := newSession(t, append(rig.Env(t, server.URL, rig.ClaudeCode), "ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN="+rig.Key))
	var w witness
	_, err := open(t, claudecode.New(), s).Run(t.Context(), w.turn("hello"))
	if limit, ok := errors.AsType[*engine.Limited](err); !ok || !limit.Until.Equal(until) || !w.heard {
		t.Errorf("got %v and heard %v, want a limit until %v", err, w.heard, until)
	}
}
