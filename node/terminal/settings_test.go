package terminal

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/v1"

	"github.com/tailscale/hujson"
	"pgregory.net/rapid"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func scratchHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PATH", t.TempDir())
	for _, variable := range []string{claudeFolderVariable, codexFolderVariable, "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, "")
	}
	return home
}

func put(t *testing.T, path, text string) string {
	t.Helper()
	must.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	raw, err := os.ReadFile(path)
	must.OK(t, err)
	return string(raw)
}

// editClaude edits the one file of Claude Code's for which no program is needed.
func editClaude(t *testing.T, path string, s Setup) (wrote bool) {
	t.Helper()
	d, err := readDocument(path)
	must.OK(t, err)
	(&connection{Setup: s}).editClaudeSettings(d)
	wrote, err = d.save()
	must.OK(t, err)
	return wrote
}

func TestUndoGivesBackEveryValueAndComment(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.json")
	gaps := []string{"", " ", "\n", "\n\t", "\n    ", " // é, ] }\n", "\n  /* \"a\": */ ", "  \n\n  "}
	const template = `~{~"model"~:~"café"~,~"hooks":{~"Stop":[~{"hooks":[{"command":"mine"}]}^]^},~"permissions":{"allow":[~"Read"^]^}^}~`
	rapid.Check(t, func(r *rapid.T) {
		var text strings.Builder
		for _, c := range rapid.SampledFrom([]string{template, `~{~"model":1^}~`}).Draw(r, "template") {
			if c == '^' && rapid.Bool().Draw(r, "comma") {
				text.WriteString(",")
			}
			if c == '~' || c == '^' {
				text.WriteString(rapid.SampledFrom(gaps).Draw(r, "gap"))
			} else {
				text.WriteRune(c)
			}
		}
		before := rapid.SampledFrom([]string{"", byteOrderMark}).Draw(r, "mark") + text.String() + rapid.SampledFrom([]string{"", "// end"}).Draw(r, "end")
		crlf := rapid.Bool().Draw(r, "crlf")
		if crlf {
			before = strings.ReplaceAll(before, "\n", "\r\n")
		}
		put(t, path, before)
		editClaude(t, path, Setup{Executable: "/old/dshnode", Home: "/old"})
		now := Setup{Executable: "/new/dshnode", Home: "/it's é"}
		editClaude(t, path, now)
		connected := textOf(t, path)
		switch {
		case strings.Count(connected, "/new/dshnode") != 4 || strings.Contains(connected, "/old"):
			r.Fatalf("wrong hooks in %s", connected)
		case crlf && strings.Count(connected, "\n") != strings.Count(connected, "\r\n"):
			r.Fatalf("mixed line ends in %q", connected)
		case editClaude(t, path, now):
			r.Fatalf("a repeat changed %s", connected)
		}
		editClaude(t, path, Setup{Undo: true})
		// A bracket that closed on its item's line may have been moved to one of its own.
		squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
		after := textOf(t, path)
		if _, err := hujson.Parse([]byte(strings.TrimPrefix(after, byteOrderMark) + "\n")); err != nil || squeeze(after) != squeeze(before) {
			r.Fatalf("%q became %q (%v)", before, after, err)
		}
	})
}

