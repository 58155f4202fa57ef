package testnet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

// harness is a real `dsh web` beside the node birch, and a room on alder.
type harness struct {
	*backend
	t            *testing.T
	alder, birch host
	room         string

	log     string // the file with all that DSH has printed
	url     string
	process *exec.Cmd
	exited  chan struct{}
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	h := &harness{backend: newBackend(t, rig.DeepSeek), t: t, log: filepath.Join(t.TempDir(), "dsh.log")}
	h.model.NeverThink()
	h.env = rig.Env(t, h.model.URL, rig.DSH)
	hosts := cluster(t, testnet.Named("alder", "birch")...)
	h.alder, h.birch = hosts[0], hosts[1]
	h.env = append(h.env, "DSH_HOME="+filepath.Join(t.TempDir(), "Zoë's #1"), "DSHNODE_HOME="+h.birch.Home)
	h.alder.pairWith(h.birch, api.GrantWake)
	h.room = h.alder.newRoom("release", h.birch)
	t.Cleanup(func() {
		if h.stop(syscall.SIGKILL); t.Failed() {
			t.Logf("DSH printed:\n%s", h.printed())
		}
	})
	return h
}

func (h *harness) printed() string {
	raw, _ := os.ReadFile(h.log)
	return string(raw)
}

// dshnode runs the command line as the person, and returns what it printed.
func (h *harness) dshnode(args ...string) string {
	h.t.Helper()
	cmd := exec.Command(rig.Dshnode(h.t), args...)
	cmd.Env = h.env
	out, err := cmd.CombinedOutput()
	must.OK(h.t, unless(err == nil, string(out)))
	return string(out)
}

// addPlugin gives the web profile a plugin of the user's own, with its settings in YAML.
func (h *harness) addPlugin(source, config string) {
	h.t.Helper()
	file, profile := filepath.Join(h.t.TempDir(), "plugin.mjs"), filepath.Join(rig.Lookup(h.env, "DSH_HOME"), "profiles", "web")
	rows := fmt.Sprintf("\uFEFF# Mine.\r\n- insert:\r\n    - id: mine\r\n      name: %q\r\n      config: %s\r\n", file, config)
	must.OK(h.t, errors.Join(os.WriteFile(file, []byte(source), 0o600), os.MkdirAll(profile, 0o700)))
	must.OK(h.t, os.WriteFile(filepath.Join(profile, "cordis.patch.yml"), []byte(rows), 0o600))
}

