package client

import (
	"context"
	"time"

	"dshnode/node/api"
)

// NewTicket makes a single-use ticket, whose redeemer gets grants here. A ttl of 0 means 15 minutes.
func (c *Client) NewTicket(ctx context.Context, grants []api.Grant, ttl time.Duration) (api.Ticket, error) {
	return c.NewRoomTicket(ctx, grants, ttl, "")
}

// NewRoomTicket is NewTicket for a redeemer whose person also joins a room that this node owns.
func (c *Client) NewRoomTicket(ctx context.Context, grants []api.Grant, ttl time.Duration, room string) (api.Ticket, error) {
	return call[api.Ticket](ctx, c, post("/v1/tickets").with(api.NewTicket{Grants: grants, TTLSeconds: ttl.Seconds(), Room: room}))
}

// Tickets lists the tickets that can still be redeemed.
func (c *Client) Tickets(ctx context.Context) ([]api.OpenTicket, error) {
	return call[[]api.OpenTicket](ctx, c, get("/v1/tickets"))
}

// CancelTicket ends the ticket with this id, unless it has been redeemed.
func (c *Client) CancelTicket(ctx context.Context, id string) (api.OpenTicket, error) {
	return call[api.OpenTicket](ctx, c, remove("/v1/tickets/{ticket}", id))
}

// AwaitTicket waits until the ticket with this id is redeemed, and returns by whom. It fails once
// the ticket expires or is cancelled.
func (c *Client) AwaitTicket(ctx context.Context, id string) (api.Peer, error) {
	return call[api.Peer](ctx, c, get("/v1/tickets/{ticket}/peer", id))
}

// Redeem pairs with the node that made the ticket, and gives it grants here.
func (c *Client) Redeem(ctx context.Context, ticket string, grants []api.Grant) (api.Peer, error) {
	return call[api.Peer](ctx, c, post("/v1/peers").with(api.Redemption{Ticket: ticket, Grants: grants}))
}

// Introduce pairs nodes that this one manages with each other, and says what became of each pair.
func (c *Client) Introduce(ctx context.Context, req api.Introduce) ([]api.Introduction, error) {
	return call[[]api.Introduction](ctx, c, post("/v1/introductions").with(req))
}

// Peers lists the paired nodes.
func (c *Client) Peers(ctx context.Context) ([]api.Peer, error) {
	return call[[]api.Peer](ctx, c, get("/v1/peers"))
}

// SetGrants gives a peer these grants, or takes them back. Its other grants stay as they are.
func (c *Client) SetGrants(ctx context.Context, ref string, grants []api.Grant, allow bool) (api.Peer, error) {
	return call[api.Peer](ctx, c, post("/v1/peers/{peer}/"+verdict(allow), ref).with(api.GrantList{Grants: grants}))
}

// RenamePeer changes the name by which this node knows a peer.
func (c *Client) RenamePeer(ctx context.Context, ref, name string) (api.Peer, error) {
	return call[api.Peer](ctx, c, post("/v1/peers/{peer}/rename", ref).with(api.Naming{Name: name}))
}

// RemovePeer unpairs a peer.
func (c *Client) RemovePeer(ctx context.Context, ref string) (api.Peer, error) {
	return call[api.Peer](ctx, c, remove("/v1/peers/{peer}", ref))
}

// ConfirmPeer lets a peer connect again after this node was restored from a backup, or after it was reported lost.
func (c *Client) ConfirmPeer(ctx context.Context, ref string) (api.Peer, error) {
	return call[api.Peer](ctx, c, post("/v1/peers/{peer}/confirm", ref))
}
