package main

import (
	"cmp"
	"context"

	"dshnode/node/api"
)

func (a *app) relay() command {
	show := func(r api.Relay, err error) error {
		return a.confirm(r, err, "%s %s.", cmp.Or(a.peerFlag, "This node"), relayRoles(r))
	}
	return a.withPeerFlag(a.withPeerFlags(command{
		use:   "relay",
		short: "Join nodes that can't reach each other, through one that both can.",
		long: `A relay carries encrypted traffic for its own peers, and for nobody else. Nodes move to a direct
connection when they can make one. With no command, this shows the node's relay.`,
		example: `dshnode relay serve      # on a machine that the others can reach
dshnode relay use vps    # on each machine behind a router`,
		prints: api.Relay{},
		run:    func(ctx context.Context, _ []string) error { return show(a.node.Relay(ctx)) },
		sub: []command{{
			use:     "serve",
			short:   "Relay for this node's peers.",
			long:    "They must be able to reach this node directly. It lasts across restarts.",
			example: "dshnode relay serve\ndshnode relay serve --peer vps",
			prints:  api.Relay{},
			run:     func(ctx context.Context, _ []string) error { return show(a.node.ServeRelay(ctx)) },
		}, {
			use:     "use PEER",
			short:   "Be reachable through a peer that is a relay.",
			long:    "It returns once that peer holds a place for this node. It replaces any other relay, and lasts across restarts.",
			example: "dshnode relay use vps\ndshnode relay use vps --peer desk",
			prints:  api.Relay{},
			run:     func(ctx context.Context, args []string) error { return show(a.node.UseRelay(ctx, args[0])) },
		}, {
			use:     "stop",
			short:   "Stop being a relay, and stop using one.",
			example: "dshnode relay stop",
			prints:  api.Relay{},
			run:     func(ctx context.Context, _ []string) error { return show(a.node.StopRelay(ctx)) },
		}},
	}))
}

// relayRoles describes the node's relaying, as the rest of a sentence that starts with the node.
func relayRoles(r api.Relay) text {
	const serves = "relays for its peers"
	switch {
	case r.Uses == nil && r.Serving:
		return serves
	case r.Uses == nil:
		return "is no relay, and uses none"
	}
	uses := withDetail(textf("uses the relay %s, which is %s", bold(r.Uses.Name), state(r.State)), r.Detail)
	if r.Serving {
		return serves + ", and " + uses
	}
	return uses
}
