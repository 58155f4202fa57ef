package client

import (
	"bufio"
	"bytes"
	"context"
	"iter"
	"net/url"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
)

// Status describes the node.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return call[api.Status](ctx, c, get("/v1/status"))
}

// Examine has the node try all that it depends on. It calls each peer, and sends a short prompt
// through each engine that a session uses.
func (c *Client) Examine(ctx context.Context) ([]api.Check, error) {
	return call[[]api.Check](ctx, c, post("/v1/checks"))
}

// Down stops the node, and returns once another could start in its home.
func (c *Client) Down(ctx context.Context) error { return c.do(ctx, post("/v1/down")) }

// Approvals lists the open approvals that the node's person may decide: its own, and then its peers'.
func (c *Client) Approvals(ctx context.Context) ([]api.Approval, error) {
	return call[[]api.Approval](ctx, c, get("/v1/approvals"))
}

// RecentApprovals lists the approvals that ended last, of those that Approvals would have listed, newest first.
func (c *Client) RecentApprovals(ctx context.Context) ([]api.Approval, error) {
	return call[[]api.Approval](ctx, c, get("/v1/approvals/recent"))
}

// Approval returns one approval, open or ended.
func (c *Client) Approval(ctx context.Context, id string) (api.Approval, error) {
	return call[api.Approval](ctx, c, get("/v1/approvals/{approval}/state", id))
}

// Decide answers an approval, of this node or of a peer.
func (c *Client) Decide(ctx context.Context, id string, allow bool) (api.Approval, error) {
	return call[api.Approval](ctx, c, post("/v1/approvals/{approval}/"+verdict(allow), id))
}

// AllowAlways allows a permission prompt, and stores the rule that it offers, if it offers one.
func (c *Client) AllowAlways(ctx context.Context, id string) (api.Approval, error) {
	return call[api.Approval](ctx, c, post("/v1/approvals/{approval}/allow", id).where(url.Values{"always": {"true"}}))
}

// AllowByRule allows a permission prompt, and stores a rule with this pattern.
func (c *Client) AllowByRule(ctx context.Context, id, pattern string) (api.Approval, error) {
	return call[api.Approval](ctx, c, post("/v1/approvals/{approval}/allow", id).where(url.Values{"rule": {pattern}}))
}

// Deny denies an approval. The agent of a permission prompt is told the reason, if there is one.
func (c *Client) Deny(ctx context.Context, id, reason string) (api.Approval, error) {
	return call[api.Approval](ctx, c, post("/v1/approvals/{approval}/deny", id).where(url.Values{"reason": {reason}}))
}

// Rules lists the standing permissions of the node's sessions.
func (c *Client) Rules(ctx context.Context) ([]api.StandingRule, error) {
	return call[[]api.StandingRule](ctx, c, get("/v1/rules"))
}

// Revoke ends a rule.
func (c *Client) Revoke(ctx context.Context, id string) (api.StandingRule, error) {
	return call[api.StandingRule](ctx, c, remove("/v1/rules/{rule}", id))
}

func verdict(allow bool) string {
	if allow {
		return "allow"
	}
	return "deny"
}

// Events yields the node's changes. It starts with one change for each topic, with no id: whoever
// reads again on those misses nothing. Unless the loop is left first, it ends with an error.
func (c *Client) Events(ctx context.Context) iter.Seq2[api.Change, error] {
	return func(yield func(api.Change, error) bool) {
		resp, err := c.open(ctx, get("/v1/events"))
		if err != nil {
			yield(api.Change{}, err)
			return
		}
		defer resp.Body.Close()
		lines := bufio.NewScanner(resp.Body)
		for lines.Scan() {
			var change api.Change
			data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
			if ok && json.Unmarshal(data, &change) == nil && !yield(change, nil) {
				return
			}
		}
		yield(api.Change{}, broken(ctx, api.Errorf(api.Stopping, "the node has stopped")))
	}
}
