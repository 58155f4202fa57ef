package server

import (
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

type ofTicket struct {
	Ticket string `path:"ticket" doc:"A ticket's id, which is not the ticket itself."`
}

func peerOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "newTicket", Route: "POST /v1/tickets", Does: "pair", Doc: "Make a single-use ticket for pairing.", Answers: created("The ticket."),
		}, newTicket),

		declare(Spec{
			ID: "listTickets", Route: "GET /v1/tickets", Does: "list tickets", Doc: "List the open tickets.",
			Answers: ok("The tickets that can still be redeemed, the first to expire first."),
		}, listTickets),

		declare(Spec{
			ID: "cancelTicket", Route: "DELETE /v1/tickets/{ticket}", Does: "cancel a ticket",
			Doc: "Cancel a ticket that nobody has redeemed.", Answers: ok("The cancelled ticket."),
		}, func(c *call, in ofTicket) (api.OpenTicket, error) { return c.Weave.CancelTicket(in.Ticket) }),

		declare(Spec{
			ID: "awaitTicket", Route: "GET /v1/tickets/{ticket}/peer", Does: "pair",
			Doc: "Wait until a ticket is redeemed, is cancelled or expires.", Answers: ok("The node that redeemed it."),
		}, func(c *call, in ofTicket) (api.Peer, error) {
			p, err := c.Weave.AwaitTicket(c.ctx, in.Ticket)
			if err == nil && p.Room != nil {
				p.Room = new(c.Rooms.AwaitJoining(c.ctx, *p.Room, c.Weave.Self().ID, p.ID))
			}
			return p, err
		}),

		declare(Spec{
			ID: "redeem", Route: "POST /v1/peers", Does: "pair", Doc: "Pair by redeeming a ticket.", Answers: created("The new peer."),
		}, func(c *call, in body[api.Redemption]) (api.Peer, error) {
			p, err := c.Weave.Redeem(c.ctx, in.Body.Ticket, in.Body.Grants)
			if err == nil && p.Room != nil {
				p.Room = new(c.Rooms.AwaitJoining(c.ctx, *p.Room, p.ID, c.Weave.Self().ID))
			}
			return p, err
		}),

		declare(Spec{
			ID: "introduce", Route: "POST /v1/introductions", Does: "introduce nodes", Doc: "Pair nodes that this one manages with each other.",
			Answers: ok("What became of each pair. Without `all`, a failure is an error instead."),
		}, func(c *call, in body[api.Introduce]) ([]api.Introduction, error) {
			return c.server.introducer.Introduce(c.ctx, in.Body)
		}),

		declare(Spec{
			ID: "listPeers", Route: "GET /v1/peers", Callers: Anyone, Does: "list peers", Doc: "List the paired nodes.", Answers: ok("The peers."),
		}, func(c *call, _ none) ([]api.Peer, error) { return c.Weave.Peers(), nil }),

		declare(Spec{
			ID: "allowPeer", Route: "POST /v1/peers/{peer}/allow", Does: "change a peer's grants", Doc: "Give a peer grants.", Answers: ok("The peer."),
		}, func(c *call, in toPeer[api.GrantList]) (api.Peer, error) {
			return c.Weave.SetGrants(in.Peer, in.Body.Grants, true)
		}),

		declare(Spec{
			ID: "denyPeer", Route: "POST /v1/peers/{peer}/deny", Does: "change a peer's grants", Doc: "Take grants back.", Answers: ok("The peer."),
		}, func(c *call, in toPeer[api.GrantList]) (api.Peer, error) {
			return c.Weave.SetGrants(in.Peer, in.Body.Grants, false)
		}),

		declare(Spec{
			ID: "renamePeer", Route: "POST /v1/peers/{peer}/rename", Does: "rename a peer",
			Doc: "Change the name by which this node knows a peer.", Answers: ok("The peer."),
		}, func(c *call, in toPeer[api.Naming]) (api.Peer, error) { return c.Weave.Rename(in.Peer, in.Body.Name) }),

		declare(Spec{
			ID: "confirmPeer", Route: "POST /v1/peers/{peer}/confirm", Does: "confirm a peer",
			Doc: "Let a peer connect again after a restore, or take back a node that was reported lost.", Answers: ok("The peer."),
		}, func(c *call, in ofPeer) (api.Peer, error) { return c.Losses.Confirm(in.Peer) }),

		declare(Spec{
			ID: "removePeer", Route: "DELETE /v1/peers/{peer}", Does: "unpair", Doc: "Unpair.", Answers: ok("The former peer."),
		}, func(c *call, in ofPeer) (api.Peer, error) { return c.Weave.Remove(c.ctx, in.Peer) }),

		declare(Spec{
			ID: "showRelay", Route: "GET /v1/relay", Does: "see the relay", Doc: "Say whether the node is a relay, and which one it uses.",
			Answers: ok("The relay settings, and the state of the relay in use."),
		}, func(c *call, _ none) (api.Relay, error) { return c.Weave.Relay(), nil }).managed(),

		declare(Spec{
			ID: "serveRelay", Route: "POST /v1/relay/serve", Does: "serve as a relay", Doc: "Relay for this node's peers.",
			Answers: ok("It is stored, and lasts across restarts."),
		}, func(c *call, _ none) (api.Relay, error) {
			err := c.Weave.ServeRelay(true)
			return c.Weave.Relay(), err
		}).managed(),

		declare(Spec{
			ID: "useRelay", Route: "POST /v1/relay/use", Does: "choose a relay", Doc: "Use a peer as a relay.",
			Answers: ok("The peer keeps a place for this node."),
		}, func(c *call, in body[api.RelayChoice]) (api.Relay, error) {
			if usertext.Fold(in.Body.Peer) == "" { // to weave that means stop, which a script's unset variable must not do
				return api.Relay{}, api.Errorf(api.Invalid, "no peer was named; give its id or its name")
			}
			return c.Weave.UseRelay(c.ctx, in.Body.Peer)
		}).managed().forPeer(useRelayOn),

		declare(Spec{
			ID: "stopRelay", Route: "POST /v1/relay/stop", Does: "stop relaying", Doc: "Stop serving as a relay, and stop using one.",
			Answers: ok("Both have stopped."),
		}, func(c *call, _ none) (api.Relay, error) {
			if err := c.Weave.ServeRelay(false); err != nil {
				return api.Relay{}, err
			}
			return c.Weave.UseRelay(c.ctx, "")
		}).managed(),
	}
}

