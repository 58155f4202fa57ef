package server

import (
	"fmt"

	"dshnode/node/api"
)

// aboutOperations change what a room says of itself.
func aboutOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "renameRoom", Route: "POST /v1/rooms/{room}/rename", Does: "rename a room",
			Doc: "Give a room another name, on every node in it.", Answers: ok("The room."),
		}, renameRoom).managed(),

		declare(Spec{
			ID: "setBrief", Route: "POST /v1/rooms/{room}/brief", Does: "set a room's brief",
			Doc: "Replace a room's standing instructions for its agents. The room has them as `brief`.", Answers: ok("The brief."),
		}, func(c *call, in toRoom[api.NewBrief]) (api.Brief, error) {
			brief, err := c.Rooms.SetBrief(c.who, in.Room, in.Body.Text)
			return orAsOwnerWith(c, in.Room, in.Body, brief, err, func(set api.Brief, r api.Room) bool { return r.Brief != nil && r.Brief.Seq >= set.Seq })
		}).managed(),

		declare(Spec{
			ID: "clearBrief", Route: "DELETE /v1/rooms/{room}/brief", Does: "clear a room's brief",
			Doc: "Leave a room with no brief.", Answers: ok("The brief, with no text."),
		}, func(c *call, in ofRoom) (api.Brief, error) {
			brief, err := c.Rooms.ClearBrief(c.who, in.Room)
			return orAsOwner(c, in.Room, brief, err, func(_ api.Brief, r api.Room) bool { return r.Brief == nil })
		}).managed(),
	}
}

func renameRoom(c *call, in toRoom[api.Naming]) (api.Room, error) {
	renamed, refusal := c.Rooms.Rename(c.who, in.Room, in.Body.Name)
	renamed, err := orAsOwnerWith(c, in.Room, in.Body, renamed, refusal, func(theirs, ours api.Room) bool { return ours.Name == theirs.Name })
	if err != nil || refusal == nil {
		return renamed, err
	}
	ours, err := c.Rooms.Show(c.who, renamed.ID)
	if err != nil {
		return ours, fmt.Errorf("the room was renamed, but %w", err)
	}
	ours.Name = renamed.Name // in case the link has yet to hear
	return ours, nil
}
