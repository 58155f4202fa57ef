package client

import (
	"context"
	"time"

	"dshnode/node/api"
)

// Transfer begins to move a room to another node. It returns the room as its present owner sees it.
func (c *Client) Transfer(ctx context.Context, room, peer string) (api.Room, error) {
	return call[api.Room](ctx, c, post("/v1/rooms/{room}/transfer", room).with(api.NewOwner{Peer: peer}))
}

// AbortTransfer keeps a room where it is, unless its move has been signed.
func (c *Client) AbortTransfer(ctx context.Context, room string) (api.Room, error) {
	return call[api.Room](ctx, c, remove("/v1/rooms/{room}/transfer", room))
}

// AwaitTransfer follows the move that Transfer answered with until the new owner serves, and returns
// the room as this node then sees it. It carries on across restarts of any node. progress sees each
// state on the way.
func (c *Client) AwaitTransfer(ctx context.Context, begun api.Room, progress func(api.Transfer)) (api.Room, error) {
	self, err := c.Status(ctx)
	if err != nil || !begun.Moving() {
		return begun, err
	}
	giver, to := c, begun.Transfer.To
	if begun.Transfer.State != api.TransferMoved && begun.Owner.ID != self.ID {
		giver = c.On(begun.Owner.ID)
	}
	for {
		room, err := giver.Room(ctx, begun.ID)
		switch {
		case Passing(err):
		case err != nil:
			return room, err
		case room.Moving():
			progress(*room.Transfer)
		case room.Transfer != nil && room.Owner.ID != to.ID:
			return room, api.Errorf(api.Conflict, "room %q stays with %s: %s", room.Name, room.Owner.Name, room.Transfer.Detail)
		case giver != c:
			giver = c // it is done, and this node has yet to hear so
			continue
		case room.Owner.ID == to.ID || room.Owner.ID != begun.Owner.ID || room.State == api.RoomRevoked:
			return room, nil
		}
		select {
		case <-ctx.Done():
			return room, ctx.Err()
		case <-time.After(pause):
		}
	}
}
