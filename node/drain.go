package node

import (
	"context"
	"time"

	"dshnode/node/api"
	"dshnode/node/work"
)

const (
	// lastPosts is how long a drained node waits for its peers to have what its last turns said.
	lastPosts = 30 * time.Second
	// drainAnswer lets the answer to a peer that asked for the drain leave before the network stops.
	drainAnswer = 250 * time.Millisecond
)

// drain lets no new turn start, and has the node stop when the running ones have ended.
func (n *Node) drain() (api.Drain, error) {
	if err := n.bridge.Drain(); err != nil {
		return api.Drain{}, err
	}
	defer n.drains.Raise()
	waiting, err := n.bridge.Draining()
	if err != nil {
		return api.Drain{}, err
	}
	return *waiting, nil
}

// stopWhenDrained does nothing until drain is called. The node serves meanwhile, since its turns need their tools.
func (n *Node) stopWhenDrained(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-n.drains:
	}
	defer n.stop()
	n.options.Log.Info().Msg("draining: the node stops when its running turns have ended")
	work.Sleep(ctx, drainAnswer)
	if err := n.bridge.AwaitTurns(ctx); err == nil {
		ctx, cancel := context.WithTimeout(ctx, lastPosts)
		defer cancel()
		n.rooms.Flush(ctx)
		n.bridge.Direct.Flush(ctx)
	}
}
