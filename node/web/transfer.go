package web

import (
	"context"
	"net/url"

	"dshnode/node/api"
)

// transfer opens the room with the giver in its address: only that node knows how the move goes,
// and only the view that began a move goes on showing that it failed.
func (s *site) transfer(ctx context.Context, f form) (outcome, error) {
	before, err := s.node.Room(ctx, f.Get("room"))
	if err != nil {
		return outcome{}, err
	}
	if _, err := s.node.Transfer(ctx, before.ID, f.Get("peer")); err != nil {
		return outcome{}, err
	}
	return outcome{Go: "room?" + url.Values{"id": {before.ID}, "giver": {before.Owner.ID}}.Encode()}, nil
}

func (s *site) abortTransfer(ctx context.Context, f form) (outcome, error) {
	return done(s.node.AbortTransfer(ctx, f.Get("room")))
}

// followTransfer gives a link's room the transfer that its owner shows, if that is still the giver.
func (s *site) followTransfer(ctx context.Context, f *frame, room *api.Room, giver string) {
	f.Giver = giver
	if room.Role != api.Link || room.Owner.ID != giver || room.State != api.Online {
		return
	}
	theirs, err := s.node.On(giver).Room(ctx, room.ID) // the room can be read without it
	room.Transfer, f.Polls = theirs.Transfer, theirs.Moving() || err != nil && !api.Final(err)
}
