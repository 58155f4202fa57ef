package testnet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// terminal is a connected program under a tmux of its own, which plays its user.
type terminal struct {
	t       *testing.T
	program string
	host    host
	env     []string
	dir     string // its workspace
	tmuxCmd []string
	id      string // of its session, once it has joined a room
	trusts  bool   // its user has let Codex run the hooks

	model   *model.Server
	cues    *atomic.Int32
	scripts *sync.Map // cue → func(results int) model.Step
}

// screens says how each program is started, and what it shows when it is ready for a prompt.
func screens() map[string]struct{ command, ready string } {
	return map[string]struct{ command, ready string }{
		rig.ClaudeCode: {"claude", "❯"},
		rig.Codex:      {"codex", "Ask Codex"},
		rig.Gemini:     {"gemini", "Type your message"},
		rig.OpenCode:   {"opencode", "ctrl+p"},
	}
}

func newTerminal(t *testing.T, h host, program string) *terminal {
	t.Helper()
	tmux, err := exec.LookPath("tmux")
	if err != nil {
		t.Skip("needs tmux")
	}
	term := &terminal{t: t, program: program, host: h, dir: t.TempDir(), cues: new(atomic.Int32), scripts: new(sync.Map)}
	term.model = model.Start(t, term.answer)
	term.env = append(rig.Env(t, term.model.URL, program), "GEMINI_CLI_TRUST_WORKSPACE=true")
	short, err := os.MkdirTemp("", "tmux") // a socket's path is limited
	must.OK(t, err)
	term.tmuxCmd = []string{tmux, "-u", "-f", os.DevNull, "-S", filepath.Join(short, "socket")}
	t.Cleanup(func() {
		if t.Failed() {
			screen, _ := term.tryTmux("capture-pane", "-p")
			t.Logf("%s's screen:\n%s", program, screen)
		}
		// Codex leaves a daemon. Everything that has this scratch HOME was started here.
		eventually(t, func() error {
			left := processesWith("environ", "HOME="+term.file("")+"\x00")
			for _, pid := range left {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
			}
			return unless(len(left) == 0, left)
		})
		must.OK(t, os.RemoveAll(short))
	})
	term.tmux("new-session", "-d", "-x160", "-y60", "cat", ";", "set", "remain-on-exit", "on")
	term.skipFirstRun()
	connect(t, term.env, h, program)
	return term
}

func connect(t testing.TB, env []string, h host, program string) {
	t.Helper()
	cmd := exec.Command(rig.Dshnode(t), "connect", program, "--home", h.Home)
	cmd.Env = env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("connect %s: %v: %s", program, err, out)
	}
}

// processesWith returns the live processes that have text in one of their files in /proc.
func processesWith(file, text string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/" + file)
	for _, path := range paths {
		if raw, _ := os.ReadFile(path); strings.Contains(string(raw), text) {
			pid, _ := strconv.Atoi(strings.Split(path, "/")[2])
			pids = append(pids, pid)
		}
	}
	return pids
}

func (term *terminal) file(name string) string {
	return filepath.Join(rig.Lookup(term.env, "HOME"), name)
}

// skipFirstRun answers the programs' opening questions, and has them ask before they act.
func (term *terminal) skipFirstRun() {
	write := func(name, text string) {
		must.OK(term.t, os.MkdirAll(filepath.Dir(term.file(name)), 0o700))
		must.OK(term.t, os.WriteFile(term.file(name), []byte(text), 0o600))
	}
	old := func(name string) string {
		raw, err := os.ReadFile(term.file(name))
		must.OK(term.t, err)
		return string(raw)
	}
	switch term.program {
	case rig.ClaudeCode:
		write(".claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "hasResetAutoModeOptInForDefaultOffer": true,
			"customApiKeyResponses": {"approved": [%q]}, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, rig.Key[len(rig.Key)-20:], term.dir))
		write(".claude/settings.json", `{"permissions": {"defaultMode": "default"}}`)
	case rig.Codex:
		const name = ".codex/config.toml"
		write(name, "disable_paste_burst = true\nthread_unload_delay_secs = 1\nfeatures.daemon_updates = false\n"+
			old(name)+fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", term.dir))
	case rig.OpenCode:
		const name = ".config/opencode/opencode.json"
		write(name, strings.Replace(old(name), "{", `{"permission": {"*": "ask"},`, 1))
	}
}

