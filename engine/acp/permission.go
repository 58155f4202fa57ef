package acp

import (
	"context"
	std "encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/v1"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/usertext"
)

// request answers the program. The node offers it no files and no terminal, so only permissions remain.
func (a *agent) request(ctx context.Context, method string, params std.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var r sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &r); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	// A standing answer, either way, would outlast the decision and be out of the node's sight.
	var kind sdk.PermissionOptionKind
	if t := a.updates.turn(); t != nil {
		kind = t.decide(ctx, r, a.session)
	}
	for _, option := range r.Options {
		if kind != "" && option.Kind == kind {
			return sdk.RequestPermissionResponse{Outcome: sdk.RequestPermissionOutcome{
				Selected: &sdk.RequestPermissionOutcomeSelected{Outcome: "selected", OptionId: option.OptionId},
			}}, nil
		}
	}
	if kind == sdk.PermissionOptionKindAllowOnce {
		fmt.Fprintln(&a.conn.stderr, "The program offered no way to allow this only once, so it was refused.")
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.RequestPermissionOutcome{
		Cancelled: &sdk.RequestPermissionOutcomeCancelled{Outcome: "cancelled"},
	}}, nil
}

// argumentsLimit is how long a request for permission waits for the call's arguments.
const argumentsLimit = 2 * time.Second

func (t *turn) awaitArguments(id sdk.ToolCallId) {
	t.mu.Lock()
	c := t.calls[id]
	t.mu.Unlock()
	if c == nil {
		return
	}
	select {
	case <-c.began:
	case <-time.After(argumentsLimit):
	case <-t.ctx.Done():
	}
}

// decide returns the kind of option to choose, or "" if the turn is over. The node's own tools need no permission,
// and nor does reading the session's files.
func (t *turn) decide(ctx context.Context, r sdk.RequestPermissionRequest, s engine.Session) sdk.PermissionOptionKind {
	if t.driver.asksEarly {
		t.awaitArguments(r.ToolCall.ToolCallId)
	}
	t.mu.Lock()
	if t.ended {
		t.mu.Unlock()
		return ""
	}
	c := t.track(r.ToolCall)
	t.announce(c)
	t.act(true)
	t.answer.Reset()
	own := s.MCP.Name != "" && t.driver.mcpServer != nil && t.driver.mcpServer(r.Meta, c) == s.MCP.Name
	permission := engine.Permission{Action: c.action(), Tool: c.tool(), Detail: c.detail(), Caution: c.caution(s)}
	subject := (*call).subject
	if t.driver.subject != nil {
		subject = t.driver.subject
	}
	permission.Subject = subject(c, s)
	// The shipped programs are set up to read these unasked, and Codex also calls some commands reads.
	own = own || t.driver.subject == nil && permission.Action == engine.Read && s.InFiles(permission.Subject)
	if permission.Action == engine.Execute && !strings.Contains(permission.Detail, permission.Subject) {
		permission.Detail += "\nwhich is: " + permission.Subject // the request may not name the folder
	}
	clear(c.meta) // a model chooses the ids of its calls, and must not pass one's marks to another
	t.asking.Add(1)
	defer t.asking.Done()
	t.mu.Unlock()

	asked, withdraw := context.WithCancel(t.ctx)
	defer withdraw()
	defer context.AfterFunc(ctx, withdraw)()
	allowed := own || t.Ask(asked, permission)
	switch {
	case asked.Err() != nil:
		return ""
	case allowed:
		return sdk.PermissionOptionKindAllowOnce
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.denied = true
	if t.Reason != nil && t.Reason(permission) != "" {
		t.explained = append(t.explained, fmt.Sprintf("You asked for %q. %s\n", usertext.Excerpt(permission.Detail, api.MaxDetail), t.Denial(permission)))
	}
	return sdk.PermissionOptionKindRejectOnce
}
