package deepseek

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

func (s *session) offer(name string, call func() string) {
	s.Tools = append(s.Tools, engine.Tool{
		Name: name, Schema: json.RawMessage(`{"type":"object"}`),
		Call: func(context.Context, json.RawMessage) (string, error) { return call(), nil },
	})
}

func TestATurnWithTheNodesTool(t *testing.T) {
	s := newSession(t, "")
	s.Instructions = "Be brief."
	s.offer("chat_send", func() string { return "sent" })
	equal(t, s.call("chat_send", args{"text": "hi"}), "sent")
	equal(t, len(s.asked), 0)
	equal(t, s.tokens, api.Tokens{Input: 2 * model.InputTokens, Output: 2 * model.OutputTokens})
	equal(t, s.last().Header.Get("Authorization"), "Bearer "+testKey)
	equal(t, s.model.Saw("the raw text"), false)
	contains(t, s.last().Text(model.System), "Be brief.")
	contains(t, string(s.last().Body), `"role":"assistant","content":"","tool_calls"`)
	if want := []api.Entry{
		{Kind: api.EntryTool, Name: "chat_send", Text: `{"text":"hi"}`},
		{Kind: api.EntryResult, Name: "chat_send", Text: "sent"},
		{Kind: api.EntryOutput, Text: "ok"},
	}; !reflect.DeepEqual(s.entries, want) {
		t.Errorf("recorded %v", s.entries)
	}
}

func TestSettings(t *testing.T) {
	for text, want := range map[string]string{
		"baseUrl: localhost:8080": "baseUrl", "apiKeyEnv: sk-123": "not the key itself", `model: " "`: "model",
		"contextTokens: 100": "8192", "maxSteps: 0": "maxSteps", "retries: 6": "retries", "allow: [all]": `"all"`,
	} {
		_, err := configured(text)
		contains(t, fmt.Sprint(err), want)
	}
	_, err := New().Open(t.Context(), engine.Session{})
	contains(t, reason(t, err), "set DEEPSEEK_API_KEY")
	equal(t, New().(engine.Described).Describe(nil).Missing, reason(t, err))
	equal(t, New().(engine.Described).Describe([]string{keyVariable + "=k"}).Missing, "")

	local := newSession(t, "")
	local.Env, local.engine.BaseURL = nil, local.model.URL+"/v1"
	must.OK(t, local.run(t.Context(), "hello"))
	equal(t, local.last().Path, "/v1/chat/completions")
	equal(t, local.last().Header.Get("Authorization"), "")
}

func TestAResumeKeepsTheHistoryAndTheModel(t *testing.T) {
	s := newSession(t, "model: first")
	must.OK(t, s.run(t.Context(), "one"))
	s.engine.Model = "second"
	must.OK(t, s.run(t.Context(), "two"))
	equal(t, s.last().Model, "first")
	equal(t, s.last().Text(model.User), "one\ntwo")
}

func TestATranscriptCutAnywhereResumesAndRunsNothingAgain(t *testing.T) {
	s := newSession(t, "")
	path := filepath.Join(s.StateDir, transcriptName)
	runs := 0
	s.offer("deploy", func() string {
		runs++
		contains(t, string(must.Get(os.ReadFile(path))(t)), `"name":"deploy"`)
		return "deployed"
	})
	s.call("deploy", nil)
	s.model.Use(model.Steps(model.Say("ok")))
	whole := string(must.Get(os.ReadFile(path))(t))
	for end := strings.Index(whole, "\n") + 1; end <= len(whole); end++ {
		if !strings.Contains(whole[end-2:min(end+1, len(whole))], "\n") {
			continue
		}
		must.OK(t, os.WriteFile(path, []byte(whole[:end]), 0o600))
		must.OK(t, s.run(t.Context(), "next"))
		lines := strings.Count(whole[:end], "\n") // the header, the prompt, the call, its result, the answer
		equal(t, s.last().Text(model.Result), map[int]string{3: interrupted, 4: "deployed", 5: "deployed"}[lines])
		equal(t, strings.Contains(s.last().Text(model.Assistant), unfinished), lines > 1 && lines < 5)
		_, err := openTranscript(s.StateDir, "")
		must.OK(t, err)
	}
	equal(t, runs, 1)

	damaged := strings.Replace(whole, `{"role":"user"`, "junk", 1)
	must.OK(t, os.WriteFile(path, []byte(damaged), 0o600))
	contains(t, reason(t, s.run(t.Context(), "next")), "damaged")
	equal(t, string(must.Get(os.ReadFile(path))(t)), damaged)
}

