package client

import (
	"context"

	"dshnode/node/api"
)

// LosePeer unpairs a lost node, bars what it wrote, and tells the other peers. Again, it says how that stands.
func (c *Client) LosePeer(ctx context.Context, ref string) (api.Loss, error) {
	return call[api.Loss](ctx, c, post("/v1/peers/{peer}/lost", ref))
}

// Losses lists the nodes that this one takes for lost.
func (c *Client) Losses(ctx context.Context) ([]api.Loss, error) {
	return call[[]api.Loss](ctx, c, get("/v1/losses"))
}
