package deepseek

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/v1"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

func TestFailuresAreExplainedAndRetriedWithinBounds(t *testing.T) {
	for want, c := range map[string]struct {
		step     model.Step
		requests int
	}{
		"API key":       {model.Fail(401, 0, "bad key "+testKey), 1},
		"HTTP 400":      {model.Fail(400, 0, ""), 2}, // the second shows that no text of the conversation is the cause
		"no model":      {model.Fail(400, 0, "Model Not Exist"), 1},
		"in the middle": {model.FailMidway("out of memory"), 6},
		"rate limit":    {model.Fail(429, 0, ""), 6},
		"HTTP 503":      {model.Fail(503, 0, ""), 6},
		"cut":           {model.Cut(), 6},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSession(t, "")
			s.model.Use(model.Steps(c.step))
			err := s.run(t.Context(), "go")
			contains(t, reason(t, err), want)
			equal(t, strings.Contains(err.Error(), testKey), false)
			equal(t, len(s.requests()), c.requests)
			equal(t, s.call("search", nil), "[Nothing was found.]\n")
		})
	}
}

func TestALimitEndsTheTurnAtOnceAndKeepsItsPrompt(t *testing.T) {
	for want, c := range map[string]struct {
		step model.Step
		wait time.Duration
	}{
		"balance":     {model.Fail(402, 0, "for "+testKey), 0},
		"quota":       {model.Fail(429, 0, "insufficient_quota"), 0},
		"usage limit": {model.Fail(429, 0, "Rate limit exceeded: free-models-per-day"), 0},
		"reached":     {model.Fail(400, 0, "Usage limit reached. Try again in 2h30m."), 150 * time.Minute},
		"HTTP 429":    {model.Fail(429, 3600, ""), time.Hour},
		"HTTP 503":    {model.Fail(503, 600, ""), 10 * time.Minute},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSession(t, "")
			s.model.Use(model.Steps(c.step))
			began := time.Now()
			err := s.run(t.Context(), "the first prompt")
			limit, ok := errors.AsType[*engine.Limited](err)
			if !ok {
				t.Fatalf("got %v, want a limit", err)
			}
			contains(t, limit.Reason, want)
			equal(t, strings.Contains(err.Error(), testKey), false)
			equal(t, limit.Until.IsZero(), c.wait == 0)
			equal(t, !limit.Until.Before(began.Add(c.wait)) && !limit.Until.After(time.Now().Add(c.wait)), c.wait != 0)
			equal(t, len(s.requests()), 1)
			equal(t, s.heard, 1)
			s.call("search", nil)
			equal(t, s.last().Text(model.User), "the first prompt\ngo")
		})
	}
}

func TestTheAnswerIsTheModelsLastWordsAlone(t *testing.T) {
	s := newSession(t, "")
	for said, want := range map[string]string{"<think>Hm.</think>\n\nGreen.": "Green.", "": ""} {
		s.model.Use(model.Steps(model.Call("search", nil), model.Say(said).Thinking("Let me see.")))
		must.OK(t, s.run(t.Context(), "go"))
		equal(t, s.result.Answer, want)
	}
}

func TestARetryWaitsAsLongAsItIsTold(t *testing.T) {
	s := newSession(t, "")
	s.model.Use(func(model.Request) model.Step {
		s.model.Use(model.Steps(model.Say("ok")))
		return model.Fail(429, 1, "")
	})
	must.OK(t, s.run(t.Context(), "go"))
	contains(t, s.entries[0].Text, "trying again in 1s")
}

func TestSilenceIsATimeout(t *testing.T) {
	s := newSession(t, "retries: 1")
	s.engine.silence = 20 * time.Millisecond
	s.model.Use(model.Steps(model.Hang()))
	contains(t, reason(t, s.run(t.Context(), "go")), "timed out")
	contains(t, s.entries[0].Text, "trying again")
}

