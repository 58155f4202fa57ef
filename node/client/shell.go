package client

import (
	"context"
	"net/http"
	"os"
	"slices"

	"dshnode/node/api"
)

// ForShell returns a client that speaks as whoever runs this process: an attached session if this is
// its agent's shell, and otherwise the person. It asks the node before its first call, and again
// until it has had an answer, so a node that starts later is asked too.
func ForShell(home string) *Client {
	c := New(home, "")
	c.shell = true
	return c
}

// headerOf returns the header that says who makes r.
func (c *Client) headerOf(ctx context.Context, r request) (http.Header, error) {
	if !c.shell || r.ofProgram {
		return c.header, nil
	}
	if known := c.identified.Load(); known != nil {
		return *known, nil
	}
	who, err := c.Identify(ctx, ThisShell())
	if err != nil {
		return nil, err
	}
	header := headerFor(who.Token)
	c.identified.Store(&header)
	return header, nil
}

// IsAgent reports whether the client speaks as a session, and not as the person.
func (c *Client) IsAgent(ctx context.Context) (bool, error) {
	header, err := c.headerOf(ctx, request{})
	return header.Get("Authorization") != "", err
}

// ThisShell describes where this process runs.
func ThisShell() api.Shell {
	self, _ := inspect(os.Getpid())
	return describeShell(os.Getenv, self, Ancestors())
}

func inCodexSandbox(getenv func(string) string) bool {
	return getenv("CODEX_SANDBOX") != "" || getenv("CODEX_SANDBOX_NETWORK_DISABLED") != ""
}

func describeShell(getenv func(string) string, self Process, ancestors []Process) api.Shell {
	// Codex's sandbox can hide the ancestors, and gives a terminal that only the agent types into.
	// DSH's persistent shell has such a terminal too.
	agentsOwn := inCodexSandbox(getenv) || getenv("DSH_PTY_SESSION_ID") != ""
	shell := api.Shell{Marks: map[api.Program]string{}, Terminal: self.terminal != 0 && !agentsOwn}
	for program, names := range map[api.Program]struct{ mark, conversation string }{
		api.ClaudeCode: {"CLAUDECODE", "CLAUDE_CODE_SESSION_ID"},
		api.Codex:      {"CODEX_THREAD_ID", "CODEX_THREAD_ID"},
		api.Gemini:     {mark: "GEMINI_CLI"},
		api.Opencode:   {mark: "OPENCODE"},
		api.DSH:        {"DSH_SESSION_ID", "DSH_SESSION_ID"},
	} {
		if getenv(names.mark) != "" {
			shell.Marks[program] = getenv(names.conversation)
		}
	}
	// A terminal of its own and no agent's variables: a person's, even if an agent's program opened it.
	if shell.Terminal && len(shell.Marks) == 0 {
		if outside := slices.IndexFunc(ancestors, func(p Process) bool { return p.terminal != self.terminal }); outside >= 0 {
			ancestors = ancestors[:outside]
		}
	}
	for _, p := range ancestors {
		shell.Ancestors = append(shell.Ancestors, p.ID())
	}
	return shell
}
