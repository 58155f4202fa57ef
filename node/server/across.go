package server

import (
	"dshnode/node/api"
	"dshnode/room"
)

type (
	acrossLimit struct {
		Limit int `query:"limit" doc:"At most this many, up to 1,000. 0 means 100."`
	}
	allTasks struct {
		State api.TaskFilter `query:"state" doc:"Only these tasks."`
		acrossLimit
	}
	allSearching struct {
		Words string `query:"words" doc:"Each is a literal substring, in any letter case, of the text or of a file's name."`
		acrossLimit
	}
)

// acrossOperations ask all of the caller's rooms.
func acrossOperations() []declaration {
	const within = " An agent gets only the rooms that it may read."
	return []declaration{
		declare(Spec{
			ID: "listAllTasks", Route: "GET /v1/tasks", Callers: Anyone, Does: "list tasks",
			Doc: "List the tasks of all rooms.", Answers: ok("The open ones and then the ended ones, each newest first." + within),
		}, func(c *call, in allTasks) (api.AllTasks, error) {
			return c.Rooms.AllTasks(c.ctx, c.across(in.Limit), in.State)
		}).evenIfConfined().managed(),

		declare(Spec{
			ID: "searchAll", Route: "GET /v1/search", Callers: Anyone, Does: "search rooms",
			Doc: "Find the messages of all rooms that have every word.", Answers: ok("Newest first." + within),
		}, func(c *call, in allSearching) (api.AllHits, error) {
			return c.Rooms.SearchAll(c.ctx, c.across(in.Limit), in.Words)
		}).evenIfConfined().managed(),
	}
}

// across keeps a confined agent to its one room, if it has one.
func (c *call) across(limit int) room.Across {
	q := room.Across{Who: c.who, Limit: limit}
	if c.agent.Confined() {
		q.Only = &c.agent.Within.Room
	}
	return q
}
