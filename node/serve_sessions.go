package node

import (
	"net/http"

	"dshnode/node/api"
)

func (n *Node) newSession(c *call, s api.NewSession) (any, error) {
	c.status = http.StatusCreated
	return n.bridge.Create(s)
}

func (n *Node) listSessions(c *call) (any, error) {
	switch {
	case c.params.peer == "":
		return n.bridge.List(c.params.archived)
	case c.params.archived:
		return nil, api.Errorf(api.Invalid, "a peer doesn't show its archived sessions; list them on that node")
	}
	return n.bridge.ListOn(c.Context(), c.params.peer)
}

func (n *Node) transcript(c *call) (any, error) {
	return n.bridge.Transcript(c.Context(), c.PathValue("session"), c.params.afterOrZero(), c.params.wait)
}

func (n *Node) cancelSession(c *call) (any, error) {
	return n.bridge.Cancel(c.Context(), c.PathValue("session"))
}

func (n *Node) retrySession(c *call) (any, error) { return n.bridge.Retry(c.PathValue("session")) }

func setArchived(archived bool) operation {
	return func(n *Node, c *call) (any, error) { return n.bridge.SetArchived(c.PathValue("session"), archived) }
}

func (n *Node) renameSession(c *call, to api.Naming) (any, error) {
	return n.bridge.Rename(c.PathValue("session"), to.Name)
}

func (n *Node) send(c *call, s api.Send) (any, error) {
	who, err := n.speaker(c.who, s.As)
	if err != nil {
		return nil, err
	}
	sent, err := n.bridge.Send(c.Context(), who, s)
	if sent.State == api.Held {
		c.status = http.StatusAccepted
	}
	return sent, err
}

func (n *Node) listDeliveries(c *call) (any, error) { return n.bridge.Messages(c.who, c.params.limit) }
