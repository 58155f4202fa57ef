package acp

import (
	"strings"

	"github.com/go-json-experiment/json/v1"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/quota"
)

// Codex returns the engine "codex", which drives Codex through codex-acp.
func Codex() engine.Engine {
	return shipped{driver{
		// The other modes write inside the workspace unasked.
		settings: settings{Command: []string{"codex-acp"}, Mode: "read-only"},
		id:       "codex", name: "Codex", summary: "OpenAI's Codex, through codex-acp.",
		install: "run `npm install -g @openai/codex @agentclientprotocol/codex-acp`",
		login:   "run `codex login`",
		prepare: prepareCodex, mcpServer: codexServer, watch: watchCodex, aside: codexAside, answersLast: true,
		toolsOff: codexToolsOff, toolsLost: codexToolsLost, subject: codexSubject,
		retry: codexRetry, patience: quota.Patience, lastMessageOnly: true,
	}}
}

func prepareCodex(s engine.Session) ([]string, error) {
	// Only a configured model may be one that Codex doesn't list, such as another provider's.
	config, err := amendJSONVariable(s.Env, "CODEX_CONFIG", func(config map[string]any) {
		if s.Model != "" {
			config["model"] = s.Model
		}
	})
	// Otherwise a server of the same name in the user's Codex settings would replace ours, and
	// call the node without the session's token.
	return []string{config, "DISABLE_MCP_CONFIG_FILTERING=true"}, err
}

func codexServer(request sdk.Meta, c *call) string {
	// The marks show that codex-acp built the input, with the model's arguments one level down.
	var input struct{ Server string }
	if !extension[bool](request, "is_mcp_tool_approval") || !extension[bool](c.meta, "is_mcp_tool_call") ||
		json.Unmarshal(c.input, &input) != nil {
		return ""
	}
	return input.Server
}

func codexSubject(c *call, s engine.Session) string {
	switch c.action() {
	case engine.Other:
		// Its own tools of this kind ask for more rights, which a name says nothing about.
		if extension[bool](c.meta, "is_mcp_tool_call") {
			return engine.ToolSubject(c.argument("server"), c.argument("tool"))
		}
		return ""
	case engine.Execute:
		// codex-acp leaves a command that needed both kinds of quotes as one quoted word, which
		// can't be told from a program with an odd name.
		if strings.IndexAny(c.argument("command"), `"'`) == 0 {
			return ""
		}
	}
	return c.subject(s)
}

// codexStartup starts the id of a call that reports an MCP server's failed start.
const codexStartup = "mcp_startup."

func codexToolsLost(u sdk.SessionUpdate, server string) bool {
	return u.ToolCall != nil && u.ToolCall.Title == "mcp__"+server+"__startup" && codexAside(u)
}

// codexAside reports whether an update is a warning or an error of Codex's own. Those have no id.
func codexAside(u sdk.SessionUpdate) bool {
	return u.AgentMessageChunk != nil && u.AgentMessageChunk.MessageId == nil ||
		u.ToolCall != nil && u.ToolCall.Status == sdk.ToolCallStatusFailed && strings.HasPrefix(string(u.ToolCall.ToolCallId), codexStartup)
}

// codexNews is what codex-acp adds to an update of the session's information.
type codexNews struct {
	ThreadStatus struct{ Type string }
	Error        struct {
		AdditionalDetails string
		WillRetry         bool
	}
}

func newsIn(u sdk.SessionUpdate) codexNews {
	if u.SessionInfoUpdate == nil {
		return codexNews{}
	}
	meta, _ := u.SessionInfoUpdate.Meta.Value()
	return extension[codexNews](meta, "codex")
}

// watchCodex goes by the thread's status: most errors arrive as the model's words, in a turn that ends well.
func watchCodex(u sdk.SessionUpdate, h *health) {
	switch newsIn(u).ThreadStatus.Type {
	case "active":
		h.taken = true
	case "systemError":
		h.trouble = threadFailed
	}
}

// codexRetry knows that Codex sleeps for as long as a 429's Retry-After says.
func codexRetry(u sdk.SessionUpdate) (said string, unknownWait bool) {
	if e := newsIn(u).Error; e.WillRetry {
		return e.AdditionalDetails, strings.Contains(e.AdditionalDetails, "status: 429")
	}
	return "", false
}
