package acp

import (
	"os"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
)

// askingMode is the agent that is added to opencode's own, all of which act unasked. An agent's
// rules come after the user's and the project's, so neither can loosen it by accident.
const askingMode = "dshnode-ask"

// OpenCode returns the engine "opencode".
func OpenCode() engine.Engine {
	return shipped{driver{
		settings: settings{Command: []string{"opencode", "acp"}, Mode: askingMode},
		id:       "opencode", name: "opencode", summary: "opencode, with any provider that it knows.",
		install: "run `npm install -g opencode-ai`",
		login:   "run `opencode auth login`",
		prepare: prepareOpenCode, filesInstructions: true, watch: watchOpenCode,
		checkMCPStart: true, subject: openCodeSubject, asksEarly: true, lastMessageOnly: true, servesHTTP: true,
	}}
}

func prepareOpenCode(s engine.Session) ([]string, error) {
	// The last rule that matches wins, and "*_*", which stands for every MCP tool, sorts first.
	// Subagents are denied because they would run under rules of their own.
	rules := map[string]any{
		"*_*": "ask", "bash": "ask", "edit": "ask", "webfetch": "ask", "websearch": "ask", "codesearch": "ask",
		"task": "deny",
	}
	for _, tool := range s.Tools {
		rules[s.MCP.Name+"_"+tool.Name] = "allow"
	}
	if s.FilesDir != "" {
		outside := map[string]string{}
		for _, dir := range s.FilesDirs() {
			outside[dir+"/*"] = "allow"
		}
		// It asks before it reads a file with a name such as prod.env, and may then give its path from the workspace.
		end := filepath.Join(filepath.Base(filepath.Dir(s.FilesDir)), filepath.Base(s.FilesDir))
		rules["external_directory"], rules["read"] = outside, map[string]string{"*/" + end + "/*": "allow"}
	}
	// In a file, the text is safe from the {file:…} and {env:…} that opencode expands in settings.
	instructions := filepath.Join(s.StateDir, "instructions.md")
	if err := os.MkdirAll(s.StateDir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(instructions, []byte(s.Instructions), 0o600); err != nil {
		return nil, err
	}
	config, err := amendJSONVariable(s.Env, "OPENCODE_CONFIG_CONTENT", func(config map[string]any) {
		section(config, "agent")[askingMode] = map[string]any{"mode": "primary", "permission": rules}
		section(config, "experimental")["continue_loop_on_deny"] = true // so that it can report a refusal
		files, _ := config["instructions"].([]any)
		config["instructions"] = append(files, instructions)
	})
	return []string{config}, err
}

// openCodeSubject goes by the call as it began, since only that names a command's folder.
func openCodeSubject(c *call, s engine.Session) string {
	switch c.action() {
	case engine.Execute:
		if c.running == nil || c.running.argument("command") != c.argument("command") {
			return ""
		}
		return c.running.subject(s)
	case engine.Other:
		// A call's first title is its tool's name, and a request has that title only if it is for
		// the tool as such. Others are for a folder outside the workspace, or for going on in a loop.
		if c.running == nil || c.running.action() != engine.Other || c.title != c.firstTitle {
			return ""
		}
		if server, tool, _ := strings.Cut(c.title, "_"); strings.HasPrefix(server, engine.UserPrefix) {
			return engine.ToolSubject(server, tool)
		}
		return c.title
	}
	return c.subject(s)
}

// maxAnswers leaves room for the messages of a compaction.
const maxAnswers = 6

// watchOpenCode bounds its retries. After a cut stream it asks the model again, at once and for ever,
// which shows only as one new message after another with no tool call between.
func watchOpenCode(u sdk.SessionUpdate, h *health) {
	if u.ToolCall != nil {
		h.answers = 0
	}
	if c := u.AgentMessageChunk; c != nil && c.MessageId != nil && *c.MessageId != h.message {
		h.message = *c.MessageId
		if h.answers++; h.answers > maxAnswers {
			h.trouble, h.mustStop = streamInterrupted, true
		}
	}
}

func section(config map[string]any, key string) map[string]any {
	inner, ok := config[key].(map[string]any)
	if !ok {
		inner = map[string]any{}
		config[key] = inner
	}
	return inner
}
