package client

import (
	"context"
	"net/url"
	"strconv"

	"dshnode/node/api"
)

// PauseSession stops a session's turn and holds its inbox. It returns once the turn has stopped.
func (c *Client) PauseSession(ctx context.Context, ref string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/pause", ref))
}

// ResumeSession ends a session's pause, whether a person or a usage limit began it.
func (c *Client) ResumeSession(ctx context.Context, ref string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/resume", ref))
}

// ResumeWithLimit gives a session, or its lead, another limit of tokens, or with 0 none, and resumes it.
func (c *Client) ResumeWithLimit(ctx context.Context, ref string, maxTokens int64) (api.Session, error) {
	query := url.Values{"maxTokens": {strconv.FormatInt(maxTokens, 10)}}
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/resume", ref).where(query))
}

// PauseAll pauses every session that is not archived, and returns them.
func (c *Client) PauseAll(ctx context.Context) ([]api.Session, error) {
	return call[[]api.Session](ctx, c, post("/v1/pause"))
}

// ResumeAll resumes every paused session, and returns those.
func (c *Client) ResumeAll(ctx context.Context) ([]api.Session, error) {
	return call[[]api.Session](ctx, c, post("/v1/resume"))
}

// PauseRoom pauses each of a room's sessions that is on this node, or on a peer that has given it the grant manage.
func (c *Client) PauseRoom(ctx context.Context, room string) ([]api.Steered, error) {
	return call[[]api.Steered](ctx, c, post("/v1/rooms/{room}/pause", room))
}

// ResumeRoom resumes the sessions that PauseRoom would pause.
func (c *Client) ResumeRoom(ctx context.Context, room string) ([]api.Steered, error) {
	return call[[]api.Steered](ctx, c, post("/v1/rooms/{room}/resume", room))
}

// ResetSession gives a session a fresh conversation.
func (c *Client) ResetSession(ctx context.Context, ref string, r api.Reset) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/reset", ref).with(r))
}

// Retryable lists a session's failed and interrupted messages that can run again, oldest first.
func (c *Client) Retryable(ctx context.Context, ref string) ([]api.Retryable, error) {
	return call[[]api.Retryable](ctx, c, get("/v1/sessions/{session}/retryable", ref))
}

// RetryAll runs them again in their order, but for those that somebody stopped on purpose.
func (c *Client) RetryAll(ctx context.Context, ref string) (api.Retried, error) {
	return call[api.Retried](ctx, c, post("/v1/sessions/{session}/retry-all", ref))
}

// Drain has the node start no new turn, and stop when the running ones have ended. It returns at once, and so
// also works on a peer.
func (c *Client) Drain(ctx context.Context) (api.Drain, error) {
	return call[api.Drain](ctx, c, post("/v1/drain"))
}

// DownDrained is Drain that returns as Down does, once another node could start in the home. If ctx ends first,
// the node goes on draining.
func (c *Client) DownDrained(ctx context.Context) error {
	return c.do(ctx, post("/v1/down").where(url.Values{"drain": {"true"}}))
}
