package terminal

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"
)

const (
	claudeFolderVariable = "CLAUDE_CONFIG_DIR"
	claudeRule           = "mcp__" + serverName
	// wakeSummary is what the user sees of a wake, above its byline.
	wakeSummary = "dshnode: new mail"
	// waitSeconds is 23 days: Claude Code silently ends a hook at its timeout, and its timers hold no more than 24.
	waitSeconds = 2_000_000
)

// server is an MCP server in the settings of Claude Code, Codex or Gemini CLI.
type server struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

func (c *connection) isOurs(s server) bool {
	return s.Command == c.Executable && slices.Equal(s.Args, c.serverArgs())
}

func claudeStatePath() string { return filepath.Join(folder(claudeFolderVariable, ""), ".claude.json") }

func claudeSettingsPath() string {
	return filepath.Join(folder(claudeFolderVariable, ".claude"), "settings.json")
}

func (c *connection) claude(ctx context.Context) error {
	state, err := readDocument(claudeStatePath())
	if err != nil {
		return err
	}
	settings, err := readDocument(claudeSettingsPath())
	if err != nil {
		return err
	}
	if c.editClaudeSettings(settings); settings.err != nil {
		return settings.err
	}
	before := len(c.Changed)
	if err := c.registerWithClaude(ctx, state); err != nil {
		return err
	}
	if len(c.Changed) > before { // Claude Code migrates old settings whenever it runs
		if settings, err = readDocument(settings.path); err != nil {
			return err
		}
		c.editClaudeSettings(settings)
	}
	if err := c.save(settings, "the hooks that wake a conversation, and leave to use the tools,"); err != nil {
		return err
	}
	if decode[bool](find(&settings.root, "disableAllHooks")) {
		c.step("Turn off disableAllHooks in %s, or mail waits for the next tool call.", settings.path)
	}
	c.restart("Restart any Claude Code that is open; `claude --continue` returns to its conversation.")
	return nil
}

func (c *connection) registerWithClaude(ctx context.Context, state *document) error {
	entry := find(&state.root, "mcpServers", serverName)
	if c.Undo && entry == nil || !c.Undo && c.isOurs(decode[server](entry)) {
		return nil
	}
	err := state.editBy(func() (err error) {
		if entry != nil {
			err = run(ctx, "claude", "mcp", "remove", "--scope=user", serverName)
		}
		if err != nil || c.Undo {
			return err
		}
		return run(ctx, "claude", slices.Concat([]string{"mcp", "add", "--scope=user", serverName, "--", c.Executable}, c.serverArgs())...)
	})
	if err == nil {
		c.changed(theServer, state.file)
	}
	return err
}

// editClaudeSettings leaves exactly the hooks and the rule that c wants. Claude Code has no command for either.
func (c *connection) editClaudeSettings(d *document) {
	wait := hookEntry{
		Type: "command", Command: "exec " + c.hookCommand("wait") + hookMark, Timeout: waitSeconds,
		AsyncRewake: true, RewakeMessage: "Group chat mail has come:", RewakeSummary: wakeSummary,
	}
	c.setHooks(d, eventStart, wait)
	c.setHooks(d, eventPrompt, c.awaitedHook("typed", 10), wait)
	c.setHooks(d, eventStop, wait)

	rules := find(&d.root, "permissions", "allow")
	if !c.Undo && !slices.Contains(decode[[]string](rules), claudeRule) {
		d.push(claudeRule, "permissions", "allow")
	}
	if c.Undo && d.drop(rules, func(rule *hujson.Value) bool { return decode[string](rule) == claudeRule }) {
		d.unset("permissions", "allow")
	}
}
