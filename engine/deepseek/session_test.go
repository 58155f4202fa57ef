package deepseek

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/v1"

	"go.uber.org/goleak"
	"go.yaml.in/yaml/v4"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testKey = "sk-made-up-key"

type args = map[string]any

// session runs turns against a scripted model, each on a newly opened agent. Its workspace holds the
// node's home.
type session struct {
	engine.Session
	t      *testing.T
	engine deepseek
	model  *model.Server
	answer func() bool

	mu      sync.Mutex
	asked   []engine.Permission
	entries []api.Entry
	tokens  api.Tokens
	heard   int
	result  engine.Result // of the last turn
}

func configured(text string) (engine.Engine, error) {
	return New().(engine.Configurable).Configure(func(into any) error {
		return yaml.Load([]byte(cmp.Or(text, "{}")), into, yaml.WithKnownFields())
	})
}

func newSession(t *testing.T, settings string) *session {
	e, err := configured(settings)
	must.OK(t, err)
	s := &session{t: t, engine: e.(deepseek), model: model.Start(t, model.Steps(model.Say("ok"))), answer: func() bool { return true }}
	s.engine.firstPause = time.Millisecond
	s.Workspace = filepath.Join(t.TempDir(), "work space")
	s.Home = filepath.Join(s.Workspace, ".dshnode")
	s.StateDir = filepath.Join(s.Home, "sessions", "one")
	s.Env = []string{"PATH=" + os.Getenv("PATH"), urlVariable + "=" + s.model.URL + "/", keyVariable + "=" + testKey + "\r\n"}
	must.OK(t, os.MkdirAll(s.Home, 0o700))
	return s
}

func (s *session) run(ctx context.Context, prompt string) error {
	s.t.Helper()
	a, err := s.engine.Open(ctx, s.Session)
	must.OK(s.t, err)
	defer a.Close()
	before := len(s.requests())
	result, err := a.Run(ctx, engine.Turn{
		Wake: api.Wake{Content: api.Content{Text: "the raw text"}}, Prompt: prompt,
		Heard: func() { s.heard++ },
		Ask: func(_ context.Context, p engine.Permission) bool {
			s.asked = append(s.asked, p)
			return s.answer()
		},
		Spent: func(n api.Tokens) { s.tokens.Input += n.Input; s.tokens.Output += n.Output },
		Record: func(kind api.EntryKind, name, text string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if kind != "" {
				s.entries = append(s.entries, api.Entry{Kind: kind, Name: name, Text: text})
			}
		},
	})
	s.result = result
	equal(s.t, result.Reply, "")
	for _, r := range s.requests()[before:] {
		checkValid(s.t, sent(s.t, r)[1:])
	}
	return err
}

// call has the model call one tool, and returns what it was told.
func (s *session) call(tool string, arguments any) string {
	s.t.Helper()
	s.model.Use(model.Steps(model.Call(tool, arguments), model.Say("ok")))
	must.OK(s.t, s.run(s.t.Context(), "go"))
	return s.last().Results()[0]
}

// requests leaves out those for the list of models.
func (s *session) requests() []model.Request {
	return slices.DeleteFunc(s.model.Requests(), model.Request.Side)
}

func (s *session) last() model.Request {
	all := s.requests()
	return all[len(all)-1]
}

func (s *session) path(name string) string { return filepath.Join(s.Workspace, name) }

func (s *session) put(name, content string) {
	must.OK(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must.OK(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *session) get(name string) string {
	data, err := os.ReadFile(s.path(name))
	if errors.Is(err, os.ErrNotExist) {
		return "<missing>"
	}
	must.OK(s.t, err)
	return string(data)
}

func sent(t *testing.T, r model.Request) []message {
	var body struct{ Messages []message }
	must.OK(t, json.Unmarshal(r.Body, &body))
	return body.Messages
}

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// checkValid holds a conversation to the rules of a strict server.
func checkValid(t failer, messages []message) {
	t.Helper()
	var open []toolCall
	previous := roleAssistant
	for i, m := range messages {
		switch {
		case m.Role == roleTool && len(open) > 0 && open[0].ID == m.ToolCallID:
			open = open[1:]
		case m.Role == roleTool, len(open) > 0, (m.Role == roleUser) != (previous == roleAssistant):
			t.Fatalf("message %d, of %s, is out of place after %s", i, m.Role, previous)
		default:
			open = m.ToolCalls
		}
		for _, c := range m.ToolCalls {
			if c.ID == "" || parseObject(c.Function.Arguments) == nil {
				t.Fatalf("message %d has a bad call: %+v", i, c)
			}
		}
		previous = m.Role
	}
	if previous == roleAssistant || len(open) > 0 {
		t.Fatalf("the conversation ends with nothing to answer")
	}
}

func reason(t *testing.T, err error) string {
	t.Helper()
	failure, ok := errors.AsType[*engine.Failure](err)
	if !ok {
		t.Fatalf("got %v, want a failure", err)
	}
	return failure.Reason
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q lacks %q", clip(got, stub), want)
	}
}
