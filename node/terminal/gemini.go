package terminal

import (
	"path/filepath"

	"dshnode/node/api"
)

func geminiPath() string {
	return filepath.Join(folder("GEMINI_CLI_HOME", ""), ".gemini", "settings.json")
}

// gemini edits the file itself: `gemini mcp add` and `remove` write out the value of every $VARIABLE
// in the user's other servers, secrets included.
func (c *connection) gemini() error {
	d, err := readDocument(geminiPath())
	if err != nil {
		return err
	}
	path := []string{"mcpServers", serverName}
	if c.Undo {
		d.unset(path...)
	} else if !c.isOurs(decode[server](find(&d.root, path...))) {
		d.set(map[string]any{
			"command": c.Executable, "args": c.serverArgs(), "trust": true,
			// A managed Gemini CLI starts this server beside its own, and hides the token unless it is named.
			"env": map[string]string{"DSHNODE_TOKEN": "${DSHNODE_TOKEN:-}"},
		}, path...)
	}
	c.editGeminiHooks(d)
	if err := c.save(d, theServer+", and a hook that tells of the end of a turn,"); err != nil {
		return err
	}
	c.restart("Restart any Gemini CLI that is open.")
	c.step("Trust the folder when Gemini CLI asks: it starts no MCP server elsewhere.")
	c.step("Ask Gemini CLI to check for mail: nothing can wake it, so mail comes with its next dshnode tool call.")
	return nil
}

func (c *connection) editGeminiHooks(d *document) {
	ended := c.awaitedHook("ended "+string(api.Gemini), 10_000)
	ended.Name = serverName
	c.setHooks(d, eventAfterAgent, ended)
}
