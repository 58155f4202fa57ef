package client

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"dshnode/node/api"
)

// CreateRoom creates a room that this node owns.
func (c *Client) CreateRoom(ctx context.Context, name string) (api.Room, error) {
	return call[api.Room](ctx, c, post("/v1/rooms").with(api.Naming{Name: name}))
}

// Rooms lists the rooms that the caller can see.
func (c *Client) Rooms(ctx context.Context) ([]api.Room, error) {
	return call[[]api.Room](ctx, c, get("/v1/rooms"))
}

// Room returns one room.
func (c *Client) Room(ctx context.Context, ref string) (api.Room, error) {
	return call[api.Room](ctx, c, get("/v1/rooms/{room}", ref))
}

// RenameRoom gives a room another name, on every node in it.
func (c *Client) RenameRoom(ctx context.Context, room, name string) (api.Room, error) {
	return call[api.Room](ctx, c, post("/v1/rooms/{room}/rename", room).with(api.Naming{Name: name}))
}

// SetBrief replaces a room's standing instructions for its agents. Room returns them.
func (c *Client) SetBrief(ctx context.Context, room, text string) (api.Brief, error) {
	if err := api.CheckBrief(text); err != nil { // JSON can't carry bytes that are not UTF-8
		return api.Brief{}, err
	}
	return call[api.Brief](ctx, c, post("/v1/rooms/{room}/brief", room).with(api.NewBrief{Text: text}))
}

// ClearBrief leaves a room with no brief.
func (c *Client) ClearBrief(ctx context.Context, room string) (api.Brief, error) {
	return call[api.Brief](ctx, c, remove("/v1/rooms/{room}/brief", room))
}

// Invite adds a member to a room. While its state is held, it waits for an approval.
func (c *Client) Invite(ctx context.Context, room string, i api.Invitation) (api.Member, error) {
	return call[api.Member](ctx, c, post("/v1/rooms/{room}/members", room).with(i))
}

// RemoveMember takes a member out of a room.
func (c *Client) RemoveMember(ctx context.Context, room, member string) (api.Member, error) {
	return call[api.Member](ctx, c, remove("/v1/rooms/{room}/members/{member}", room, member))
}

// LeaveRoom takes all of this node's members out of a room that another node owns.
func (c *Client) LeaveRoom(ctx context.Context, room string) error {
	return c.do(ctx, post("/v1/rooms/{room}/leave", room))
}

// DeleteRoom deletes a room that this node owns, with its history.
func (c *Client) DeleteRoom(ctx context.Context, room string) error {
	return c.do(ctx, remove("/v1/rooms/{room}", room))
}

// Post adds a message to a room, or queues it if the owner is away. Without a key it gets a random
// one.
func (c *Client) Post(ctx context.Context, room string, p api.Post) (api.Message, error) {
	return submit[api.Message](ctx, c, post("/v1/rooms/{room}/messages", room).with(&p), p.Text, p.Attach, &p.Key)
}

// Read returns a page of a room's messages.
func (c *Client) Read(ctx context.Context, room string, q api.Read) (api.Page, error) {
	query := url.Values{}
	if q.After != nil {
		query.Set("after", strconv.FormatUint(*q.After, 10))
	}
	setNumber(query, "before", q.Before)
	setNumber(query, "limit", q.Limit)
	setWait(query, q.Wait)
	if q.Happenings {
		query.Set("happenings", "true")
	}
	if q.Unread {
		query.Set("unread", "true")
	}
	if !q.Since.IsZero() {
		query.Set("from", q.Since.UTC().Format(time.RFC3339Nano))
	}
	return call[api.Page](ctx, c, get("/v1/rooms/{room}/messages", room).where(query))
}

// MarkRead records that the person has read a room up to seq. The mark never moves back.
func (c *Client) MarkRead(ctx context.Context, room string, seq uint64) error {
	return c.do(ctx, post("/v1/rooms/{room}/read", room).with(api.Bookmark{Seq: seq}))
}

// Message returns one of a room's messages.
func (c *Client) Message(ctx context.Context, room, id string) (api.Message, error) {
	return call[api.Message](ctx, c, get("/v1/rooms/{room}/messages/{message}", room, id))
}

// LocalFiles fetches a message's files, and returns the calling session's own copies of them.
func (c *Client) LocalFiles(ctx context.Context, room, messageID string) ([]api.LocalFile, error) {
	return call[[]api.LocalFile](ctx, c, post("/v1/rooms/{room}/messages/{message}/copies", room, messageID))
}

// Outcome returns what has come of a message so far.
func (c *Client) Outcome(ctx context.Context, room, id string, f api.Follow) (api.Outcome, error) {
	query := url.Values{}
	setNumber(query, "after", f.After)
	setNumber(query, "since", f.Since)
	setWait(query, f.Wait)
	return call[api.Outcome](ctx, c, get("/v1/rooms/{room}/messages/{message}/outcome", room, id).where(query))
}
