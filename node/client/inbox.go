package client

import (
	"context"
	"net/url"

	"dshnode/node/api"
)

// Inbox lists all that waits for the person. With f.Wait it first waits for the list to differ from the
// one whose cursor is f.Since.
func (c *Client) Inbox(ctx context.Context, f api.Follow) (api.Inbox, error) {
	query := url.Values{}
	setNumber(query, "since", f.Since)
	setWait(query, f.Wait)
	return call[api.Inbox](ctx, c, get("/v1/inbox").where(query))
}

// InboxItem returns one item of the inbox. A mention has its whole text, and stays unread.
func (c *Client) InboxItem(ctx context.Context, id string) (api.InboxItem, error) {
	return call[api.InboxItem](ctx, c, get("/v1/inbox/items/{item}", id))
}

// Dismiss clears failed deliveries and stuck tasks from the inbox, and marks mentions read.
func (c *Client) Dismiss(ctx context.Context, d api.Dismissal) (api.Dismissed, error) {
	return call[api.Dismissed](ctx, c, post("/v1/inbox/dismiss").with(d))
}
