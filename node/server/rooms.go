package server

import (
	"net/http"
	"slices"

	"dshnode/node/api"
	"dshnode/node/guard"
	"dshnode/node/invite"
)

type ofMember struct {
	ofRoom
	Member string `path:"member" doc:"A member's id or alias."`
}

func roomOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "createRoom", Route: "POST /v1/rooms", Callers: Anyone, Does: "create a room",
			Doc: "Create a room that this node owns.", Answers: created("The room."),
		}, createRoom).orHeld(func(_ *call, in *body[api.Naming]) (*guard.Write, error) {
			return &guard.Write{Create: &in.Body}, nil
		}).managed().forPeer(createRoomOn),

		declare(Spec{
			ID: "importDSH", Route: "POST /v1/imports/dsh", Does: "import rooms", Doc: "Import the rooms in dsh-chat's store.",
			Answers: ok("What was imported, and what was not."),
		}, importDSH),

		declare(Spec{
			ID: "listRooms", Route: "GET /v1/rooms", Callers: Anyone, Does: "list rooms", Doc: "List rooms.",
			Answers: ok("An agent gets only the rooms that it is in."),
		}, func(c *call, _ none) ([]api.Room, error) { return c.Rooms.List(c.who) }).ifConfined(func(c *call, _ none) ([]api.Room, error) {
			rooms, err := c.Rooms.List(c.who)
			return slices.DeleteFunc(rooms, func(r api.Room) bool { return r.ID != c.agent.Within.Room }), err
		}).managed(),

		declare(Spec{
			ID: "showRoom", Route: "GET /v1/rooms/{room}", Callers: Anyone, Does: "see a room", Doc: "Get a room with its members.", Answers: ok("The room."),
		}, func(c *call, in ofRoom) (api.Room, error) { return c.Rooms.Show(c.who, in.Room) }).inOwnThread().managed(),

		declare(Spec{
			ID: "deleteRoom", Route: "DELETE /v1/rooms/{room}", Does: "delete a room", Doc: "Delete a room, with its history.",
			Answers: noContent("It is deleted."),
		}, deleteRoom).managed(),

		declare(Spec{
			ID: "transferRoom", Route: "POST /v1/rooms/{room}/transfer", Does: "transfer a room", Doc: "Begin to give a room to another owner.",
			Answers: ok("The room as its present owner sees it. There, `transfer` shows the progress until the new owner serves."),
		}, transferRoom).managed(),

		declare(Spec{
			ID: "abortTransfer", Route: "DELETE /v1/rooms/{room}/transfer", Does: "call off a transfer",
			Doc: "Call off a transfer that has not been signed.", Answers: ok("The room as its owner sees it."),
		}, abortTransfer).managed(),

		declare(Spec{
			ID: "leaveRoom", Route: "POST /v1/rooms/{room}/leave", Does: "take the node out of a room",
			Doc: "Take all of this node's members out of another node's room.", Answers: noContent("The node has left."),
		}, func(c *call, in ofRoom) (none, error) { return none{}, c.Rooms.Leave(c.ctx, c.who, in.Room) }),

		declare(Spec{
			ID: "invite", Route: "POST /v1/rooms/{room}/members", Callers: Anyone, Does: "add a member", Doc: "Add a session, or a peer's person.",
			Answers: []Outcome{{http.StatusCreated, "The member."}, {http.StatusAccepted, "The member, held for a person's approval."}},
		}, addMember).orHeld(func(c *call, in *toRoom[api.Invitation]) (*guard.Write, error) {
			// Any other invitation is held even in its own room, since that names someone outside.
			if c.agent.InOwnRoom(&in.Room) && c.agent.InvitesItself(&in.Body) {
				return nil, nil
			}
			return &guard.Write{Room: in.Room, Invite: &in.Body}, nil
		}).managed(),

		declare(Spec{
			ID: "removeMember", Route: "DELETE /v1/rooms/{room}/members/{member}", Callers: Anyone, Does: "remove a member",
			Doc: "Remove a member.", Answers: ok("The former member."),
		}, removeMember).orHeld(func(c *call, in *ofMember) (*guard.Write, error) {
			if c.agent.InOwnRoom(&in.Room) {
				return nil, nil
			}
			return &guard.Write{Room: in.Room, Remove: in.Member}, nil
		}).managed(),
	}
}

func createRoom(c *call, in body[api.Naming]) (api.Room, error) {
	made, err := c.Rooms.Create(c.who, in.Body.Name)
	if err == nil && c.manager != nil {
		return c.addManager(made)
	}
	return made, err
}

func deleteRoom(c *call, in ofRoom) (none, error) {
	theirs, linked := c.linkedRoom(in.Room)
	ended := func(_ none, r api.Room) bool { return r.State == api.RoomRevoked }
	if _, err := orAsOwner(c, in.Room, none{}, c.Rooms.Delete(c.who, in.Room), ended); err != nil || !linked {
		return none{}, err
	}
	return none{}, c.Rooms.Leave(c.ctx, c.who, theirs.ID) // whoever deletes a room keeps no copy
}

func addMember(c *call, in toRoom[api.Invitation]) (api.Member, error) {
	i := in.Body
	if c.who.IsAgent() && i.Peer != "" {
		return api.Member{}, c.agent.Hold(c.ctx, guard.Write{Room: in.Room, Invite: &i})
	}
	return c.invite(in.Room, i)
}

func (c *call) invite(room string, i api.Invitation) (api.Member, error) {
	if theirs, ok := c.linkedRoom(room); ok && i.Peer != "" {
		return c.inviteAsOwner(theirs, i)
	}
	member, err := invite.Inviter{Rooms: c.Rooms, Bridge: c.Bridge, Weave: c.Weave}.Invite(c.ctx, c.who, room, i)
	if member.State == api.MemberHeld {
		c.status = http.StatusAccepted
	}
	if err == nil && member.State == api.MemberHeld && i.Peer == "" {
		member.Approval = c.approvalToJoin(room, member.ID)
	}
	return member, err
}

// approvalToJoin returns the id of the approval that a session's place in a room waits for, if this
// node has one.
func (c *call) approvalToJoin(roomRef, session string) string {
	joining, _ := c.Rooms.Show(api.Caller{}, roomRef)
	open, _ := c.Approvals.List() // without the id, the person is told to look for it
	for _, a := range open {
		if a.Kind == api.AskInvite && a.Room == joining.ID && a.Session == session {
			return a.ID
		}
	}
	return ""
}

func removeMember(c *call, in ofMember) (api.Member, error) {
	member, err := c.Rooms.Remove(c.ctx, c.who, in.Room, in.Member)
	return orAsOwner(c, in.Room, member, err, func(gone api.Member, r api.Room) bool {
		return !hasMember(r, func(m api.Member) bool { return m.ID == gone.ID })
	})
}
