package faults

import (
	"context"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
)

// ReadInboxes fills in Inboxes from the nodes, by name. The news of the last endings may still be on its way, so it
// reads on while an asker seems untold, for as long as patience lasts.
func (h *History) ReadInboxes(ctx context.Context, nodes map[string]*client.Client, patience time.Duration) error {
	h.Inboxes = map[string][]api.InboxItem{}
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		for name, c := range nodes {
			items, err := emptyInbox(ctx, c)
			if err != nil {
				return err
			}
			h.Inboxes[name] = append(h.Inboxes[name], items...)
		}
		if len(Check(*h)[NeverTold]) == 0 || time.Now().After(deadline) {
			return nil
		}
	}
}

// emptyInbox returns the failures that wait for a node's person. It dismisses them, since a list shows only so many at once.
func emptyInbox(ctx context.Context, c *client.Client) (all []api.InboxItem, _ error) {
	for {
		inbox, err := c.Inbox(ctx, api.Follow{})
		failures := slices.DeleteFunc(inbox.Items, func(it api.InboxItem) bool { return it.Kind != api.InboxDelivery })
		if err != nil || len(failures) == 0 {
			return all, err
		}
		var seen api.Dismissal
		for _, it := range failures {
			all, seen.IDs = append(all, it), append(seen.IDs, it.ID)
		}
		if _, err := c.Dismiss(ctx, seen); err != nil {
			return all, err
		}
	}
}
