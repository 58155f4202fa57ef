package client

import (
	"context"

	"dshnode/node/api"
)

// ImportDSH has the node import the rooms in dsh-chat's store, whose path is absolute.
func (c *Client) ImportDSH(ctx context.Context, path string) (api.ImportReport, error) {
	return call[api.ImportReport](ctx, c, post("/v1/imports/dsh").with(api.Import{Path: path}))
}
