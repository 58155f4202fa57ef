package client

import (
	"context"
	"net/url"

	"dshnode/node/api"
)

// NewPageAddress returns a single-use address of the node's page, on loopback.
func (c *Client) NewPageAddress(ctx context.Context) (api.PageAddress, error) {
	return c.NewPageAddressAt(ctx, "")
}

// NewPageAddressAt is NewPageAddress for one of the origins that page.origins lists.
func (c *Client) NewPageAddressAt(ctx context.Context, origin string) (api.PageAddress, error) {
	query := url.Values{}
	setText(query, "origin", origin)
	return call[api.PageAddress](ctx, c, post("/v1/web").where(query))
}

// Browsers lists those that have been let into the page, oldest first.
func (c *Client) Browsers(ctx context.Context) ([]api.Browser, error) {
	return call[[]api.Browser](ctx, c, get("/v1/web/browsers"))
}

// ShutOut shuts a browser out of the page for good, its open tabs included.
func (c *Client) ShutOut(ctx context.Context, browser string) (api.Browser, error) {
	return call[api.Browser](ctx, c, remove("/v1/web/browsers/{browser}", browser))
}
