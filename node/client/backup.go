package client

import (
	"context"
	"io"
)

// Backup streams a backup of the node, which holds its key. If it stops part of the way, a read
// fails. The caller closes it.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	resp, err := c.open(ctx, get("/v1/backup"))
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}
