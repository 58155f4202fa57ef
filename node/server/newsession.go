package server

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
)

func adviseSession(c *call, in body[api.NewSession]) (api.Advice, error) {
	if err := c.expandHome(&in.Body.Workspace); err != nil {
		return api.Advice{}, err
	}
	return c.Bridge.Advise(c.ctx, in.Body)
}

func newSession(c *call, in body[api.NewSession]) (made api.CreatedSession, _ error) {
	room, err := c.roomToJoin(in.Body.Room)
	if err = cmp.Or(err, c.expandHome(&in.Body.Workspace)); err != nil {
		return made, err
	}
	in.Body.Manager = c.who.Manager
	if made.Session, err = c.Bridge.Create(c.ctx, in.Body); err != nil {
		return made, err
	}
	if len(made.SharesWith) > 0 {
		made.Warning = fmt.Sprintf("it shares its checkout with %s, so they can overwrite and commit each other's work; "+
			"--worktree gives a session its own", strings.Join(made.SharesWith, ", "))
	}
	return c.join(room, made)
}

// newSessionOn has a peer make the session, and invites it from here, where the room's name is known.
func newSessionOn(c *call, in body[api.NewSession]) (made api.CreatedSession, _ error) {
	room, err := c.roomToJoin(in.Body.Room)
	if err != nil {
		return made, err
	}
	in.Body.Room = ""
	raw, err := json.Marshal(in.Body)
	if err != nil {
		return made, err
	}
	if made, err = runOn[api.CreatedSession](c, c.on.Ref(), c.request.URL.RequestURI(), raw); api.CodeOf(err) == api.Unanswered {
		return made, fmt.Errorf("%w; look for the session there before you make it again", err)
	} else if err != nil {
		return made, err
	}
	return c.join(room, made)
}

// expandHome does for a manager's path what no shell of this machine has done.
func (c *call) expandHome(path *string) error {
	if c.manager == nil || *path != "~" && !strings.HasPrefix(*path, "~/") {
		return nil
	}
	dir, err := os.UserHomeDir()
	if err != nil {
		return api.Errorf(api.Invalid, "%v; give the workspace's absolute path", err)
	}
	*path = dir + (*path)[1:]
	return nil
}

// roomToJoin finds the room that a new session is to join, if any, and refuses one to which its invitation is bound to fail.
func (c *call) roomToJoin(ref string) (api.Room, error) {
	if ref == "" {
		return api.Room{}, nil
	}
	room, err := c.Rooms.Show(c.who, ref)
	owner, _ := c.Weave.Peer(room.Owner.ID)
	switch {
	case err != nil:
	case room.State == api.RoomRevoked:
		err = api.Errorf(api.Forbidden, "this node is no longer in room %q, so no session was made; see `dshnode room list`", room.Name)
	case room.Moving() && room.Transfer.State == api.TransferCopying:
		err = api.Errorf(api.Busy, "the room is changing owners, so nothing was done; try again in a moment")
	case room.Role != api.Link:
	case owner.State != api.Online && owner.State != api.Connecting:
		err = api.Errorf(api.Unreachable, "%s, which owns room %q, is offline; add the session when it is back", room.Owner.Name, room.Name)
	case c.on.ID != "" && c.on.ID != owner.ID && !owner.Gave(api.GrantManage):
		err = api.Errorf(api.Forbidden, "only its owner, %s, can invite another node to room %q; make the session without a room, and ask there",
			room.Owner.Name, room.Name)
	}
	return room, err
}

// join invites a new session to the room, if there is one. The session stays even if that fails, since it may have reached the owner.
func (c *call) join(room api.Room, made api.CreatedSession) (api.CreatedSession, error) {
	if room.ID == "" {
		return made, nil
	}
	member, err := c.invite(room.ID, api.Invitation{Session: made.ID, Peer: c.on.ID})
	if err != nil {
		return made, fmt.Errorf("the session %q (%s) was made, and only its invitation is left to do: %w", made.Title, made.ID, err)
	}
	made.Member, c.status = &member, http.StatusCreated
	return made, nil
}
