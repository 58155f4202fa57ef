package server

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/attention"
)

type (
	followInbox struct {
		Since uint64 `query:"since" doc:"The cursor of the previous answer. It waits for the list to differ from that one."`
		wait
	}
	ofItem struct {
		Item string `path:"item" doc:"The id of an item of the inbox."`
	}
)

func inboxOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "inbox", Route: "GET /v1/inbox", Does: "read the person's inbox", Doc: "List all that waits for the person, here and on managed peers.",
			Answers: ok("Each node's newest 200 of each kind. It asks no other node."),
		}, func(c *call, in followInbox) (api.Inbox, error) {
			return c.inbox().List(c.ctx, api.Follow{Since: in.Since, Wait: in.Wait})
		}).managed().forPeer(func(c *call, _ followInbox) (api.Inbox, error) {
			list, err := runOn[api.Inbox](c, c.on.Ref(), c.request.URL.RequestURI(), nil)
			c.Inbox.Advise(list.Items, c.on.Ref())
			return list, err
		}),

		declare(Spec{
			ID: "inboxItem", Route: "GET /v1/inbox/items/{item}", Does: "read the person's inbox", Doc: "Show one item of the inbox.",
			Answers: ok("The item. A mention has its whole text, and stays unread."),
		}, func(c *call, in ofItem) (api.InboxItem, error) {
			return c.inbox().Item(c.ctx, in.Item, c.itemOn)
		}).managed().forPeer(func(c *call, _ ofItem) (api.InboxItem, error) {
			it, err := runOn[api.InboxItem](c, c.on.Ref(), c.request.URL.RequestURI(), nil)
			one := []api.InboxItem{it}
			c.Inbox.Advise(one, c.on.Ref())
			return one[0], err
		}),

		declare(Spec{
			ID: "dismiss", Route: "POST /v1/inbox/dismiss", Does: "clear the person's inbox",
			Doc:     "Clear failed deliveries and stuck tasks from the inbox, and mark mentions read.",
			Answers: ok("How many were cleared. Managed peers follow as soon as they can. What they were about stays as it is."),
		}, func(c *call, in body[api.Dismissal]) (api.Dismissed, error) { return c.inbox().Dismiss(in.Body) }).managed(),
	}
}

// inbox returns the inbox as the caller may see it: a grant is not passed on.
func (c *call) inbox() *attention.Inbox {
	if c.manager != nil {
		return c.Inbox.For(c.manager.ID)
	}
	return c.Inbox
}

// itemOn implements attention.Fetch.
func (c *call) itemOn(ctx context.Context, peer api.NodeRef, id string) (api.InboxItem, error) {
	within := *c
	within.ctx = ctx
	return runOn[api.InboxItem](&within, peer, "/v1/inbox/items/"+id, nil)
}
