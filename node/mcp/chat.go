package mcp

import (
	"cmp"
	"context"
	"fmt"

	"dshnode/node/api"
	"dshnode/node/client"
)

type createArgs struct {
	Name string `json:"name"`
}

func chatCreate(ctx context.Context, c *client.Client, a createArgs) (any, error) {
	room, err := c.CreateRoom(ctx, a.Name)
	return showRoom(room, 0), err
}

type joinArgs struct {
	Room  string `json:"room"`
	Alias string `json:"alias,omitempty" jsonschema:"your name in the room"`
}

func chatJoin(ctx context.Context, c *client.Client, a joinArgs) (any, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	if status.Session == nil {
		return nil, api.Errorf(api.Forbidden, "only a session can join a room with this tool")
	}
	me, err := c.Invite(ctx, a.Room, api.Invitation{Session: status.Session.ID, Alias: a.Alias})
	if err != nil {
		return nil, err
	}
	if me.State == api.MemberHeld {
		return held(me), nil
	}
	room, err := c.Room(ctx, a.Room)
	shown := showRoom(room, 0)
	shown.You = me.Alias
	return shown, err
}

type inviteArgs struct {
	Room      string `json:"room"`
	SessionID string `json:"sessionId"      jsonschema:"id or title"`
	Peer      string `json:"peer,omitempty" jsonschema:"the node it is on, if another"`
}

func chatInvite(ctx context.Context, c *client.Client, a inviteArgs) (any, error) {
	m, err := c.Invite(ctx, a.Room, api.Invitation{Session: a.SessionID, Peer: a.Peer})
	if m.State == api.MemberHeld {
		return held(m), err
	}
	return showMember(m), err
}

func held(m api.Member) any {
	how := "`dshnode approval list` there, and then `dshnode approval allow ID`"
	if m.Approval != "" {
		how = "`dshnode approval allow " + m.Approval + "` in a terminal of their own; you can't run it for them"
	}
	return struct {
		member
		Note string `json:"note"`
	}{showMember(m), fmt.Sprintf("Not in the room yet: the person on %s must accept first. Tell your user to run %s. "+
		"Don't repeat the call.", m.Node.Name, how)}
}

type sendArgs struct {
	Room     string   `json:"room"`
	Text     string   `json:"text,omitempty"`
	Mentions []string `json:"mentions,omitempty" jsonschema:"aliases or ids to wake, or all"`
	ReplyTo  string   `json:"replyTo,omitempty"  jsonschema:"message id; by default what woke you"`
	Now      bool     `json:"now,omitempty"      jsonschema:"interrupt their turns"`
	Files    []string `json:"files,omitempty" jsonschema:"paths to attach"`
	Changes  bool     `json:"changes,omitempty" jsonschema:"attach your unpushed git work as a patch"`
}

type posted struct {
	ID         string           `json:"id"`
	State      api.MessageState `json:"state"`
	Delivered  int              `json:"delivered"` // how many inboxes it is known to have reached
	Deliveries []delivery       `json:"deliveries,omitempty"`
	attached
	Note     string   `json:"note,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

func chatSend(ctx context.Context, c *client.Client, a sendArgs) (any, error) {
	m, err := c.Post(ctx, a.Room, api.Post{
		Text: a.Text, Mentions: a.Mentions, ReplyTo: cmp.Or(a.ReplyTo, api.ReplyToWake), Now: a.Now, Attach: api.Attach{Paths: a.Files, Changes: a.Changes},
	})
	result := posted{ID: m.ID, State: m.State, Deliveries: showDeliveries(m.Deliveries), Warnings: fit(m.Warnings, pageBytes/4)}
	result.attached = showFiles("", m.ID, m.Files, pageBytes/8)
	waits := m.State == api.Queued
	for _, d := range m.Deliveries {
		switch d.State {
		case api.Delivered, api.Running, api.Done, api.Handed:
			result.Delivered++
		case api.Pending, api.Held:
			waits = true
		default:
		}
	}
	if m.State == api.Queued && len(m.Files) > 0 {
		result.Note = "Sent. The node has its own copy of the files, and the post appears once they have crossed. Don't send it again or wait."
	} else if waits {
		result.Note = "It is stored, and goes on by itself. Don't send it again."
	}
	return result, err
}
