package client

import (
	"context"
	"net/url"

	"dshnode/node/api"
)

// NewWorker starts a worker for the session that the client speaks as. It waits for the person's answer, unless a rule gives it.
func (c *Client) NewWorker(ctx context.Context, n api.NewWorker) (api.Worker, error) {
	if err := api.CheckText(n.Task); err != nil && n.Task != "" { // far past the limit, the node's reason would be lost
		return api.Worker{}, err
	}
	return call[api.Worker](ctx, c, post("/v1/workers").with(n))
}

// DismissSession archives a session, and interrupts its turn if it has one.
func (c *Client) DismissSession(ctx context.Context, ref string) (api.Session, error) {
	return call[api.Session](ctx, c, post("/v1/sessions/{session}/archive", ref).where(url.Values{"cancel": {"true"}}))
}
