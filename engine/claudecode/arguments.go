package claudecode

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/v1"

	"dshnode/engine"
	"dshnode/engine/statefile"
)

// builtInTools names what is in rather than what is out, since releases add tools that don't ask.
// Those left out wait for a keyboard, start turns of their own, or reach the user's other sessions.
const builtInTools = "Agent,Bash,Edit,Glob,Grep,NotebookEdit,Read,Skill,TodoWrite,WebFetch,WebSearch,Write"

// arguments also writes the files that they name.
func (a *agent) arguments() ([]string, error) {
	args := []string{
		"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
		"--replay-user-messages", "--include-partial-messages",
		"--permission-mode", a.settings.PermissionMode, "--permission-prompt-tool", "stdio",
		"--tools", builtInTools, "--strict-mcp-config",
	}
	for _, rule := range a.settings.AllowedTools {
		args = append(args, "--allowedTools="+rule)
	}
	// The commands in a skill's text run with no prompt and no hook, even when a subagent only preloads it.
	overrides := object{"disableSkillShellExecution": true}
	if a.inspecting {
		overrides["disableAllHooks"] = true
	}
	args = append(args, a.homeRules(overrides)...)
	encoded, err := json.Marshal(overrides)
	if err != nil {
		return nil, err
	}
	args = append(args, "--settings="+string(encoded))
	if model := cmp.Or(a.conversation.Model, a.session.Model); model != "" {
		args = append(args, "--model="+model)
	}
	if server := a.session.MCP; len(server.Command) > 0 {
		if err := statefile.Save(a.path(serversFile), serverConfig(append(a.session.Relays(nil), server))); err != nil {
			return nil, err
		}
		args = append(args, "--mcp-config", a.path(serversFile), "--allowedTools=mcp__"+server.Name)
	}
	if a.session.Instructions != "" {
		if err := os.WriteFile(a.path(instructionsFile), []byte(a.session.Instructions), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--append-system-prompt-file", a.path(instructionsFile))
	}
	return args, nil
}

func serverConfig(servers []engine.Server) object {
	all := object{}
	for _, server := range servers {
		env := object{}
		for _, v := range server.Env {
			name, value, _ := strings.Cut(v, "=")
			env[name] = value
		}
		all[server.Name] = object{
			"type": "stdio", "command": server.Command[0], "args": server.Command[1:], "env": env,
			"alwaysLoad": true, // the first turn waits for the tools
		}
	}
	return object{"mcpServers": all}
}

// environment is the session's, between a default that it may override and rules that it may not.
func (a *agent) environment() []string {
	env := slices.Concat([]string{"CLAUDE_CODE_MAX_RETRIES=5"}, a.session.Env, []string{
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1", // a task that ends starts a turn that the node didn't
		"CLAUDE_CODE_DISABLE_CRON=1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", // it is written unasked, and the user's own sessions obey it
	})
	dropped := []string{
		// A node that was started from inside Claude Code is no part of that session.
		"CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN",
		"CLAUDE_CODE_RESUME_INTERRUPTED_TURN", // a message would run twice
		"CLAUDE_CODE_RETRY_WATCHDOG",          // retries would have no bound
	}
	if a.keyDeclined {
		dropped = append(dropped, keyVariable)
	}
	return slices.DeleteFunc(env, func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains(dropped, name)
	})
}
