package main

import (
	"context"
	"fmt"

	"dshnode/node/api"
)

// orCached adds the way out to the error of a search or an export that needed an owner who is away.
func (a *app) orCached(ctx context.Context, ref string, err error) error {
	if err == nil || api.CodeOf(err) == api.Invalid {
		return err
	}
	if room, failed := a.node.Room(ctx, ref); failed == nil && room.Role == api.Link && room.State != api.Online {
		return fmt.Errorf("%w; --cached needs no owner, and %s", err, room.Holding())
	}
	return err
}

// noteHolding says how much of a room --cached covers, unless that is all of it.
func (a *app) noteHolding(ctx context.Context, ref string) error {
	room, err := a.node.Room(ctx, ref)
	if err == nil && room.Role == api.Link {
		a.warn(room.Holding())
	}
	return err
}
