package web

import (
	"cmp"
	"context"
	"math"
	"net/http"

	"dshnode/node/api"
)

type replayView struct {
	api.Room
	timeline
	Then  api.Room
	Event api.Happening
	Head  uint64
	Error error
}

// replay shows a room as it was after the event "at", or after its newest. Its rows have no controls.
func (s *site) replay(r *http.Request, f *frame) (any, error) {
	room, err := s.enter(r, f)
	if err != nil {
		return nil, err
	}
	then, err := s.node.RoomAt(r.Context(), room.ID, cmp.Or(seq(r.URL.Query(), "at"), math.MaxInt64))
	v := replayView{Room: room, Then: then.Room, Event: then.Event, Head: then.Head, Error: err}
	v.Event.At, v.Seen = f.Local(v.Event.At), then.Head
	in := sceneOf(then.Room)
	for _, m := range then.Messages {
		past := s.messageRow(f, in, m)
		past.Message.Past, past.Message.Withdrawable = true, false
		for i := range past.Message.Receipts {
			past.Message.Receipts[i].Elsewhere, past.Message.Receipts[i].Transcript = "", ""
		}
		v.Rows = append(v.Rows, past)
	}
	v.group(f.Self.ID)
	for _, a := range then.Room.Approvals {
		a.ExpiresAt = f.Local(a.ExpiresAt)
		v.Open = append(v.Open, card{Approval: a})
	}
	return v, nil
}

func (s *site) withdraw(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).Withdraw(ctx, f.Get("room"), f.Get("message")))
}
