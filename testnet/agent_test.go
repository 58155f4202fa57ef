package testnet_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"dshnode/engine"
	"dshnode/engine/acp"
	"dshnode/engine/claudecode"
	"dshnode/engine/deepseek"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// shipped is an engine that users get, and the command that it starts, if any.
type shipped struct {
	engine.Engine
	program string
}

func shippedEngines() []shipped {
	return []shipped{
		{deepseek.New(), ""}, {claudecode.New(), "claude"},
		{acp.Codex(), "codex-acp"}, {acp.Gemini(), "gemini"}, {acp.OpenCode(), "opencode"},
	}
}

// backend is one engine with its real program and a scripted model. The model tells messages apart
// by a cue in their text, so that several can wait in an inbox, each with its own script.
type backend struct {
	shipped
	t       *testing.T
	model   *model.Server
	env     []string
	cues    atomic.Int32
	scripts sync.Map
}

func newBackend(t *testing.T, id string) *backend {
	t.Helper()
	all := shippedEngines()
	b := &backend{shipped: all[slices.IndexFunc(all, func(s shipped) bool { return s.ID() == id })], t: t}
	cue := regexp.MustCompile(`cue-[a-z-]+\d+|` + doctorsCue)
	b.model = model.Start(t, func(r model.Request) model.Step {
		if strings.Contains(r.Prompt(), reminderOpening) {
			return model.Say("Nothing to add.")
		}
		for _, c := range slices.Backward(cue.FindAllString(r.Text(model.User), -1)) {
			if script, ok := b.scripts.Load(c); ok {
				return script.(model.Script)(r)
			}
		}
		return model.Say("Nothing is scripted for this.")
	})
	b.env = rig.Env(t, b.model.URL, id)
	if b.program != "" {
		real, err := os.Readlink(b.path())
		must.OK(t, err)
		b.replaceProgram(fmt.Sprintf(`echo $$ >"$HOME/pid"; exec '%s' "$@"`, real))
	}
	return b
}

// spec describes a node on which this is the default engine.
func (b *backend) spec(name, config string) testnet.Spec {
	spec := testnet.Spec{Name: name, Env: b.env, Config: config + "\nengineSwitch: {defaultEngine: " + b.ID() + "}\n"}
	for _, s := range shippedEngines() {
		spec.Engines = append(spec.Engines, s.Engine)
	}
	if b.program != "" {
		spec.Executable = rig.Dshnode(b.t)
	}
	return spec
}

// cue returns a word that makes the model follow script in the turn whose message has it.
func (b *backend) cue(script model.Script) string {
	cue := fmt.Sprintf("cue-%s-%03d", b.ID(), b.cues.Add(1))
	b.scripts.Store(cue, script)
	return cue
}

// asked returns the requests of the turn that had this cue.
func (b *backend) asked(cue string) []model.Request {
	return slices.DeleteFunc(b.model.Requests(), func(r model.Request) bool {
		return r.Side() || !strings.Contains(r.Prompt(), cue)
	})
}

// last waits for the turn with this cue to reach the model, and returns its latest request.
func (b *backend) last(t testing.TB, cue string) model.Request {
	t.Helper()
	eventually(t, func() error { return unless(len(b.asked(cue)) > 0, "the model has not been asked about "+cue) })
	all := b.asked(cue)
	return all[len(all)-1]
}

func (b *backend) path() string { return filepath.Join(rig.Lookup(b.env, "PATH"), b.program) }

