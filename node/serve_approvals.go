package node

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/approval"
)

func (n *Node) listApprovals(*call) (any, error) { return n.desk.List() }

func (n *Node) recentApprovals(*call) (any, error) { return n.approvals.Recent() }

func decide(allow bool) operation {
	return func(n *Node, c *call) (any, error) {
		return n.desk.Decide(c.Context(), c.PathValue("approval"), allow, c.params.always)
	}
}

// decideHere answers one of this node's approvals, and waits for the write that it allows.
func (n *Node) decideHere(ctx context.Context, id string, d approval.Decision) (api.Approval, error) {
	write, err := n.heldBehind(id)
	if err != nil {
		return api.Approval{}, err
	}
	a, err := n.approvals.Decide(id, d)
	if err == nil && d.Allow && write != "" {
		err = n.awaitWrite(ctx, write, a.ID)
	}
	return a, err
}
