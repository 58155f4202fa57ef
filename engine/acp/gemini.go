package acp

import (
	"path/filepath"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/proc"
	"dshnode/engine/statefile"
)

// Gemini returns the engine "gemini", which drives Gemini CLI.
func Gemini() engine.Engine {
	return shipped{driver{
		settings: settings{Command: []string{"gemini", "--acp"}, Mode: "default"},
		id:       "gemini", name: "Gemini CLI", summary: "Google's Gemini CLI.",
		install: "run `npm install -g @google/gemini-cli`",
		login:   "run `gemini` and log in, or set GEMINI_API_KEY",
		prepare: prepareGemini, mcpServer: geminiServer, trouble: geminiTrouble,
	}}
}

func prepareGemini(s engine.Session) ([]string, error) {
	// In a folder that it doesn't trust, Gemini starts no MCP server, so the agent couldn't answer.
	env := []string{"GEMINI_CLI_TRUST_WORKSPACE=true"}

	// With a key alone, Gemini starts a conversation but won't load it again. A default, unlike
	// the protocol's authenticate, changes nothing in the user's settings and yields to them.
	const defaults = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"
	if proc.Getenv(s.Env, "GEMINI_API_KEY") == "" || proc.Getenv(s.Env, defaults) != "" {
		return env, nil
	}
	path := filepath.Join(s.StateDir, "gemini-defaults.json")
	config := map[string]any{"security": map[string]any{"auth": map[string]any{"selectedType": "gemini-api-key"}}}
	return append(env, defaults+"="+path), statefile.Save(path, config)
}

func geminiServer(_ sdk.Meta, c *call) string {
	return extension[struct {
		MCP struct {
			Server string `json:"server_name"`
		}
	}](c.meta, "gemini-cli").MCP.Server
}

// geminiTrouble notices a retry after which no answer was finished: Gemini then gives up silently.
func geminiTrouble(u sdk.SessionUpdate, last string) string {
	switch {
	case u.AgentThoughtChunk != nil && extension[bool](u.AgentThoughtChunk.Meta, "retry"):
		return "stream interrupted"
	case u.UsageUpdate != nil:
		return ""
	}
	return last
}
