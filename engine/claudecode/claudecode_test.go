package claudecode_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v4"

	"dshnode/engine"
	"dshnode/engine/claudecode"
	"dshnode/node/api"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestMain(m *testing.M) {
	rig.Isolate()
	m.Run()
}

func configure(settings string) (engine.Engine, error) {
	return claudecode.New().(engine.Configurable).Configure(func(into any) error {
		return yaml.Unmarshal([]byte(settings), into)
	})
}

func newSession(t *testing.T, env []string) engine.Session {
	return engine.Session{ID: "s", Workspace: t.TempDir(), StateDir: filepath.Join(t.TempDir(), "state"), Env: env}
}

func open(t *testing.T, e engine.Engine, s engine.Session) engine.Agent {
	t.Helper()
	a, err := e.Open(t.Context(), s)
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, a.Close()) })
	return a
}

// witness is the node's side of a turn. It allows everything.
type witness struct {
	mu     sync.Mutex
	log    string
	asked  []engine.Permission
	tokens api.Tokens
	heard  bool
	answer string
}

func (w *witness) turn(prompt string) engine.Turn {
	locked := func(f func()) {
		w.mu.Lock()
		defer w.mu.Unlock()
		f()
	}
	return engine.Turn{
		Prompt: prompt,
		Heard:  func() { locked(func() { w.heard = true }) },
		Ask: func(_ context.Context, p engine.Permission) bool {
			locked(func() { w.asked = append(w.asked, p) })
			return true
		},
		Spent: func(n api.Tokens) { locked(func() { w.tokens.Input += n.Input; w.tokens.Output += n.Output }) },
		Record: func(kind api.EntryKind, name, text string) {
			if kind != "" {
				locked(func() { w.log += string(kind) + "(" + name + ") " + text + "\n" })
			}
		},
	}
}

func run(t *testing.T, a engine.Agent, prompt string) *witness {
	t.Helper()
	w := &witness{}
	result, err := a.Run(t.Context(), w.turn(prompt))
	if err != nil {
		t.Fatalf("%v\n%s", err, w.log)
	}
	w.answer = result.Answer
	return w
}

func wantReason(t *testing.T, err error, want string) {
	t.Helper()
	var f *engine.Failure
	if !errors.As(err, &f) || !strings.Contains(f.Reason, want) || strings.Contains(f.Reason, "SECRET") {
		t.Errorf("got %v, want a reason with %q and no output", err, want)
	}
}

// standIn is a program that misbehaves as the real one can't be made to. It runs script once it has
// read a prompt.
func standIn(t *testing.T, version, script string) (engine.Engine, engine.Session) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "claude.sh")
	must.OK(t, os.WriteFile(path, []byte(`[ "$1" = --version ] && { echo '`+version+`'; exit; }
read -r greeting
echo '{"type":"control_response","response":{"subtype":"success"}}'
read -r prompt
`+script), 0o600))
	e, err := configure("command: [/bin/sh, " + path + "]")
	must.OK(t, err)
	return e, newSession(t, []string{"PATH=/usr/bin:/bin"})
}

const (
	current  = "2.1.358 (Claude Code)"
	succeeds = `echo '{"type":"result","subtype":"success"}'; cat >/dev/null`
)

func TestBadSettingsAreRefused(t *testing.T) {
	for settings, want := range map[string]string{"command: []": "command is empty", "permissionMode: yolo": `"yolo": use one of default`} {
		if _, err := configure(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestAMissingProgramSaysHowToInstallIt(t *testing.T) {
	env := []string{"PATH=" + t.TempDir()}
	_, err := claudecode.New().Open(t.Context(), newSession(t, env))
	wantReason(t, err, "Claude Code was not found: install it with `npm install")
	if d := claudecode.New().(engine.Described).Describe(env); d.Program != "" || !strings.Contains(d.Missing, "npm install") {
		t.Errorf("described as %+v", d)
	}
}

func TestOnlyVersionsThatLeavePromptsAloneRun(t *testing.T) {
	for version, want := range map[string]string{
		"2.1.247 (Claude Code)": "too old", "2.0.999 (Claude Code)": "too old", "2.1.99 (Claude Code)": "too old",
		"9.9.9 SECRET": "did not report", "": "did not report",
		"2.1.248 (Claude Code)": "", "2.10.0-beta.1 (Claude Code)": "", "a warning\n10.0.0 (Claude Code)": "",
	} {
		e, s := standIn(t, version, succeeds)
		if want == "" {
			open(t, e, s)
			continue
		}
		_, err := e.Open(t.Context(), s)
		wantReason(t, err, want)
	}
}

func TestBrokenOutputFailsTheTurn(t *testing.T) {
	for script, want := range map[string]string{
		`echo SECRET; cat`:                  "not stream-json",
		`echo '["SECRET"]'; cat`:            "not stream-json",
		`printf '{"type":"result","SECRET'`: "not stream-json",
		`cat /dev/zero`:                     "longer than the limit",
		`echo SECRET >&2; exit 7`:           "exit status 7",
		`echo '{"type":"result","subtype":"error_during_execution","errors":["SECRET"]}'; cat`: "could not finish",
	} {
		e, s := standIn(t, current, script)
		_, err := open(t, e, s).Run(t.Context(), new(witness).turn("hello"))
		wantReason(t, err, want)
	}
}

func TestOnlyThePromptsOwnResultEndsTheTurn(t *testing.T) {
	e, s := standIn(t, current, `
echo '{"message":7,"error":{},"type":"from_the_future"}'; echo
echo '{"type":"result","subtype":"success","origin":{"kind":"task-notification"}}'
echo '{"type":"assistant","message":{"content":[{"type":"text","text":"the answer"}]}}'
`+succeeds)
	if w := run(t, open(t, e, s), "hello"); w.log != "output() the answer\n" {
		t.Errorf("recorded %q", w.log)
	}
}

func TestAProgramThatDiedWhileIdleIsStartedAgain(t *testing.T) {
	e, s := standIn(t, current, `echo '{"type":"result","subtype":"success"}'`)
	a := open(t, e, s)
	run(t, a, "one")
	claudecode.AwaitExit(a)
	run(t, a, "two")
}

func TestAWithdrawnPromptStopsAsking(t *testing.T) {
	e, s := standIn(t, current, `
echo '{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Bash","input":{}}}'
echo '{"type":"control_cancel_request","request_id":"r"}'
until [ -e withdrawn ]; do sleep 0.02; done
`+succeeds)
	turn := new(witness).turn("hello")
	turn.Ask = func(ctx context.Context, _ engine.Permission) bool {
		<-ctx.Done()
		return os.WriteFile(filepath.Join(s.Workspace, "withdrawn"), nil, 0o600) != nil
	}
	_, err := open(t, e, s).Run(t.Context(), turn)
	must.OK(t, err)
}

func TestCancelEndsAProgramThatIgnoresIt(t *testing.T) {
	t.Parallel()
	e, s := standIn(t, current, `echo '{"type":"system"}'; trap '' TERM; sleep 600`)
	ctx, cancel := context.WithCancel(t.Context())
	turn := new(witness).turn("hello")
	turn.Record = func(api.EntryKind, string, string) { cancel() }
	if _, err := open(t, e, s).Run(ctx, turn); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
