package terminal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func wantInspection(t *testing.T, program api.Program, home string, state api.Verdict, part string) {
	t.Helper()
	c, executable := Inspect(program, home)
	if c == nil || c.State != state || !strings.Contains(c.Detail, part) || (executable == "/bin/dshnode") != (state == api.CheckOK) {
		t.Errorf("%s: got %+v and %q, want %s with %q", program, c, executable, state, part)
	}
}

func TestInspectReadsWhatConnectLeaves(t *testing.T) {
	scratchHome(t)
	ours := Setup{Executable: "/bin/dshnode", Home: "/node"}
	for program, name := range map[api.Program]string{api.ClaudeCode: "claude", api.Codex: "codex", api.Gemini: "gemini", api.Opencode: "opencode"} {
		if c, _ := Inspect(program, ours.Home); c != nil {
			t.Errorf("before it is connected, %s has %+v", program, c)
		}
		switch program { // these two register a server with their own commands
		case api.ClaudeCode:
			put(t, claudeStatePath(), `{"mcpServers": {"dshnode": {"command": "/bin/dshnode", "args": ["mcp", "--home=/node"]}}}`)
			wantInspection(t, program, ours.Home, api.CheckFail, "hooks")
		case api.Codex:
			put(t, codexPath(), "[mcp_servers.dshnode]\ncommand = '/bin/dshnode'\nargs = ['mcp', '--home=/node']\n")
		}
		_, err := Connect(t.Context(), program, ours)
		must.OK(t, err)
		wantInspection(t, program, ours.Home, api.CheckWarn, "PATH")
		must.OK(t, os.WriteFile(filepath.Join(os.Getenv("PATH"), name), nil, 0o700))
		wantInspection(t, program, ours.Home, api.CheckOK, "connected")
		wantInspection(t, program, "/other", api.CheckWarn, "not to this home")
	}
	must.OK(t, os.Remove(codexHooksPath()))
	wantInspection(t, api.Codex, ours.Home, api.CheckWarn, "end of a turn")
	put(t, claudeSettingsPath(), `{"disableAllHooks": true}`)
	wantInspection(t, api.ClaudeCode, ours.Home, api.CheckFail, "turned off")
	put(t, codexPath(), "[torn")
	wantInspection(t, api.Codex, ours.Home, api.CheckWarn, "can't be read")
}
