package client

import (
	"context"

	"dshnode/node/api"
)

// Relay says whether the node is a relay, and which one it uses.
func (c *Client) Relay(ctx context.Context) (api.Relay, error) {
	return call[api.Relay](ctx, c, get("/v1/relay"))
}

// ServeRelay makes the node a relay for its own peers.
func (c *Client) ServeRelay(ctx context.Context) (api.Relay, error) {
	return call[api.Relay](ctx, c, post("/v1/relay/serve"))
}

// UseRelay returns once a peer that is a relay holds a place for the node.
func (c *Client) UseRelay(ctx context.Context, peer string) (api.Relay, error) {
	return call[api.Relay](ctx, c, post("/v1/relay/use").with(api.RelayChoice{Peer: peer}))
}

// StopRelay has the node stop being a relay, and stop using one.
func (c *Client) StopRelay(ctx context.Context) (api.Relay, error) {
	return call[api.Relay](ctx, c, post("/v1/relay/stop"))
}
