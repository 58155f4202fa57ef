package server

import "dshnode/node/api"

func lostOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "losePeer", Route: "POST /v1/peers/{peer}/lost", Does: "report a node lost",
			Doc:     "Unpair a lost node, keep what it wrote from starting turns, and tell every other peer. It is safe to repeat.",
			Answers: ok("It is stored. The peers that can be reached have had a few seconds to answer."),
		}, func(c *call, in ofPeer) (api.Loss, error) { return c.Losses.Declare(c.ctx, in.Peer) }),

		declare(Spec{
			ID: "listLosses", Route: "GET /v1/losses", Does: "list lost nodes", Doc: "List the nodes that this one takes for lost.",
			Answers: ok("Each with who has heard of it, and what it did here."),
		}, func(c *call, _ none) ([]api.Loss, error) { return c.Losses.List() }),
	}
}
