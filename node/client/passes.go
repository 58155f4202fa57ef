package client

import (
	"context"

	"dshnode/node/api"
)

// NewPass adds a guest to a room. Only this answer has the pass's secret.
func (c *Client) NewPass(ctx context.Context, room string, p api.NewPass) (api.Pass, error) {
	return call[api.Pass](ctx, c, post("/v1/rooms/{room}/passes", room).with(p))
}

// Passes returns a room's open passes, oldest first.
func (c *Client) Passes(ctx context.Context, room string) ([]api.Pass, error) {
	return call[[]api.Pass](ctx, c, get("/v1/rooms/{room}/passes", room))
}

// AllPasses is Passes for all the rooms that the node owns.
func (c *Client) AllPasses(ctx context.Context) ([]api.Pass, error) {
	return call[[]api.Pass](ctx, c, get("/v1/passes"))
}

// RevokePass ends the pass that has this name or id.
func (c *Client) RevokePass(ctx context.Context, room, pass string) (api.Pass, error) {
	return call[api.Pass](ctx, c, remove("/v1/rooms/{room}/passes/{pass}", room, pass))
}