func TestAUsersHookInOurGroupStays(t *testing.T) {
	path := put(t, filepath.Join(t.TempDir(), "settings.json"),
		`{"hooks": {"Stop": [{"hooks": [{"command": "mine"}, {"command": "ours`+hookMark+`"}]}], "SessionStart": []}}`)
	editClaude(t, path, Setup{Undo: true})
	if got, want := textOf(t, path), `{"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}], "SessionStart": []}}`; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestLinksPermissionsAndFormSurvive(t *testing.T) {
	const before = byteOrderMark + "{\r\n\t// mine\r\n\t\"mcpServers\": {\r\n\t\t\"a\": {\"env\": {\"K\": \"$SECRET\"}} // é\r\n\t},\r\n\t\"permission\": {\r\n\t\t\"*\": \"ask\",\r\n\t},\r\n}\r\n"
	for program, name := range map[api.Program]string{api.Gemini: ".gemini/settings.json", api.Opencode: ".config/opencode/opencode.jsonc"} {
		t.Run(string(program), func(t *testing.T) {
			home := scratchHome(t)
			link, target := filepath.Join(home, name), put(t, filepath.Join(home, "dotfiles", "settings"), before)
			must.OK(t, os.Chmod(target, 0o664))
			must.OK(t, os.MkdirAll(filepath.Dir(link), 0o700))
			must.OK(t, os.Symlink(target, link))
			for i, s := range []Setup{{Executable: "/bin/dshnode", Home: "/h"}, {Executable: "/bin/dshnode", Home: "/h"}, {Undo: true}, {Undo: true}} {
				report, err := Connect(t.Context(), program, s)
				must.OK(t, err)
				if len(report.Changed) != 1-i%2 || strings.Contains(textOf(t, target), `"--home=/h"`) == s.Undo {
					t.Fatalf("run %d changed %q, and left %s", i, report.Changed, textOf(t, target))
				}
			}
			info, err := os.Stat(target)
			must.OK(t, err)
			if to, _ := os.Readlink(link); to != target || info.Mode() != 0o664 || textOf(t, target) != before {
				t.Fatalf("the link leads to %q, with the mode %v and the text %q", to, info.Mode(), textOf(t, target))
			}
		})
	}
}

func TestAProgramsOwnFolderIsUsed(t *testing.T) {
	scratchHome(t)
	other := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", other)
	_, err := Connect(t.Context(), api.Opencode, Setup{Executable: "/bin/dshnode", Home: "/h"})
	must.OK(t, err)
	var config struct {
		MCP map[string]struct{ Command []string }
	}
	must.OK(t, json.Unmarshal([]byte(textOf(t, filepath.Join(other, "opencode", "opencode.json"))), &config))
	if got := config.MCP[serverName].Command; !slices.Equal(got, []string{"/bin/dshnode", "mcp", "--home=/h"}) {
		t.Fatalf("the command is %q", got)
	}
}

func TestAnUnreadableFileIsLeftAlone(t *testing.T) {
	for _, c := range []struct {
		program           api.Program
		name, text, cause string
	}{
		{api.ClaudeCode, ".claude/settings.json", "{\n\"a\": }", "line 2"},
		{api.ClaudeCode, ".claude/settings.json", `{"hooks": {"Stop": {}}}`, `"hooks.Stop" is not a list`},
		{api.ClaudeCode, ".claude.json", `[]`, "JSON object"},
		{api.ClaudeCode, ".claude/settings.json", `{}`, "`claude` is not on the PATH"},
		{api.Codex, ".codex/config.toml", "a = 1\nb =\n", "line 2"},
		{api.Gemini, ".gemini/settings.json", `{"mcpServers": null}`, `"mcpServers" is not an object`},
		{api.Gemini, ".gemini/settings.json", "\xff\xfe{\x00}\x00", "UTF-8"},
		{api.Opencode, ".config/opencode/opencode.json", `{"mcp": {`, "EOF"},
		{api.Opencode, ".config/opencode/opencode.json", `{}`, "read-only"},
	} {
		path := put(t, filepath.Join(scratchHome(t), c.name), c.text)
		if c.cause == "read-only" {
			must.OK(t, os.Chmod(path, 0o400))
		}
		report, err := Connect(t.Context(), c.program, Setup{Executable: "/bin/dshnode", Home: "/h"})
		if err == nil || !strings.Contains(err.Error(), c.cause) || len(report.Changed) > 0 || textOf(t, path) != c.text {
			t.Errorf("%q gave the error %v and the changes %q, and became %q", c.text, err, report.Changed, textOf(t, path))
		}
	}
}

func TestCodexsApprovalGoesIntoOurEntry(t *testing.T) {
	const codexApproval = `default_tools_approval_mode = "approve"`
	const decoy = "note = '''\n[mcp_servers.dshnode]\n'''\n"
	for before, want := range map[string]string{
		decoy + "[mcp_servers.dshnode]\ncommand = 'x'\n": decoy + "[mcp_servers.dshnode]\n" + codexApproval + "\ncommand = 'x'\n",
		"mcp_servers = { dshnode = { command = 'x' } }":  "mcp_servers = { dshnode = { " + codexApproval + ", command = 'x' } }",

		"[mcp_servers.dshnode]\ndefault_tools_approval_mode = 'prompt'": "[mcp_servers.dshnode]\ndefault_tools_approval_mode = 'prompt'",
	} {
		f, err := readFile(put(t, filepath.Join(t.TempDir(), "config.toml"), before))
		must.OK(t, err)
		must.OK(t, new(connection).tuneCodex(f))
		if got := textOf(t, f.path); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOpencodesAddressIsReadFromItsCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"opencode": "", "opencode --port 0": "", "opencode --port": "", "opencode --port=80": "127.0.0.1:80",
		"opencode --hostname 0.0.0.0 --port 81": "127.0.0.1:81", "opencode --port 82 --hostname=::1": "[::1]:82",
	} {
		var got string
		if s := findOpencode(strings.Fields(line), ""); s != nil {
			got = s.address
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestTheHooksOfATurnsEndKeepTheUsersOwn(t *testing.T) {
	for program, c := range map[api.Program]struct{ name, event string }{
		api.Codex: {".codex/hooks.json", eventStop}, api.Gemini: {".gemini/settings.json", eventAfterAgent},
	} {
		t.Run(string(program), func(t *testing.T) {
			home, ours := scratchHome(t), Setup{Executable: "/bin/dshnode", Home: "/node"}
			before := `{"hooks": {"` + c.event + `": [{"hooks": [{"type": "command", "command": "mine"}]}]}}`
			path := put(t, filepath.Join(home, c.name), before)
			put(t, codexPath(), "[mcp_servers.dshnode]\ncommand = '/bin/dshnode'\nargs = ['mcp', '--home=/node']\n")
			must.Get(Connect(t.Context(), program, ours))(t)
			if text := textOf(t, path); strings.Index(text, "hook ended "+string(program)) < strings.Index(text, `"mine"`) {
				t.Fatalf("ours is missing, or before the user's: %s", text)
			}
			put(t, codexPath(), "") // only Codex itself removes its server
			must.Get(Connect(t.Context(), program, Setup{Undo: true}))(t)
			if got := textOf(t, path); got != before {
				t.Fatalf("got %s, want %s", got, before)
			}
		})
	}
}
