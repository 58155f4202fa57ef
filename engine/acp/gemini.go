package acp

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/proc"
	"dshnode/node/api"
)

// Gemini returns the engine "gemini", which drives Gemini CLI.
func Gemini() engine.Engine {
	return shipped{driver{
		settings: settings{Command: []string{"gemini", "--acp"}, Mode: "default"},
		id:       "gemini", name: "Gemini CLI", summary: "Google's Gemini CLI.",
		install: "run `npm install -g @google/gemini-cli`",
		login:   "set GEMINI_API_KEY, or run `gemini` and choose an API key, Vertex AI or a Code Assist licence; personal Google logins no longer work",
		prepare: prepareGemini, arguments: geminiArguments, mcpServer: geminiServer, authMethod: geminiAuthMethod, watch: watchGemini, answersLast: true,
		toolsOff: geminiToolsOff, checkMCPStart: true, subject: geminiSubject, filesClosed: geminiFilesClosed,
		aside: geminiAside, retry: geminiRetry, rollsBack: true,
	}}
}

// prepareGemini trusts the workspace: elsewhere Gemini starts no MCP server, so the agent couldn't answer.
//
// A folder that geminiArguments can't name is given as an editor gives its open folders, in a list that is split at colons.
func prepareGemini(s engine.Session) ([]string, error) {
	env := []string{"GEMINI_CLI_TRUST_WORKSPACE=true"}
	if strings.Contains(s.FilesDir, ",") && !strings.ContainsRune(s.FilesDir, os.PathListSeparator) {
		env = append(env, "GEMINI_CLI_IDE_WORKSPACE_PATH="+s.FilesDir)
	}
	return env, nil
}

// geminiArguments lets Gemini's tools read the session's files, since they never leave the folders that they are given.
// It splits the value at commas, and would open whatever folder the first part of such a path names.
func geminiArguments(s engine.Session) []string {
	if s.FilesDir == "" || strings.Contains(s.FilesDir, ",") {
		return nil
	}
	return []string{"--include-directories=" + s.FilesDir}
}

// geminiFilesClosed is for a folder that neither prepareGemini nor geminiArguments can name.
func geminiFilesClosed(s engine.Session) string {
	if !strings.Contains(s.FilesDir, ",") || !strings.ContainsRune(s.FilesDir, os.PathListSeparator) {
		return ""
	}
	return "Gemini CLI's file tools can't read this message's files, since the path of the node's home has both a comma and a colon. " +
		"Move the home to a path that lacks one of them."
}

// geminiAuthMethod is for a user who has only set a key, with which Gemini starts a conversation but
// won't load one. Logging in would discard a login of another kind, so it is done only if none is chosen.
func geminiAuthMethod(env []string) string {
	chosen, _ := os.ReadFile(filepath.Join(geminiHome(env), "settings.json")) // JSON with comments, if it exists
	if proc.Getenv(env, "GEMINI_API_KEY") == "" || bytes.Contains(chosen, []byte(`"selectedType"`)) {
		return ""
	}
	return "gemini-api-key"
}

// geminiMCP returns the server and the tool of a call, if it is to an MCP server.
func geminiMCP(c *call) (server, tool string) {
	mcp := extension[struct {
		MCP struct {
			Server string `json:"server_name"`
			Tool   string `json:"tool_name"`
		}
	}](c.meta, "gemini-cli").MCP
	return mcp.Server, mcp.Tool
}

func geminiServer(_ sdk.Meta, c *call) string {
	server, _ := geminiMCP(c)
	return server
}

var (
	// geminiFolder matches the note on a command that names its folder. The model wrote both the
	// folder and the description, so with one more bracket there is no telling where each ends.
	geminiFolder = regexp.MustCompile(`^\[in ([^\]]+)\]( \([^\]]*\))?( \[background\])?$`)
	// geminiFetch matches a fetch whose instructions are a URL and no more. Any words could name another.
	geminiFetch = regexp.MustCompile(`^Processing URLs and instructions from prompt: "(https?://\S*[^\s.])"$`)
)

// geminiSubject goes by the title and the note, since Gemini sends no arguments.
func geminiSubject(c *call, s engine.Session) string {
	switch c.action() {
	case engine.Execute:
		if len(c.content) != 1 {
			return ""
		}
		note := render(c.content[0])
		if strings.HasPrefix(note, "[current working directory ") {
			return c.title
		}
		if in := geminiFolder.FindStringSubmatch(note); in != nil {
			return commandIn(s, in[1], c.title)
		}
		return ""
	case engine.Fetch:
		if url := geminiFetch.FindStringSubmatch(c.title); url != nil {
			return url[1]
		}
		return ""
	case engine.Other:
		return engine.ToolSubject(geminiMCP(c))
	}
	return c.subject(s)
}

var (
	geminiMode     = regexp.MustCompile(`^\[MODE_UPDATE\] \w+$`)
	geminiRetrying = regexp.MustCompile(`(?s)^\[Retry \d+/\d+\] (.*) Retrying in \d+s\.\.\.$`)
)

func geminiAside(u sdk.SessionUpdate) bool {
	kind, text := words(u)
	return kind == api.EntryOutput && geminiMode.MatchString(text)
}

func geminiRetry(u sdk.SessionUpdate) (said string, unknownWait bool) {
	if kind, text := words(u); kind == api.EntryThought {
		if m := geminiRetrying.FindStringSubmatch(text); m != nil {
			return m[1], false
		}
	}
	return "", false
}

// geminiBlocked matches the thought in which Gemini announces a retry after a filtered answer.
var geminiBlocked = regexp.MustCompile(`^\[Retry \d+/\d+\] (SAFETY|RECITATION|OTHER)_BLOCKED`)

// watchGemini notices a last answer that was never finished, since Gemini then ends the turn as if
// all were well. It reports the tokens of each answer that reaches its end, even an empty one.
func watchGemini(u sdk.SessionUpdate, h *health) {
	switch kind, text := words(u); {
	case kind == api.EntryThought && geminiBlocked.MatchString(text):
		h.trouble = answerBlocked
	case kind == api.EntryThought && extension[bool](u.AgentThoughtChunk.Meta, "retry"):
		h.trouble, h.retried = cmp.Or(h.trouble, streamInterrupted), true
	case u.UsageUpdate != nil:
		if h.counts = true; !h.retried {
			h.trouble = ""
		}
	case u.ToolCall != nil, kind == api.EntryOutput:
		// Behind a gateway that gives no counts, the end of an answer doesn't show.
		if h.trouble = ""; h.counts || h.retried {
			h.trouble = streamInterrupted
		}
		h.counts, h.retried = h.counts || h.retried, false
	}
}
