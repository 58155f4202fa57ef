package deepseek

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

func TestReasoningGoesBackOnEveryAnswer(t *testing.T) {
	s := newSession(t, "")
	must.OK(t, os.MkdirAll(s.StateDir, 0o700))
	must.OK(t, os.WriteFile(filepath.Join(s.StateDir, transcriptName), []byte(`{"model":"deepseek-v4-flash"}
{"role":"user","content":"stored"}
{"role":"assistant","content":"with no reasoning"}
`), 0o600))
	s.model.Use(model.Steps(model.Call("search", nil).Thinking("first"), model.Say("ok").Thinking("second")))
	must.OK(t, s.run(t.Context(), "one"))
	must.OK(t, s.run(t.Context(), "two"))
	var thoughts []string
	for _, m := range sent(t, s.last()) {
		if m.Role == roleAssistant {
			thoughts = append(thoughts, m.ReasoningContent)
		}
	}
	equal(t, strings.Join(thoughts, ","), ",first,second,first")
}

func TestAServerThatRefusesReasoningGetsNone(t *testing.T) {
	s := newSession(t, "model: other")
	s.model.Use(func(r model.Request) model.Step {
		if strings.Contains(string(r.Body), "reasoning_content") {
			return model.Fail(400, 0, "property 'reasoning_content' is unsupported")
		}
		return model.Say("ok").Thinking("hm")
	})
	must.OK(t, s.run(t.Context(), "one"))
	must.OK(t, s.run(t.Context(), "two"))
	equal(t, s.last().Text(model.User), "one\ntwo")
}

func TestARetiredModelGivesWayToTheDefault(t *testing.T) {
	s := newSession(t, "")
	s.Model = "deepseek-chat"
	must.OK(t, s.run(t.Context(), "go"))
	equal(t, s.last().Model, "deepseek-flash")
	contains(t, s.entries[0].Text, "no longer has the model deepseek-chat")
}

func TestNothingInAConversationFailsLaterTurns(t *testing.T) {
	const bad = "xyzzy"
	for name, c := range map[string]struct {
		prompt string
		step   model.Step
		reason string // empty if the turn that brings the text ends well
	}{
		"a message":          {bad, model.Say("ok"), "refused this message"},
		"a file":             {"go", model.Call("read", args{"path": "notes"}), "refused a tool's result"},
		"a call's arguments": {"go", model.Call("shell", args{"command": "true " + bad}), "refused an answer"},
		"the last answer":    {"go", model.Say(bad), ""},
		"a thought":          {"go", model.Say("ok").Thinking(bad), ""},
	} {
		for status, words := range map[int]string{400: model.Risk, 403: "flagged by moderation", 422: "no reason given"} {
			t.Run(fmt.Sprint(name, " ", status), func(t *testing.T) {
				s := newSession(t, "")
				s.put("notes", bad)
				must.OK(t, s.run(t.Context(), "earlier"))
				s.model.Use(func(r model.Request) model.Step {
					switch {
					case strings.Contains(string(r.Body), bad):
						return model.Fail(status, 0, words)
					case r.Prompt() == c.prompt:
						return c.step
					}
					return model.Say("ok")
				})
				if err := s.run(t.Context(), c.prompt); c.reason == "" {
					must.OK(t, err)
				} else {
					contains(t, reason(t, err), c.reason)
					equal(t, strings.Contains(reason(t, err), "content filter"), status != 422)
				}
				must.OK(t, s.run(t.Context(), "innocent"))
				contains(t, s.last().Text(model.User), "earlier")
				before := len(s.requests())
				must.OK(t, s.run(t.Context(), "and another"))
				equal(t, len(s.requests()), before+1)
			})
		}
	}
}

func TestAFaultOfTheServersCostsNoHistory(t *testing.T) {
	for _, step := range []model.Step{model.Fail(400, 0, ""), model.Fail(500, 0, ""), model.Fail(400, 0, "maximum context length")} {
		s := newSession(t, "retries: 0")
		must.OK(t, s.run(t.Context(), "one"))
		s.model.Use(model.Steps(step))
		reason(t, s.run(t.Context(), "two"))
		s.model.Use(model.Steps(model.Say("ok")))
		must.OK(t, s.run(t.Context(), "three"))
		equal(t, s.last().Text(model.User), "one\ntwo\nthree")
	}
}

func TestASlowAnswerIsShownAsItComesAndKept(t *testing.T) {
	s := newSession(t, "")
	s.model.Use(model.Steps(model.Stall("The first words").Thinking("hm")))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.run(ctx, "go") }()
	want := []api.Entry{{Kind: api.EntryThought, Text: "hm"}, {Kind: api.EntryOutput, Text: "The first words"}}
	shown := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return reflect.DeepEqual(s.entries, want)
	}
	for deadline := time.Now().Add(time.Minute); !shown() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	equal(t, shown(), true)
	cancel()
	equal(t, errors.Is(<-ended, context.Canceled), true)
	equal(t, shown(), true)
}

func TestWordsThatCameJustBeforeTheEndAreKept(t *testing.T) {
	s := newSession(t, "retries: 0")
	s.model.Use(model.Steps(model.Cut()))
	reason(t, s.run(t.Context(), "go"))
	if want := (api.Entry{Kind: api.EntryOutput, Text: "Half an ans"}); !reflect.DeepEqual(s.entries[0], want) {
		t.Errorf("got %#v, want %#v", s.entries[0], want)
	}
}
