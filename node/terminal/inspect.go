package terminal

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"dshnode/node/api"
)

// Inspect reads what Connect leaves in a program's settings, and changes nothing. It returns no check
// for a program that is not connected. With a check that passes comes the dshnode that the program
// would start.
func Inspect(program api.Program, home string) (check *api.Check, executable string) {
	if _, err := os.UserHomeDir(); err != nil {
		return nil, ""
	}
	c, again := api.Check{Name: "program", Subject: string(program)}, fmt.Sprintf("run `dshnode connect %s`", program)
	command, name, err := registered(program)
	if err != nil {
		return new(c.Warn("its settings can't be read: "+err.Error(), "mend that file; if the program was connected, "+again)), ""
	}
	if len(command) == 0 {
		return nil, ""
	}
	ours := &connection{Setup: Setup{Executable: command[0], Home: home}}
	if !slices.Equal(command[1:], ours.serverArgs()) {
		return new(c.Warn("it is connected, but not to this home", "to use this home, "+again)), ""
	}
	if program == api.ClaudeCode {
		if detail, fix := ours.inspectHooks(); detail != "" {
			return new(c.Fail(detail, cmp.Or(fix, again))), ""
		}
	}
	if _, err := exec.LookPath(name); err != nil {
		return new(c.Warn("it is connected, but `"+name+"` is not on the PATH", "install it, or "+again+" with --undo")), ""
	}
	if ours.lacksTurnHooks(program) {
		return new(c.Warn("it has no hook that tells of the end of a turn, so its messages stay `handed`", again)), ""
	}
	return new(c.Pass("connected to this home")), ours.Executable
}

// registered returns the command of our MCP server in a program's settings, if it is there, and the
// name of the program's own command.
func registered(program api.Program) (command []string, name string, err error) {
	commandOf := func(s server) []string {
		if s.Command == "" {
			return nil
		}
		return append([]string{s.Command}, s.Args...)
	}
	inJSON := func(path string) ([]string, error) {
		d, err := readDocument(path)
		if err != nil {
			return nil, err
		}
		return commandOf(decode[server](find(&d.root, "mcpServers", serverName))), nil
	}
	switch program {
	case api.ClaudeCode:
		command, err = inJSON(claudeStatePath())
		return command, "claude", err
	case api.Gemini:
		command, err = inJSON(geminiPath())
	case api.Codex:
		f, err := readFile(codexPath())
		if err != nil {
			return nil, "", err
		}
		entry, _, err := codexEntry(f.text)
		if err != nil {
			return nil, "", f.leftAlone(err)
		}
		if entry != nil {
			command = commandOf(*entry)
		}
	case api.Opencode:
		for _, path := range opencodePaths() {
			d, err := readDocument(path)
			if err != nil {
				return nil, "", err
			}
			if found := decode[[]string](find(&d.root, "mcp", serverName, "command")); len(found) > 0 {
				command = found
			}
		}
	}
	return command, string(program), err
}

// inspectHooks says why Claude Code would not be woken, or nothing. No fix means to connect again.
func (c *connection) inspectHooks() (detail, fix string) {
	settings, err := readDocument(claudeSettingsPath())
	if err != nil {
		return err.Error(), "mend that file"
	}
	if decode[bool](find(&settings.root, "disableAllHooks")) {
		return "its hooks are turned off, so mail can't wake it", "turn off disableAllHooks in " + settings.path
	}
	if changesHooks(settings, c.editClaudeSettings) {
		return "the hooks that wake it are missing from " + settings.path + ", or out of date", ""
	}
	return "", ""
}

// lacksTurnHooks is true of a Codex or a Gemini CLI that works, but can't say when a turn has ended.
func (c *connection) lacksTurnHooks(program api.Program) bool {
	lacks := func(path string, edit func(*document)) bool {
		d, err := readDocument(path)
		return err != nil || changesHooks(d, edit)
	}
	return program == api.Codex && lacks(codexHooksPath(), c.editCodexHooks) || program == api.Gemini && lacks(geminiPath(), c.editGeminiHooks)
}