// replay answers with exact bytes, for the streams that the scripted model never makes.
func replay(t *testing.T, body string) (answer, error) {
	fixed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
	defer fixed.Close()
	s := server{base: fixed.URL, transport: &http.Transport{}, silence: time.Minute}
	return s.complete(context.Background(), request{}, engine.Turn{Record: func(api.EntryKind, string, string) {}, Spent: func(api.Tokens) {}}, "")
}

func delta(fields string) string { return `data: {"choices":[{"delta":{` + fields + "}}]}\r\n\r\n" }

func ending(reason string) string {
	return `data: {"choices":[{"delta":{},"finish_reason":"` + reason + "\"}]}\n\n"
}

func TestAStreamWithReasoningAndUntidyCalls(t *testing.T) {
	a, err := replay(t, strings.Repeat(": keep-alive\n\n", 1000)+
		delta(`"content":null,"reasoning_content":"Let me "`)+delta(`"reasoning_content":"see."`)+
		delta(`"tool_calls":[{"id":"a","function":{"name":"read","arguments":"{"}}]`)+
		delta(`"tool_calls":[{"function":{"arguments":"}"}}]`)+
		delta(`"tool_calls":[{"id":"b","function":{"name":"write","arguments":"{\"pa"}}]`)+ending("length")+"data: [DONE]")
	must.OK(t, err)
	equal(t, string(must.Get(json.Marshal(sendable(a.message)))(t)), `{"role":"assistant","content":"","reasoning_content":"Let me see.","tool_calls":[`+
		`{"id":"a","type":"function","function":{"name":"read","arguments":"{}"}},`+
		`{"id":"b","type":"function","function":{"name":"write","arguments":"{}"}}]}`)
}

func TestOnlyAKnownGoodEndingIsSuccess(t *testing.T) {
	const done = "data: [DONE]\n\n"
	start := delta(`"content":"Hel"`)
	for body, want := range map[string]string{
		"<html>Sign in</html>":                             "something other than",
		start + "data: junk\n\n" + done:                    "something other than",
		start + `data: {"error":{"message":"x"}}` + "\n\n": "in the middle",
		start + `data: {"error":"x"}` + "\n\n" + done:      "in the middle",
		start + `data: {"choices":[{"error":{"code":502},"finish_reason":"stop"}]}` + "\n\n" + done: "in the middle",
		start:                            "cut",
		start + ending("stop"):           "cut",
		start + done:                     "before the answer was whole",
		start + ending("aborted") + done: "before the answer was whole",
		start + ending("aborted") + ending("stop") + done:     "before the answer was whole",
		start + ending("insufficient_system_resource") + done: "before the answer was whole",
		start + ending("tool_calls") + done:                   "before the answer was whole",
		start + ending("length") + done:                       "length limit",
		start + ending("content_filter") + done:               "content filter",
	} {
		_, err := replay(t, body)
		contains(t, reason(t, err), want)
	}
	a, err := replay(t, start+ending("stop")+done)
	must.OK(t, err)
	equal(t, a.Content, "Hel")
}

func TestEveryKindOfReasoningGoesBackAsItCame(t *testing.T) {
	a, err := replay(t, delta(`"reasoning":"Let ","reasoning_details":[{"type":"reasoning.text","index":0,"text":"Let "}]`)+
		delta(`"reasoning":"me.","reasoning_details":[{"type":"reasoning.text","index":0,"text":"me.","signature":"s"}]`)+
		delta(`"content":"Hi","reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]`)+ending("stop")+"data: [DONE]")
	must.OK(t, err)
	equal(t, string(must.Get(json.Marshal(newRequest("m", []message{a.message}, nil, true).Messages))(t)),
		`[{"role":"assistant","content":"Hi","reasoning":"Let me.","reasoning_details":[`+
			`{"index":0,"signature":"s","text":"Let me.","type":"reasoning.text"},{"data":"x","type":"reasoning.encrypted"}],"reasoning_content":""}]`)
}
