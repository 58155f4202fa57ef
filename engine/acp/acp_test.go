package acp_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/engine/acp"
	"dshnode/node/api"
	"dshnode/testnet/must"
	"dshnode/testnet/rig"
)

func TestBadSettingsAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"mode: x":       "has no command",
		"command: ['']": "has no command",
		"{command: [a], env: {DSHNODE_TOKEN: x}}": "DSHNODE_TOKEN",
		"{command: [a], mood: x}":                 "mood",
	} {
		if _, err := configure(acp.Custom("mine"), settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestAMissingProgramSaysHowToInstallIt(t *testing.T) {
	for _, e := range []engine.Engine{acp.Codex(), acp.Gemini(), acp.OpenCode()} {
		e, err := configure(e, "model: m")
		must.OK(t, err)
		s := newSession(t, []string{"PATH=" + t.TempDir()})
		if about := e.(engine.Described).Describe(s.Env); !strings.Contains(about.Missing, "npm install") || about.DefaultModel != "m" {
			t.Errorf("%s is described as %+v", e.ID(), about)
		}
		_, err = e.Open(t.Context(), s)
		wantReason(t, err, "npm install")
		_, err = fs.Stat(e.(engine.WithPreset).Preset(), "preset.yml")
		must.OK(t, err)
	}
}

func TestFailuresHaveUsefulReasons(t *testing.T) {
	prompt := func(lines ...string) script { return script{"session/prompt": lines} }
	fails := func(message string) script {
		return prompt(`"error":{"code":-32603,"message":"` + message + " " + rig.Key + `"}`)
	}
	for _, c := range []struct {
		want   string
		script script
		model  string
	}{
		{want: "garbage", script: script{"initialize": {"Usage: puppet", "exit"}}},
		{want: "garbage", script: prompt(strings.Repeat("x", 2<<20))},
		{want: "garbage", script: prompt(`{"jsonrpc":"2.0","id":4,"result":{"stopReason":`)},
		{want: "garbage", script: prompt(`{"jsonrpc":"2.0","id":99,` + endTurn + `}`)},
		{want: "session's log", script: prompt(`{"jsonrpc":"2.0","id":null,"error":"odd"}`)},
		{want: "content filter", script: fails("400 Content Exists Risk")},
		{want: "stopped before", script: prompt(`"result":{}`)},
		{want: "ended unexpectedly", script: prompt(say("half"), "exit")},
		{want: "version 7", script: script{"initialize": {`"result":{"protocolVersion":7}`}}},
		{want: "not logged in", script: script{"session/new": {`"error":{"code":-32000,"message":"no"}`}}},
		{want: "mode setting", script: script{"session/set_mode": {refusal}}},
		{want: "no choice of model", model: "big"},
		{want: "key was refused", script: fails("Invalid API key")},
		{want: "rate limit", script: fails("429 for this API key")},
		{want: "stream", script: fails("stream disconnected before completion")},
		{want: "could not reach", script: fails("fetch failed")},
		{want: "session's log", script: fails("odd")},
		{want: "token limit", script: prompt(`"result":{"stopReason":"max_tokens"}`)},
		{want: "stopped before", script: prompt(`"result":{"stopReason":"cancelled"}`)},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := newSession(t, nil)
			s.Model = c.model
			a, err := puppet(t, s, c.script, "").Open(t.Context(), s)
			if err == nil {
				defer a.Close()
				err = run(t.Context(), a, false).err
			}
			wantReason(t, err, c.want)
		})
	}
}

func TestLoadingReplaysNothingAndSetsTheModeAgain(t *testing.T) {
	s := newSession(t, nil)
	s.Instructions = "/be brief"
	history := append(slices.Repeat([]string{say("old")}, 3000), "a stray line", `"result":{`+modes+`}`)
	e := puppet(t, s, script{"session/load": history}, "")
	for _, method := range []string{"session/new", "session/load"} {
		a := open(t, e, s)
		o := run(t.Context(), a, false)
		must.OK(t, errors.Join(o.err, a.Close()))
		if got := o.entries[api.EntryOutput]; !slices.Equal(got, []string{"one answer"}) {
			t.Errorf("after %s the output is %.80q", method, got)
		}
		for _, want := range []string{method, `"verbatimPrompts":true`, `"modeId":"default"`, `"text":"Standing instructions`, "/be brief"} {
			if !strings.Contains(heard(t, s), want) {
				t.Errorf("the program never got %s:\n%s", want, heard(t, s))
			}
		}
	}
}

