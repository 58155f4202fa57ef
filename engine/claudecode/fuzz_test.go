package claudecode

import (
	"bufio"
	"context"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/v1"

	"dshnode/engine"
	"dshnode/node/api"
)

// FuzzOutput takes a turn through any output. Lines split as the library splits them, only a result
// ends the turn, and a permission shows the command that would run.
func FuzzOutput(f *testing.F) {
	f.Add(`{"type":"system","subtype":"init","mcp_servers":[{"name":"x"}]}` + "\r\n" +
		`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","input":{}}]}}` + "\n" +
		`{"type":"user","message":{"content":[{"type":"tool_result","content":"a"}]}}` + "\n" +
		`{"type":"stream_event","event":{"usage":{"output_tokens":3}}}` + "\n" + `{"type":"result","is_error":true,"api_error_status":429}`)
	f.Add(`{"type":"control_request","request":{"tool_name":"Bash","input":{"command":"a\nb","Command":"c"}}}`)
	f.Fuzz(func(t *testing.T, output string) {
		split := func(by bufio.SplitFunc) (all []string) {
			lines := bufio.NewScanner(iotest.OneByteReader(strings.NewReader(output)))
			for lines.Split(by); lines.Scan(); {
				all = append(all, lines.Text())
			}
			return all
		}
		lines := split(longLines())
		if want := split(bufio.ScanLines); !slices.Equal(lines, want) {
			t.Fatalf("got the lines %q, want %q", lines, want)
		}
		run := &turn{agent: &agent{}, calls: map[string]string{}, Turn: engine.Turn{
			Heard:  func() {},
			Record: func(api.EntryKind, string, string) {},
			Spent: func(more api.Tokens) {
				if more.Input < 0 || more.Output < 0 {
					t.Fatalf("it spent %+v", more)
				}
			},
		}}
		run.answered = true // so that nothing is saved
		for _, line := range lines {
			var e event
			if _ = json.Unmarshal([]byte(line), &e); e.Type == "control_request" {
				var args map[string]any
				_ = json.Unmarshal(e.Request.Input, &args)
				command, _ := args["command"].(string)
				if p := permission(e.Request.Tool, e.Request.Input); e.Request.Tool == "Bash" && !strings.HasPrefix(p.Detail, command) {
					t.Fatalf("%q is shown as %q", command, p.Detail)
				}
			} else if ended, _ := run.handle(context.Background(), e); ended && e.Type != "result" {
				t.Fatalf("%s ended the turn", line)
			}
		}
	})
}
