package claudecode

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"dshnode/engine"
)

const toolsOff = "Claude Code's settings turn the node's tools off, so it can't reply: "

// checkTools goes by the event that starts a turn, which lists what the model is really offered.
func checkTools(server engine.Server, init event) error {
	offered := func(tool string) bool { return strings.HasPrefix(tool, "mcp__"+server.Name+"__") }
	if len(server.Command) == 0 || slices.ContainsFunc(init.Tools, offered) {
		return nil
	}
	at := slices.IndexFunc(init.Servers, func(s struct{ Name, Status string }) bool { return s.Name == server.Name })
	switch {
	case at < 0:
		return &engine.Failure{Reason: toolsOff + "take " + server.Name + " out of deniedMcpServers, or add it to allowedMcpServers"}
	case init.Servers[at].Status == "disabled":
		return &engine.Failure{Reason: toolsOff + "take " + server.Name + " out of the workspace's disabledMcpServers in ~/.claude.json"}
	case init.Servers[at].Status == "connected":
		return &engine.Failure{Reason: toolsOff + "remove the rule in permissions.deny that covers mcp__" + server.Name + ", or give the default agent those tools"}
	}
	return &engine.Failure{Reason: "Claude Code could not start the node's tools, so it could not reply"}
}

// Inspect asks Claude Code which tools it has in the workspace, since settings in many places can
// take them away. A message with shouldQuery off starts a turn that asks no model.
func (c claudeCode) Inspect(ctx context.Context, s engine.Session) (err error) {
	a := &agent{settings: c.settings, session: s, inspecting: true}
	if a.prepare(ctx) != nil {
		return ctx.Err() // the engine's own check reports what is wrong in every workspace
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	if err := a.start(ctx, "--no-session-persistence"); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, a.program.process.Stop)()
	note := prompt(uuid.NewString(), "This is `dshnode doctor`. Use no tool.", nil)
	note["shouldQuery"] = false
	a.program.send(note)
	for e := range a.program.events {
		if e.Type == "system" && e.Subtype == "init" {
			return checkTools(s.MCP, e)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return a.program.failure
}
