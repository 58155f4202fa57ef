package client

import (
	"context"
	"net/url"
	"time"

	"dshnode/node/api"
)

// NewSession creates a managed session.
func (c *Client) NewSession(ctx context.Context, s api.NewSession) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions").with(s))
}

// CreateSession is NewSession with the rest of the answer: its membership of the room, and any warning.
func (c *Client) CreateSession(ctx context.Context, s api.NewSession) (api.CreatedSession, error) {
	return call[api.CreatedSession](ctx, c, post("/v1/sessions").with(s))
}

// Advise says whether a new session would share its checkout. It creates nothing.
func (c *Client) Advise(ctx context.Context, s api.NewSession) (api.Advice, error) {
	return call[api.Advice](ctx, c, post("/v1/advice").with(s))
}

// Sessions lists this node's sessions or, if peer is not empty, that peer's.
func (c *Client) Sessions(ctx context.Context, peer string, archived bool) ([]api.Session, error) {
	query := url.Values{}
	if peer != "" {
		query.Set("peer", peer)
	}
	if archived {
		query.Set("archived", "true")
	}
	return call[[]api.Session](ctx, c, get("/v1/sessions").where(query))
}

// Send puts a message straight into a session's inbox. Without a key it gets a random one.
func (c *Client) Send(ctx context.Context, s api.Send) (api.Sent, error) {
	return submit[api.Sent](ctx, c, post("/v1/deliveries").with(&s), s.Text, s.Attach, &s.Key)
}

// Deliveries returns the node's most recent deliveries. A limit of 0 means the node's default.
func (c *Client) Deliveries(ctx context.Context, limit int) ([]api.LoggedDelivery, error) {
	query := url.Values{}
	setNumber(query, "limit", limit)
	return call[[]api.LoggedDelivery](ctx, c, get("/v1/deliveries").where(query))
}

// SentTo returns the person's most recent direct messages to the session with this id, on whichever node.
func (c *Client) SentTo(ctx context.Context, id string) ([]api.LoggedDelivery, error) {
	return call[[]api.LoggedDelivery](ctx, c, get("/v1/deliveries").where(url.Values{"to": {id}}))
}

// SessionApprovals returns the approvals that concern a session: the open ones, and those that ended lately.
func (c *Client) SessionApprovals(ctx context.Context, ref string) ([]api.Approval, error) {
	return call[[]api.Approval](ctx, c, get("/v1/sessions/{session}/approvals", ref))
}

// Transcript returns a session's entries after a cursor, waiting up to wait if there are none yet.
func (c *Client) Transcript(ctx context.Context, ref string, after uint64, wait time.Duration) (api.Transcript, error) {
	query := url.Values{}
	setNumber(query, "after", after)
	setWait(query, wait)
	return call[api.Transcript](ctx, c, get("/v1/sessions/{session}/transcript", ref).where(query))
}

// CancelSession interrupts a session's running turn.
func (c *Client) CancelSession(ctx context.Context, ref string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/cancel", ref))
}

// RetrySession runs a session's last failed or interrupted turn again.
func (c *Client) RetrySession(ctx context.Context, ref string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/retry", ref))
}

// CancelDelivery is CancelSession, refused if it would end the turn of any other message.
func (c *Client) CancelDelivery(ctx context.Context, session, messageID string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/cancel", session).where(url.Values{"message": {messageID}}))
}

// RetryDelivery runs the failed or interrupted message with this id again.
func (c *Client) RetryDelivery(ctx context.Context, session, messageID string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/retry", session).where(url.Values{"message": {messageID}}))
}

// ArchiveSession archives a session, or brings it back.
func (c *Client) ArchiveSession(ctx context.Context, ref string, archived bool) (api.Session, error) {
	if archived {
		return call[api.Session](ctx, c, post("/v1/sessions/{session}/archive", ref))
	}
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/unarchive", ref))
}

// DeleteSession removes a session for good. It is refused while the session's worktree has uncommitted work.
func (c *Client) DeleteSession(ctx context.Context, ref string) (api.DeletedSession, error) {
	return call[api.DeletedSession](ctx, c, remove("/v1/sessions/{session}", ref))
}

// RenameSession changes a session's title.
func (c *Client) RenameSession(ctx context.Context, ref, title string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/rename", ref).with(api.Naming{Name: title}))
}

// Session returns one of this node's sessions.
func (c *Client) Session(ctx context.Context, ref string) (api.Session, error) {
	return call[api.Session](ctx, c, get("/v1/sessions/{session}", ref))
}

// SetPreset changes the preset of a session that has had no message yet.
func (c *Client) SetPreset(ctx context.Context, ref, preset string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/preset", ref).with(api.PresetChoice{Preset: preset}))
}

// Presets lists the node's presets, each with the engine that it runs on.
func (c *Client) Presets(ctx context.Context) ([]api.Preset, error) {
	return call[[]api.Preset](ctx, c, get("/v1/presets"))
}

// Engines lists the node's engines.
func (c *Client) Engines(ctx context.Context) ([]api.Engine, error) {
	return call[[]api.Engine](ctx, c, get("/v1/engines"))
}