func (term *terminal) tryTmux(args ...string) (string, error) {
	cmd := exec.Command(term.tmuxCmd[0], slices.Concat(term.tmuxCmd[1:], args)...)
	cmd.Env = term.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (term *terminal) tmux(args ...string) string {
	term.t.Helper()
	out, err := term.tryTmux(args...)
	if err != nil {
		term.t.Fatalf("tmux %v: %v: %s", args, err, out)
	}
	return out
}

// start starts the program, and returns once it shows its prompt.
func (term *terminal) start(args ...string) {
	term.t.Helper()
	s := screens()[term.program]
	term.tmux(slices.Concat([]string{"respawn-pane", "-k", "-c", term.dir, "env", s.command}, args)...)
	if term.program == rig.Codex && !term.trusts {
		term.shows("2 hooks are new")
		// The dialog is drawn before it takes keys, and Enter on its first choice would not trust them.
		eventually(term.t, func() error {
			screen := term.tmux("capture-pane", "-p")
			if strings.Contains(screen, "› 1.") {
				term.press("2")
			}
			return unless(strings.Contains(screen, "› 2."), screen)
		})
		term.enters(func(screen string) bool { return strings.Contains(screen, s.ready) })
		term.trusts = true
	}
	term.shows(s.ready)
}

// open is start, and returns once the program offers the tools to its model.
func (term *terminal) open(args ...string) *terminal {
	term.t.Helper()
	term.start(args...)
	eventually(term.t, func() error {
		cue := term.cue()
		term.submit(cue)
		tools := term.finishes(cue).Tools()
		return unless(slices.ContainsFunc(tools, func(name string) bool { return strings.HasSuffix(name, "chat_read") }), tools)
	})
	return term
}

// run runs one of the program's commands outside the terminal, and returns what it prints.
func (term *terminal) run(args ...string) string {
	term.t.Helper()
	ctx, cancel := context.WithTimeout(term.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(rig.Lookup(term.env, "PATH"), screens()[term.program].command), args...)
	cmd.Env, cmd.Dir = term.env, term.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		term.t.Fatalf("%v: %v: %s", args, err, out)
	}
	return string(out)
}

// kill ends the program with no chance to tidy up.
func (term *terminal) kill() {
	term.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(term.tmux("display", "-p", "#{pane_pid}")))
	must.OK(term.t, err)
	must.OK(term.t, syscall.Kill(pid, syscall.SIGKILL))
}

func (term *terminal) shows(text string) {
	term.t.Helper()
	eventually(term.t, func() error {
		return unless(strings.Contains(term.tmux("capture-pane", "-p"), text), "the screen lacks "+text)
	})
}

func (term *terminal) types(text string) {
	term.t.Helper()
	term.tmux("send-keys", "-l", text)
	term.shows(text)
}

func (term *terminal) press(key string) { term.t.Helper(); term.tmux("send-keys", key) }

// repeats acts as a user does whose keys a program has ignored: again, until it has had its effect.
func (term *terminal) repeats(every time.Duration, act func(), done func() bool) {
	term.t.Helper()
	var last time.Time
	eventually(term.t, func() error {
		if !last.IsZero() && done() {
			return nil
		}
		if time.Since(last) > every {
			act()
			last = time.Now()
		}
		return errors.New("nothing comes of the keys")
	})
}

// enters presses Enter until the screen is as wanted, for where a program ignores one that comes too soon.
func (term *terminal) enters(wanted func(screen string) bool) {
	term.t.Helper()
	term.repeats(time.Second, func() { term.press("Enter") }, func() bool { return wanted(term.tmux("capture-pane", "-p")) })
}

func (term *terminal) submit(text string) {
	term.t.Helper()
	switch term.program {
	case rig.Gemini:
		term.types(text)
		term.enters(func(screen string) bool { return strings.Contains(screen, screens()[rig.Gemini].ready) })
	case rig.OpenCode: // it can lose what is typed just after a conversation's first turn
		term.repeats(5*time.Second, func() {
			if !strings.Contains(term.tmux("capture-pane", "-p"), text) {
				term.tmux("send-keys", "-l", text)
			}
			term.press("Enter")
		}, func() bool { return term.model.Saw(text) })
	default:
		term.types(text)
		term.press("Enter")
	}
}