func TestOnlyAConversationWithNoFinishedTurnMayBeReplaced(t *testing.T) {
	s := newSession(t, nil)
	wantReason(t, run(t.Context(), open(t, puppet(t, s, script{"session/prompt": {"exit"}}, ""), s), false).err, "ended")

	forgetful := puppet(t, s, script{"session/load": {refusal}}, "")
	o := run(t.Context(), open(t, forgetful, s), false)
	if o.err != nil || len(o.entries[api.EntryNotice]) != 1 {
		t.Fatalf("got %+v, want a new conversation and a notice", o)
	}
	_, err := forgetful.Open(t.Context(), s)
	wantReason(t, err, "could not resume")
}

func TestPermissionsShowTheChangeAndAreAnsweredByKind(t *testing.T) {
	asking := script{"session/prompt": {
		update(`"sessionUpdate":"tool_call","toolCallId":"1","title":"dshnode: whoami","kind":"edit","rawInput":{"server":"dshnode"},` +
			`"content":[{"type":"diff","path":"/f","oldText":"a\nb\nc\n","newText":"a\nB\nc\n"}]`),
		`{"jsonrpc":"2.0","id":"p","method":"session/request_permission","params":{"sessionId":"c","toolCall":{"toolCallId":"1"},"options":[` +
			`{"optionId":"allow","name":"a","kind":"allow_always"},{"optionId":"yes","name":"b","kind":"reject_once"},{"optionId":"no","name":"c","kind":"allow_once"}]}}`,
		"wait", endTurn,
	}}
	for allow, option := range map[bool]string{true: "no", false: "yes"} {
		s := newSession(t, nil)
		o := run(t.Context(), open(t, puppet(t, s, asking, ""), s), allow)
		must.OK(t, o.err)
		want := engine.Permission{Action: engine.Write, Tool: "edit", Subject: "/f", Detail: "dshnode: whoami\n/f\n-b\n+B\nserver: dshnode"}
		want.Caution = s.WriteCaution("/f")
		if !slices.Equal(o.asked, []engine.Permission{want}) || !strings.Contains(heard(t, s), `"optionId":"`+option+`"`) {
			t.Errorf("allow=%v: asked %q, and the program got\n%s", allow, o.asked, heard(t, s))
		}
	}
}

func TestTokensCountEachOnce(t *testing.T) {
	for _, usage := range []string{
		`"inputTokens":100,"cachedReadTokens":60,"outputTokens":10,"thoughtTokens":4`,
		`"inputTokens":40,"cachedReadTokens":60,"outputTokens":6,"thoughtTokens":4`,
	} {
		s := newSession(t, nil)
		e := puppet(t, s, script{"session/prompt": {`"result":{"stopReason":"end_turn","usage":{"totalTokens":110,` + usage + `}}`}}, "")
		if o := run(t.Context(), open(t, e, s), false); o.spent != (api.Tokens{Input: 100, Output: 10}) {
			t.Errorf("%s: got %+v", usage, o)
		}
	}
}

func TestCancelEndsAProgramThatIgnoresIt(t *testing.T) {
	t.Parallel()
	s := newSession(t, nil)
	a := open(t, puppet(t, s, script{"session/prompt": {say("busy")}}, ""), s)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := a.Run(ctx, engine.Turn{Prompt: "go", Heard: func() {}, Record: func(api.EntryKind, string, string) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestGeminiSaysWhyAHomesPathClosesItsFiles(t *testing.T) {
	for _, c := range []struct {
		home           string
		files, notices int
	}{{"a,b:c", 1, 1}, {"a,b:c", 0, 0}, {"a,b", 1, 0}} {
		s := newSession(t, nil)
		puppet(t, s, nil, "")
		e := must.Get(configure(acp.Gemini(), fmt.Sprintf("command: [%q, puppet]\nenv: {SCRIPT: script, GORACE: atexit_sleep_ms=0}", s.MCP.Command[0])))(t)
		s.FilesDir, s.MCP = filepath.Join(t.TempDir(), c.home), engine.Server{}
		notices := 0
		must.Get(open(t, e, s).Run(t.Context(), engine.Turn{
			Prompt: "look", Files: make([]api.LocalFile, c.files), Heard: func() {}, Spent: func(api.Tokens) {},
			Record: func(kind api.EntryKind, _, text string) {
				if kind == api.EntryNotice && strings.Contains(text, "both a comma and a colon") {
					notices++
				}
			},
		}))(t)
		if notices != c.notices {
			t.Errorf("%+v: got %d notices", c, notices)
		}
	}
}
