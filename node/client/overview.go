package client

import (
	"context"
	"net/url"

	"dshnode/node/api"
)

// Overview lists the live sessions of the node and of each peer that it manages or, after On, of that peer alone.
func (c *Client) Overview(ctx context.Context) ([]api.LiveSession, error) {
	o, err := call[api.Overview](ctx, c, get("/v1/ps"))
	return o.Sessions, err
}

// RecentOverview is Overview for a caller that asks again and again. A peer's part may be a second old.
func (c *Client) RecentOverview(ctx context.Context) ([]api.LiveSession, error) {
	o, err := call[api.Overview](ctx, c, get("/v1/ps").where(url.Values{"recent": {"true"}}))
	return o.Sessions, err
}
