package acp

import (
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
)

// Codex returns the engine "codex", which drives Codex through codex-acp.
func Codex() engine.Engine {
	return shipped{driver{
		// The other modes write inside the workspace unasked.
		settings: settings{Command: []string{"codex-acp"}, Mode: "read-only"},
		id:       "codex", name: "Codex", summary: "OpenAI's Codex, through codex-acp.",
		install: "run `npm install -g @openai/codex @agentclientprotocol/codex-acp`",
		login:   "run `codex login`",
		prepare: prepareCodex, mcpServer: codexServer, watch: watchCodex,
	}}
}

func prepareCodex(s engine.Session) ([]string, error) {
	// Only a configured model may be one that Codex doesn't list, such as another provider's.
	config, err := amend(s.Env, "CODEX_CONFIG", func(config map[string]any) {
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

// watchCodex goes by the thread's status: most errors arrive as the model's words, in a turn that ends well.
func watchCodex(u sdk.SessionUpdate, h *health) {
	if u.SessionInfoUpdate == nil {
		return
	}
	meta, _ := u.SessionInfoUpdate.Meta.Value()
	if extension[struct{ ThreadStatus struct{ Type string } }](meta, "codex").ThreadStatus.Type == "systemError" {
		h.trouble = "the thread ended in an error"
	}
}