// cue returns a word on which the model takes these steps and ends its turn, however the word reaches it.
func (term *terminal) cue(steps ...model.Step) string {
	return term.cueFunc(func(results int) (model.Step, bool) {
		if results < len(steps) {
			return steps[results], true
		}
		return model.Step{}, false
	})
}

func (term *terminal) cueFunc(script func(results int) (_ model.Step, more bool)) string {
	cue := fmt.Sprintf("cue-%s-%03d", term.program, term.cues.Add(1))
	term.scripts.Store(cue, script)
	return cue
}

var terminalCue = regexp.MustCompile(`cue-[a-z-]+\d+`)

// latestCue returns the last cue of a request's turn, and the results since. A pointer is the cue "pointer",
// and a reminder the cue "reminder".
func latestCue(r model.Request) (cue string, results []string) {
	for _, m := range slices.Backward(r.Messages) {
		cues := terminalCue.FindAllString(m.Text, -1)
		switch {
		case m.Role == model.Assistant:
			return "", results
		case len(cues) > 0 && (m.Role == model.User || strings.Contains(m.Text, "<<<BEGIN")):
			return cues[len(cues)-1], results
		case m.Role == model.User && strings.HasPrefix(m.Text, "[dshnode] Group chat mail"):
			return "pointer", results
		case strings.Contains(m.Text, reminderOpening):
			return "reminder", results
		case m.Role == model.Result:
			results = slices.Insert(results, 0, m.Text)
		}
	}
	return "", results
}

func (term *terminal) answer(r model.Request) model.Step {
	cue, results := latestCue(r)
	if cue == "pointer" && len(results) == 0 {
		return model.Call("chat_read", nil)
	}
	if script, ok := term.scripts.Load(cue); ok {
		if step, more := script.(func(int) (model.Step, bool))(len(results)); more {
			return step
		}
	}
	return model.Say(finished(cue))
}

func finished(cue string) string { return "Finished " + strings.TrimPrefix(cue, "cue-") }

// heard waits for a cue to reach the model, and returns the latest request about it.
func (term *terminal) heard(cue string) (found model.Request) {
	term.t.Helper()
	eventually(term.t, func() error {
		for _, found = range slices.Backward(term.model.Requests()) {
			if latest, _ := latestCue(found); latest == cue && !found.Side() {
				return nil
			}
		}
		return errors.New("the model has not heard " + cue)
	})
	return found
}

// finishes waits for the user to see the end of a cue's turn.
func (term *terminal) finishes(cue string) model.Request {
	term.t.Helper()
	eventually(term.t, func() error {
		folded := term.program == rig.Codex && term.model.Saw(finished(cue)) // as it is once a reminder has followed
		return unless(folded || strings.Contains(term.tmux("capture-pane", "-p"), finished(cue)), "the screen lacks "+finished(cue))
	})
	return term.heard(cue)
}

// does has the user ask for these steps, and returns their results.
func (term *terminal) does(steps ...model.Step) string {
	term.t.Helper()
	cue := term.cue(steps...)
	term.submit(cue)
	_, results := latestCue(term.finishes(cue))
	return strings.Join(results, "\n")
}

// joins joins a room by a tool call.
func (term *terminal) joins(room string) *terminal {
	term.t.Helper()
	title := strings.TrimSuffix(term.program, "-code")
	contains(term.t, "the result", term.does(model.Call("chat_join", map[string]any{"room": room, "alias": title})), `"you":"`+title+`"`)
	r, err := term.host.Client.Room(term.host.ctx, room)
	must.OK(term.t, err)
	term.id = r.Members[slices.IndexFunc(r.Members, func(m api.Member) bool { return m.Alias == title })].ID
	return term
}

// awaitState waits until the node's only session is this terminal's, and in this state.
func (term *terminal) awaitState(state api.SessionState) {
	term.t.Helper()
	eventually(term.t, func() error {
		all, err := term.host.Client.Sessions(term.host.ctx, "", false)
		return errors.Join(err, unless(len(all) == 1 && all[0].ID == term.id && all[0].State == state, all))
	})
}

// conversationText is all that a request says, whoever said it.
func conversationText(r model.Request) string {
	var all strings.Builder
	for _, m := range r.Messages {
		all.WriteString(m.Text + "\n")
	}
	return all.String()
}