func newTicket(c *call, in body[api.NewTicket]) (t api.Ticket, err error) {
	ttl := in.Body.TTLSeconds * float64(time.Second)
	if ttl < 0 || ttl >= math.MaxInt64 {
		return api.Ticket{}, api.Errorf(api.Invalid, "a ticket can't last %g seconds; give a time such as 15 minutes", in.Body.TTLSeconds)
	}
	var room api.RoomRef
	if in.Body.Room != "" {
		if room, err = c.Rooms.ForTicket(in.Body.Room); err != nil {
			return t, err
		}
	}
	t, err = c.Weave.NewRoomTicket(in.Body.Grants, time.Duration(math.Ceil(ttl)), room.ID)
	t.Room = room
	return t, err
}

func listTickets(c *call, _ none) ([]api.OpenTicket, error) {
	tickets, err := c.Weave.Tickets()
	for i, t := range tickets {
		if t.Room.ID != "" {
			if room, _ := c.Rooms.Show(c.who, t.Room.ID); room.Owner.ID == c.Weave.Self().ID {
				tickets[i].Room.Name = room.Name
			}
		}
	}
	return tickets, err
}

// useRelayOn names the relay by its id, since the peer may know it by another name.
func useRelayOn(c *call, in body[api.RelayChoice]) (_ api.Relay, err error) {
	if in.Body.Peer, err = c.nodeID(in.Body.Peer); err != nil {
		return api.Relay{}, err
	}
	if in.Body.Peer == c.on.ID {
		return api.Relay{}, api.Errorf(api.Invalid, "%s can't be its own relay; name another node", c.on.Name)
	}
	raw, err := json.Marshal(in.Body)
	if err != nil {
		return api.Relay{}, err
	}
	return runOn[api.Relay](c, c.on.Ref(), c.request.URL.RequestURI(), raw)
}