func TestCancelEndsARequest(t *testing.T) {
	s := newSession(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	s.model.Use(func(model.Request) model.Step { cancel(); return model.Hang() })
	equal(t, errors.Is(s.run(ctx, "go"), context.Canceled), true)
}

func TestASubagentHasAFreshContextAndTheSamePermissions(t *testing.T) {
	s := newSession(t, "")
	s.answer = func() bool { return false }
	s.model.Use(func(r model.Request) model.Step {
		if r.Prompt() != "the task" {
			return model.Steps(model.Call("subagent", args{"task": "the task"}), model.Say("ok"))(r)
		}
		equal(t, r.Text(model.User), "the task")
		equal(t, slices.Contains(r.Tools(), "subagent"), false)
		return model.Steps(model.Shell("touch made"), model.Say("the report"))(r)
	})
	must.OK(t, s.run(t.Context(), "go"))
	equal(t, s.last().Text(model.Result), "the report")
	equal(t, len(s.asked), 1)
	equal(t, s.get("made"), "<missing>")
}

func TestSubagentsCountTowardsTheStepLimit(t *testing.T) {
	s := newSession(t, "maxSteps: 4")
	s.model.Use(func(r model.Request) model.Step {
		if r.Prompt() == "go" {
			return model.Call("subagent", args{"task": "loop"})
		}
		return model.Call("read", args{"path": "."})
	})
	contains(t, reason(t, s.run(t.Context(), "go")), "limit of 4 steps")
	equal(t, len(s.requests()), 4)
	equal(t, s.call("search", nil), "[Nothing was found.]\n")
}

func TestALongConversationStaysInsideTheContext(t *testing.T) {
	s := newSession(t, "contextTokens: 8192")
	s.offer("fetch", func() string { return strings.Repeat("x", 30_000) })
	s.model.Use(model.Steps(model.Call("fetch", nil), model.Call("fetch", nil), model.Say("ok")))
	for i := range 8 {
		must.OK(t, s.run(t.Context(), fmt.Sprint("turn ", i)))
		equal(t, s.last().Prompt(), fmt.Sprint("turn ", i))
	}
	for _, r := range s.requests() {
		equal(t, len(r.Body) < 8192*maxBytesPerToken, true)
	}
	equal(t, must.Get(os.Stat(filepath.Join(s.StateDir, transcriptName)))(t).Size() < 8192*maxBytesPerToken, true)
}

func TestTheLargestMessage(t *testing.T) {
	half := strings.Repeat("é", api.MaxText/4)
	prompt := "start" + half + "the middle" + half + "end"
	s := newSession(t, "")
	must.OK(t, s.run(t.Context(), prompt))
	must.OK(t, s.run(t.Context(), prompt))
	equal(t, s.last().Prompt() == prompt, true)

	s = newSession(t, "contextTokens: 8192")
	s.model.Use(model.Steps(model.Call("read_message", args{"offset": len(half)}), model.Say("ok")))
	must.OK(t, s.run(t.Context(), prompt))
	equal(t, len(s.last().Body) < 8192*maxBytesPerToken, true)
	for _, part := range []string{"starté", "left out here", "éend"} {
		contains(t, s.last().Prompt(), part)
	}
	contains(t, s.last().Results()[0], "the middle")
}

func TestTextThatIsDenserThanEstimatedIsShortened(t *testing.T) {
	s := newSession(t, "contextTokens: 131072")
	s.model.Use(func(r model.Request) model.Step {
		if len(r.Body) > s.engine.ContextTokens {
			return model.Fail(400, 0, "over the maximum context length")
		}
		return model.Say("ok")
	})
	must.OK(t, s.run(t.Context(), strings.Repeat("7", api.MaxText)))
	contains(t, s.last().Prompt(), "left out here")
}

func TestFitKeepsAConversationValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := func() string { return strings.Repeat("語", rapid.IntRange(0, 5000).Draw(t, "length")) }
		var messages []message
		for turn := range rapid.IntRange(1, 5).Draw(t, "turns") {
			messages = append(append(messages, closingMessages(messages)...), message{Role: roleUser, Content: fmt.Sprint(turn, text())})
			for range rapid.IntRange(0, 4).Draw(t, "steps") {
				calls := []toolCall{{ID: "a"}, {ID: "b"}}
				calls[0].Function.Arguments, calls[1].Function.Arguments = `{"a":"`+text()+`"}`, "{}"
				messages = append(messages, message{Role: roleAssistant, thought: thought{ReasoningContent: text()}, ToolCalls: calls},
					message{Role: roleTool, ToolCallID: "a", Content: text()}, message{Role: roleTool, ToolCallID: "b"})
			}
		}
		room := rapid.IntRange(4000, 60_000).Draw(t, "room")
		got := fit(messages, room)
		checkValid(t, got)
		if size(got) > room || got[lastIndex(got, roleUser)].Content[0] != messages[lastIndex(messages, roleUser)].Content[0] {
			t.Fatalf("%d bytes for %d, or the prompt is gone", size(got), room)
		}
	})
}
