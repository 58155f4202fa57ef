package server

import "dshnode/node/api"

type ofPass struct {
	ofRoom
	Pass string `path:"pass" doc:"A pass's name or id."`
}

func passOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "newPass", Route: "POST /v1/rooms/{room}/passes", Does: "make a pass",
			Doc: "Add a guest to a room. The room is shared for as long as its pass is open.", Answers: created("The pass, with its secret."),
		}, func(c *call, in toRoom[api.NewPass]) (api.Pass, error) {
			p, err := c.Rooms.NewPass(c.who, in.Room, in.Body)
			return orAsOwnerWith(c, in.Room, in.Body, p, err, hasGuest)
		}).managed(),

		declare(Spec{
			ID: "listPasses", Route: "GET /v1/rooms/{room}/passes", Does: "list passes",
			Doc: "List a room's open passes.", Answers: ok("Oldest first, without their secrets."),
		}, func(c *call, in ofRoom) ([]api.Pass, error) {
			list, err := c.Rooms.Passes(c.who, in.Room)
			return orAsOwner(c, in.Room, list, err, func([]api.Pass, api.Room) bool { return true })
		}).managed(),

		declare(Spec{
			ID: "listAllPasses", Route: "GET /v1/passes", Does: "list passes",
			Doc: "List the open passes of all the rooms that this node owns.", Answers: ok("Oldest first, without their secrets."),
		}, func(c *call, _ none) ([]api.Pass, error) { return c.Rooms.AllPasses() }).managed(),

		declare(Spec{
			ID: "revokePass", Route: "DELETE /v1/rooms/{room}/passes/{pass}", Does: "revoke a pass",
			Doc: "End a pass, with its connections and its member.", Answers: ok("The former pass."),
		}, func(c *call, in ofPass) (api.Pass, error) {
			p, err := c.Rooms.RevokePass(c.who, in.Room, in.Pass)
			return orAsOwner(c, in.Room, p, err, func(p api.Pass, r api.Room) bool { return !hasGuest(p, r) })
		}).managed(),
	}
}

func hasGuest(p api.Pass, r api.Room) bool {
	return hasMember(r, func(m api.Member) bool { return m.ID == p.ID })
}
