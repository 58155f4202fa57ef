package web

import (
	"context"
	"net/http"
	"net/url"

	"dshnode/node/api"
)

type roomView struct {
	api.Room
	timeline
	Roster []member
	Passes []api.Pass
}

// enter returns the room that a view is of, and puts it in the frame.
func (s *site) enter(r *http.Request, f *frame) (api.Room, error) {
	room, err := s.node.Room(r.Context(), r.URL.Query().Get("id"))
	if err == nil {
		f.ID, f.Title, room.Owner = room.ID, room.Name, f.named(room.Owner)
	}
	return room, err
}

func (s *site) room(r *http.Request, f *frame) (any, error) {
	room, err := s.enter(r, f)
	if err != nil {
		return nil, err
	}
	s.followTransfer(r.Context(), f, &room, r.URL.Query().Get("giver"))
	v := roomView{Room: room, Roster: f.roster(room)}
	v.Passes = s.passes(r.Context(), f, v)
	v.timeline, err = s.timeline(r.Context(), f, room, r.URL.Query())
	return v, err
}

func (s *site) createRoom(ctx context.Context, f form) (outcome, error) {
	room, err := s.node.On(f.Get("on")).CreateRoom(ctx, f.Get("name"))
	return outcome{Go: "room?id=" + url.QueryEscape(room.ID)}, err
}

func (s *site) renameRoom(ctx context.Context, f form) (outcome, error) {
	return done(s.node.RenameRoom(ctx, f.Get("room"), f.Get("name")))
}

// setBrief takes a field that was emptied to clear the brief.
func (s *site) setBrief(ctx context.Context, f form) (outcome, error) {
	if typed(f.Get("text")) == "" {
		return done(s.node.ClearBrief(ctx, f.Get("room")))
	}
	return done(s.node.SetBrief(ctx, f.Get("room"), f.Get("text")))
}

func (s *site) leaveRoom(ctx context.Context, f form) (outcome, error) {
	return outcome{Go: "rooms"}, s.node.LeaveRoom(ctx, f.Get("room"))
}

func (s *site) deleteRoom(ctx context.Context, f form) (outcome, error) {
	return outcome{Go: "rooms"}, s.node.DeleteRoom(ctx, f.Get("room"))
}

func (s *site) markRead(ctx context.Context, f form) (outcome, error) {
	return outcome{}, s.node.MarkRead(ctx, f.Get("room"), seq(f.Values, "seq"))
}

func (s *site) retryDelivery(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).RetryDelivery(ctx, f.Get("session"), f.Get("message")))
}

func (s *site) cancelDelivery(ctx context.Context, f form) (outcome, error) {
	return done(s.node.CancelDelivery(ctx, f.Get("session"), f.Get("message")))
}
