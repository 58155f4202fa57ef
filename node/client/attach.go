package client

import (
	"context"
	"encoding/json"

	"dshnode/node/api"
)

// As returns a client of the same node that speaks as the session that token belongs to.
func (c *Client) As(token string) *Client {
	return &Client{header: headerFor(token), transport: c.transport}
}

func programPost(path string, refs ...string) request {
	r := post(path, refs...)
	r.ofProgram = true
	return r
}

// Attach finds or makes a conversation's session, and records how it stands. It does not keep the
// session open: Hold does.
func (c *Client) Attach(ctx context.Context, a api.AttachRequest) (api.AttachAnswer, error) {
	return call[api.AttachAnswer](ctx, c, programPost("/v1/attachments").with(a))
}

// Claim takes an attached session's waiting mail, which may be none.
func (c *Client) Claim(ctx context.Context, session string, claim api.Claim) (api.Mail, error) {
	return call[api.Mail](ctx, c, programPost("/v1/sessions/{session}/claim", session).with(claim))
}

// Progress reports on a tracked claim. It is safe to repeat.
func (c *Client) Progress(ctx context.Context, session string, p api.Progress) error {
	return c.do(ctx, programPost("/v1/sessions/{session}/progress", session).with(p))
}

// EndTurn says that a program's turn has ended. A conversation that is no session is passed over.
func (c *Client) EndTurn(ctx context.Context, end api.TurnEnd) (api.TurnEndAnswer, error) {
	return call[api.TurnEndAnswer](ctx, c, programPost("/v1/turn-ends").with(end))
}

// Typed says that an attached session's user has typed a prompt, which ends its confinement.
func (c *Client) Typed(ctx context.Context, session string) error {
	return c.do(ctx, programPost("/v1/sessions/{session}/typed", session))
}

// Identify says as whom a shell speaks. It refuses an agent's shell whose session it can't tell.
func (c *Client) Identify(ctx context.Context, s api.Shell) (api.Identity, error) {
	return call[api.Identity](ctx, c, programPost("/v1/identity").with(s))
}

// Tools lists the definitions of the agents' tools.
func (c *Client) Tools(ctx context.Context) ([]api.Tool, error) {
	return call[[]api.Tool](ctx, c, get("/v1/tools"))
}

// CallTool calls a tool as the client's session.
func (c *Client) CallTool(ctx context.Context, name string, arguments json.RawMessage) (api.ToolResult, error) {
	return call[api.ToolResult](ctx, c, post("/v1/tools/{tool}", name).with(arguments))
}