// replaceProgram puts a shell script in the program's place, or nothing if it is empty, and returns
// what puts the program back.
func (b *backend) replaceProgram(script string) (restore func()) {
	aside := filepath.Join(b.t.TempDir(), b.program)
	must.OK(b.t, os.Rename(b.path(), aside))
	if script != "" {
		// A child that is forked while the file is open for writing would make it "busy".
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		must.OK(b.t, os.WriteFile(b.path(), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	return func() { must.OK(b.t, os.Rename(aside, b.path())) }
}

// pid returns the id of the program's latest process.
func (b *backend) pid(t testing.TB) int {
	return awaitPID(t, filepath.Join(rig.Lookup(b.env, "HOME"), "pid"))
}

func awaitPID(t testing.TB, file string) (pid int) {
	t.Helper()
	eventually(t, func() error {
		raw, err := os.ReadFile(file)
		if err == nil {
			pid, err = strconv.Atoi(strings.TrimSpace(string(raw)))
		}
		return err
	})
	return pid
}

// awaitExit waits until a process has ended, whether or not its parent has collected it.
func awaitExit(t testing.TB, pid int) {
	t.Helper()
	eventually(t, func() error {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return unless(syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z "), "still running: "+string(stat))
	})
}

// newModelAgent creates a session on the node's default engine.
func (h host) newModelAgent(title string) agent {
	h.t.Helper()
	dir := h.Home + "-" + api.SessionID.New()
	must.OK(h.t, os.Mkdir(dir, 0o700))
	s, err := h.Client.NewSession(h.ctx, api.NewSession{Title: title, Workspace: dir})
	must.OK(h.t, err)
	return agent{s, h}
}

func (a agent) transcript() (entries []api.Entry) {
	for page := (api.Transcript{More: true}); page.More; {
		var err error
		page, err = a.host.Client.Transcript(a.host.ctx, a.ID, page.Cursor, 0)
		must.OK(a.host.t, err)
		entries = append(entries, page.Entries...)
	}
	return entries
}

func (a agent) session() api.Session {
	sessions, err := a.host.Client.Sessions(a.host.ctx, "", false)
	i := slices.IndexFunc(sessions, func(s api.Session) bool { return s.ID == a.ID })
	must.OK(a.host.t, errors.Join(err, unless(i >= 0, sessions)))
	return sessions[i]
}

func (a agent) has(file string) bool {
	_, err := os.Stat(a.file(file))
	return err == nil
}

// scene is an agent on birch, and the person on alder who wakes it through a room of alder's.
type scene struct {
	*backend
	t            *testing.T
	alder, birch host
	worker       agent
	room         string
}

func newScene(t *testing.T, id, config string) scene {
	t.Helper()
	b := newBackend(t, id)
	hosts := cluster(t, testnet.Spec{Name: "alder"}, b.spec("birch", config))
	s := meet(t, hosts[0], hosts[1])
	s.backend = b
	return s
}

// meet makes a scene that has no scripted model.
func meet(t *testing.T, alder, birch host) scene {
	t.Helper()
	s := scene{t: t, alder: alder, birch: birch}
	s.alder.pairWith(s.birch, api.GrantWake)
	s.room = s.alder.newRoom("release")
	s.worker = s.birch.newModelAgent("worker").joins(s.alder, s.room)
	return s
}

// step runs a subtest in the same scene, since starting a program costs seconds. Each step leaves
// the session ready for a message; one that fails may not, so it ends the test.
func (s scene) step(name string, test func(scene)) {
	passed := s.t.Run(name, func(t *testing.T) {
		s := s
		s.t, s.alder.t, s.birch.t, s.worker.host.t = t, t, t, t
		test(s)
	})
	if !passed {
		entries := s.worker.transcript()
		for _, e := range entries[max(0, len(entries)-15):] {
			s.t.Logf("%s %s: %.600s", e.Kind, e.Name, e.Text)
		}
		s.t.FailNow()
	}
}

// mention wakes the agent with a message, whose text is its cue, on which the model takes these steps.
func (s scene) mention(steps ...model.Step) api.Message {
	s.t.Helper()
	return s.alder.post(s.room, s.cue(model.Steps(steps...)), s.worker.ID)
}

// ends waits for a message's turn to end, which must be in one of these states.
func (s scene) ends(m api.Message, states ...api.DeliveryState) api.Delivery {
	s.t.Helper()
	d := s.alder.wait(s.room, m).Message.Deliveries[0]
	if !slices.Contains(states, d.State) {
		s.t.Fatalf("the delivery is %s (%s); want %v", d.State, d.Detail, states)
	}
	return d
}

// keptHome checks that alder's view of the room has no key, no path and none of these texts.
func (s scene) keptHome(private ...string) {
	s.t.Helper()
	messages, _ := s.alder.read(s.room)
	for i, m := range messages {
		if m.Author.Node.ID == s.alder.ID {
			messages[i].Text = "" // what alder wrote didn't come from birch
		}
	}
	room, err := s.alder.Client.Room(s.alder.ctx, s.room)
	must.OK(s.t, err)
	seen := fmt.Sprintf("%+v %+v", messages, room)
	for _, text := range append(private, rig.Key, filepath.Dir(filepath.Dir(s.birch.Home)), ".cache/") {
		if i := strings.Index(seen, text); i >= 0 {
			s.t.Fatalf("the room sees %q: %.300s", text, seen[max(0, i-100):])
		}
	}
}

func contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%s lacks %q: %.3000s", what, part, text)
		}
	}
}

func chatSend(room, text string, mentions ...string) model.Step {
	return model.Call("chat_send", map[string]any{"room": room, "text": text, "mentions": append([]string{}, mentions...)})
}
