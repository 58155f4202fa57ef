package server

import (
	"dshnode/node/api"
	"dshnode/node/guard"
)

// attach makes uploads of the files that an agent names in with, which is part of w, or else holds w. Call done once the
// message has been sent, or has failed.
func (c *call) attach(w guard.Write, with *api.Attach) (warning string, done func(), err error) {
	switch named := len(with.Paths) > 0 || with.Changes; {
	case !c.who.IsAgent() && named:
		return "", nil, api.Errorf(api.Invalid, "only an agent can give `paths` or `changes`; upload each file with POST /v1/uploads and name it in "+
			"`uploads`, or use `dshnode send` with --file or --changes")
	case !c.who.IsAgent(), !named && len(with.Uploads) == 0:
		return "", func() {}, nil
	}
	warning, err = c.agent.Attach(c.ctx, w)
	return warning, func() { c.Files.Discard(with.Uploads) }, err
}

// attachInRoom is attach for a write to a room. It replaces an agent's name for the room with the id, so that its files go to
// the room that was judged.
func (c *call) attachInRoom(room *string, w guard.Write, with *api.Attach) (warning string, done func(), err error) {
	if c.who.IsAgent() && (len(with.Paths) > 0 || with.Changes) {
		r, err := c.Rooms.Show(c.who, *room)
		if err != nil {
			return "", nil, err
		}
		*room = r.ID
	}
	w.Room = *room
	return c.attach(w, with)
}
