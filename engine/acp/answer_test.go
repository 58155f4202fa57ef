package acp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"dshnode/engine"
	"dshnode/engine/acp"
	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestTheAnswerIsWhatFollowsTheLastCall(t *testing.T) {
	chunk := func(fields, text string) string {
		return update(fmt.Sprintf(`"sessionUpdate":"agent_message_chunk",%s,"content":{"type":"text","text":%q}`, fields, text))
	}
	var (
		call    = update(`"sessionUpdate":"tool_call","toolCallId":"1","title":"ls"`)
		done    = update(`"sessionUpdate":"tool_call_update","toolCallId":"1","status":"completed","rawOutput":"a file"`)
		thought = update(`"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"Hm."}`)
		long    = strings.Repeat("x", api.MaxText)
	)
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"remarks and thoughts":  {[]string{say("Looking."), call, say("Running."), done, thought, say("<think>So.</thi"), say("nk>Yes.")}, "Yes."},
		"nothing after a call":  {[]string{say("Looking."), call, done}, ""},
		"a call that ends late": {[]string{call, chunk(`"messageId":"a"`, "Ye"), done, chunk(`"messageId":"a"`, "s."), done}, "Yes."},
		"two messages":          {[]string{chunk(`"messageId":"a"`, "Yes."), chunk(`"messageId":"b"`, "All.")}, "Yes.\n\nAll."},
		"subagents": {[]string{
			say("Yes."), strings.Replace(say("Mine."), `"c"`, `"child"`, 1), chunk(`"_meta":{"claudeCode":{"parentToolUseId":"1"}}`, "Mine."),
		}, "Yes."},
		"too long": {[]string{say(long), say(long)}, long + long},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSession(t, nil)
			e := puppet(t, s, script{"session/set_mode": {say("A banner."), `"result":{}`}, "session/prompt": slices.Concat(c.lines, []string{endTurn})}, "")
			if o := run(t.Context(), open(t, e, s), false); o.err != nil || o.Answer != c.want || !o.heard {
				t.Errorf("got %.80q, %v, heard %v", o.Answer, o.err, o.heard)
			}
		})
	}
}

func wantLimit(t *testing.T, err error, until time.Time) {
	t.Helper()
	limit, ok := errors.AsType[*engine.Limited](err)
	if !ok || !limit.Until.Equal(until) || strings.Contains(limit.Reason, rig.Key) {
		t.Errorf("got %v, want a limit until %v whose reason has no key", err, until)
	}
}

func TestAnyProgramsLimitIsKnownByItsWords(t *testing.T) {
	until := time.Now().Add(time.Hour).Truncate(time.Second)
	for said, want := range map[string]time.Time{
		`"code":-32603,"message":"Insufficient Balance for ` + rig.Key + `"`:                              {},
		`"code":-32003,"message":"At the limit","data":{"resetsAt":"` + until.Format(time.RFC3339) + `"}`: until,
	} {
		s := newSession(t, nil)
		o := run(t.Context(), open(t, puppet(t, s, script{"session/prompt": {`"error":{` + said + `}`}}, ""), s), false)
		if wantLimit(t, o.err, want); o.heard {
			t.Error("heard, though nothing shows that the program kept the prompt")
		}
	}
}

func TestAProgramThatCantResumeHasHeardNothing(t *testing.T) {
	s := newSession(t, nil)
	o := run(t.Context(), open(t, puppet(t, s, script{"initialize": {`"result":{"protocolVersion":1}`}}, ""), s), false)
	if must.OK(t, o.err); o.heard {
		t.Error("heard")
	}
}

func TestCodexAsleepOnARetryAfterHasMetALimit(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Steps(model.Fail(http.StatusTooManyRequests, 3600, "")))
	s := newSession(t, rig.Env(t, server.URL, rig.Codex))
	o := run(t.Context(), open(t, acp.WithPatience(acp.Codex(), time.Millisecond), s), false)
	if wantLimit(t, o.err, time.Time{}); !o.heard {
		t.Error("not heard")
	}
}

func TestGeminiKeepsAFirstPromptThatIsCancelledDuringACall(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Steps(model.Shell("touch made")))
	s := newSession(t, rig.Env(t, server.URL, rig.Gemini))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	a, heard := open(t, acp.Gemini(), s), false
	_, err := a.Run(ctx, engine.Turn{
		Prompt: "the first prompt", Heard: func() { heard = true }, Record: func(api.EntryKind, string, string) {},
		Ask: func(context.Context, engine.Permission) bool { cancel(); return false },
	})
	must.OK(t, a.Close())
	server.Use(func(r model.Request) model.Step {
		return model.Say(fmt.Sprint(strings.Count(r.Text(model.User), "the first prompt")))
	})
	if o := run(t.Context(), open(t, acp.Gemini(), s), false); !errors.Is(err, context.Canceled) || !heard || o.Answer != "1" {
		t.Errorf("got %v, heard %v, and then %+v", err, heard, o)
	}
}
