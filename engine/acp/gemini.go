package acp

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/proc"
)

// Gemini returns the engine "gemini", which drives Gemini CLI.
func Gemini() engine.Engine {
	return shipped{driver{
		settings: settings{Command: []string{"gemini", "--acp"}, Mode: "default"},
		id:       "gemini", name: "Gemini CLI", summary: "Google's Gemini CLI.",
		install: "run `npm install -g @google/gemini-cli`",
		login:   "run `gemini` and log in, or set GEMINI_API_KEY",
		prepare: prepareGemini, mcpServer: geminiServer, authMethod: geminiAuthMethod, watch: watchGemini,
	}}
}

// prepareGemini trusts the workspace: elsewhere Gemini starts no MCP server, so the agent couldn't answer.
func prepareGemini(engine.Session) ([]string, error) {
	return []string{"GEMINI_CLI_TRUST_WORKSPACE=true"}, nil
}

// geminiAuthMethod is for a user who has only set a key, with which Gemini starts a conversation but
// won't load one. Logging in would discard a login of another kind, so it is done only if none is chosen.
func geminiAuthMethod(env []string) string {
	home := cmp.Or(proc.Getenv(env, "GEMINI_CLI_HOME"), proc.Getenv(env, "HOME"))
	chosen, _ := os.ReadFile(filepath.Join(home, ".gemini", "settings.json")) // JSON with comments, if it exists
	if proc.Getenv(env, "GEMINI_API_KEY") == "" || bytes.Contains(chosen, []byte(`"selectedType"`)) {
		return ""
	}
	return "gemini-api-key"
}

func geminiServer(_ sdk.Meta, c *call) string {
	return extension[struct {
		MCP struct {
			Server string `json:"server_name"`
		}
	}](c.meta, "gemini-cli").MCP.Server
}

// watchGemini notices a retry after which no answer was finished: Gemini then gives up silently.
func watchGemini(u sdk.SessionUpdate, h *health) {
	switch {
	case u.AgentThoughtChunk != nil && extension[bool](u.AgentThoughtChunk.Meta, "retry"):
		h.trouble = streamInterrupted
	case u.UsageUpdate != nil:
		h.trouble = ""
	}
}
