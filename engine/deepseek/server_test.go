package deepseek

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/model"
)

func TestFailuresAreExplainedAndRetriedWithinBounds(t *testing.T) {
	for want, c := range map[string]struct {
		step     model.Step
		requests int
	}{
		"API key":       {model.Fail(401, 0, "bad key "+testKey), 1},
		"balance":       {model.Fail(402, 0, ""), 1},
		"quota":         {model.Fail(429, 0, "insufficient_quota"), 1},
		"HTTP 400":      {model.Fail(400, 0, ""), 1},
		"contextTokens": {model.Fail(400, 0, "maximum context length"), 1},
		"rate limit":    {model.Fail(429, 0, ""), 6},
		"HTTP 429":      {model.Fail(429, 3600, ""), 1},
		"HTTP 503":      {model.Fail(503, 0, ""), 6},
		"cut":           {model.Cut(), 6},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSession(t, "")
			s.model.Use(model.Steps(c.step))
			err := s.run(t.Context(), "go")
			contains(t, reason(t, err), want)
			equal(t, strings.Contains(err.Error(), testKey), false)
			equal(t, len(s.model.Requests()), c.requests)
			equal(t, s.call("search", nil), "[Nothing was found.]\n")
		})
	}
}

func TestARetryWaitsAsLongAsItIsTold(t *testing.T) {
	s := newSession(t, "")
	s.model.Use(func(model.Request) model.Step {
		s.model.Use(model.Steps(model.Say("ok")))
		return model.Fail(429, 1, "")
	})
	check(t, s.run(t.Context(), "go"))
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
	return s.complete(context.Background(), request{}, engine.Turn{Record: func(api.EntryKind, string, string) {}})
}

func delta(fields string) string { return `data: {"choices":[{"delta":{` + fields + "}}]}\r\n\r\n" }

func TestAStreamWithReasoningAndUntidyCalls(t *testing.T) {
	a, err := replay(t, strings.Repeat(": keep-alive\n\n", 1000)+
		delta(`"content":null,"reasoning_content":"Let me "`)+delta(`"reasoning_content":"see."`)+
		delta(`"tool_calls":[{"id":"a","function":{"name":"read","arguments":"{"}}]`)+
		delta(`"tool_calls":[{"function":{"arguments":"}"}}]`)+
		delta(`"tool_calls":[{"id":"b","function":{"name":"write","arguments":"{\"pa"}}]`)+"data: [DONE]")
	check(t, err)
	equal(t, string(must(json.Marshal(sendable(a.message)))), `{"role":"assistant","content":"","reasoning_content":"Let me see.","tool_calls":[`+
		`{"id":"a","type":"function","function":{"name":"read","arguments":"{}"}},`+
		`{"id":"b","type":"function","function":{"name":"write","arguments":"{}"}}]}`)
}

func TestBadStreams(t *testing.T) {
	start := delta(`"content":"Hel"`)
	for body, want := range map[string]string{
		"<html>Sign in</html>":                             "something other than",
		start + "data: junk\n\ndata: [DONE]\n\n":           "something other than",
		start + `data: {"error":{"message":"x"}}` + "\n\n": "in the middle",
		start: "cut",
	} {
		_, err := replay(t, body)
		contains(t, reason(t, err), want)
	}
}