func (h *harness) start() {
	h.t.Helper()
	log, err := os.OpenFile(h.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must.OK(h.t, err)
	defer log.Close()
	before := len(h.printed())
	process := exec.Command(filepath.Join(rig.Lookup(h.env, "PATH"), "dsh"), "--profile", "web", "--no-open", "--port", "0")
	process.Env, process.Dir, process.Stdout, process.Stderr = h.env, rig.Lookup(h.env, "HOME"), log, log
	must.OK(h.t, process.Start())
	exited := make(chan struct{})
	h.process, h.exited = process, exited
	go func() { _ = process.Wait(); close(exited) }()
	eventually(h.t, func() error {
		select {
		case <-exited:
			h.t.Fatal("DSH did not boot")
		default:
		}
		h.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(h.printed()[before:])
		_, err := h.try("session.list", map[string]any{})
		return err
	})
}

func (h *harness) stop(signal syscall.Signal) {
	if h.process != nil {
		_ = h.process.Process.Signal(signal) // it may have ended by itself
		<-h.exited
	}
}

// ask calls DSH's own API, as its page does.
func (h *harness) ask(method string, payload map[string]any) ([]byte, error) {
	body, err := json.Marshal(map[string]any{"type": "client-request", "rpcId": api.MessageID.New(), "method": method, "payload": payload})
	if err != nil {
		return nil, err
	}
	resp, err := http.Post(h.url+"/api/"+method, "application/json", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

// try is ask, and returns the session id in the answer, if any.
func (h *harness) try(method string, payload map[string]any) (string, error) {
	raw, err := h.ask(method, payload)
	if err != nil {
		return "", err
	}
	var answer struct {
		Result struct {
			OK    bool
			Value struct{ SessionID string }
			Error any
		}
	}
	err = json.Unmarshal(raw, &answer)
	return answer.Result.Value.SessionID, errors.Join(err, unless(answer.Result.OK, answer))
}

func (h *harness) call(method string, payload map[string]any) string {
	h.t.Helper()
	id, err := h.try(method, payload)
	must.OK(h.t, err)
	return id
}

// conversation is one of DSH's sessions.
type conversation struct {
	agent
	dshID string
}

// create makes a session in DSH. The node may not know of it yet.
func (h *harness) create(title string) conversation {
	h.t.Helper()
	dir := h.birch.Home + "-" + api.SessionID.New()
	must.OK(h.t, os.Mkdir(dir, 0o700))
	c := conversation{agent{api.Session{Title: title, Workspace: dir}, h.birch}, h.call("session.create", map[string]any{"cwd": dir})}
	h.call("session.rename", map[string]any{"sessionId": c.dshID, "title": title})
	return c
}

// await waits until the node shows a session with c's title and workspace in this state.
func (h *harness) await(c conversation, state api.SessionState) conversation {
	h.t.Helper()
	eventually(h.t, func() error {
		all, err := h.birch.Client.Sessions(h.birch.ctx, "", true)
		i := slices.IndexFunc(all, func(s api.Session) bool { return s.Title == c.Title && s.Workspace == c.Workspace && s.State == state })
		if i >= 0 {
			c.Session = all[i]
		}
		return errors.Join(err, unless(i >= 0, all))
	})
	return c
}

func (h *harness) prompt(c conversation, text string) {
	h.t.Helper()
	h.call("session.prompt", map[string]any{"sessionId": c.dshID, "mode": "queue", "content": []any{map[string]any{"type": "text", "text": text}}})
}

// types has the user type a prompt on which the model takes these steps, and returns the tools' results.
func (h *harness) types(c conversation, steps ...model.Step) []string {
	h.t.Helper()
	results := make(chan []string, 1)
	cue := h.cue(func(r model.Request) model.Step {
		if len(r.Results()) < len(steps) {
			return steps[len(r.Results())]
		}
		results <- r.Results()
		return model.Say("done")
	})
	h.prompt(c, cue)
	eventually(h.t, func() error { return unless(len(results) > 0, "the turn has not ended") })
	return <-results
}

// mention wakes a session from alder, with a text that ends in the cue for these steps.
func (h *harness) mention(c conversation, text string, steps ...model.Step) api.Message {
	h.t.Helper()
	return h.alder.post(h.room, text+h.cue(model.Steps(append(steps, model.Say("done"))...)), c.ID)
}

// ends waits for a message's delivery to end, which must be in one of these states.
func (h *harness) ends(m api.Message, states ...api.DeliveryState) api.Outcome {
	h.t.Helper()
	o := h.alder.wait(h.room, m)
	if d := o.Message.Deliveries[0]; !slices.Contains(states, d.State) {
		h.t.Fatalf("the delivery to %s is %s (%s); want %v", d.Alias, d.State, d.Detail, states)
	}
	return o
}

// latest returns the model's last request whose user text has this text, and that is not for a reminder.
func (h *harness) latest(text string) model.Request {
	h.t.Helper()
	for _, r := range slices.Backward(h.model.Requests()) {
		if !r.Side() && strings.Contains(r.Text(model.User), text) && !strings.Contains(r.Prompt(), reminderOpening) {
			return r
		}
	}
	h.t.Fatalf("the model never got %q", text)
	return model.Request{}
}

// step runs a subtest on the same DSH, which takes seconds to boot. One that fails ends the test.
func (h *harness) step(name string, test func()) {
	outer := h.t
	use := func(t *testing.T) { h.t, h.alder.t, h.birch.t = t, t, t }
	passed := outer.Run(name, func(t *testing.T) { use(t); test() })
	if use(outer); !passed {
		outer.FailNow()
	}
}
