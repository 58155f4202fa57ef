package web

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"dshnode/node/api"
)

// peers adds the lost nodes and the open tickets to the peers that every frame has.
func (s *site) peers(r *http.Request, f *frame) (_ any, err error) {
	if f.Losses, err = s.node.Losses(r.Context()); err != nil {
		return nil, err
	}
	return s.node.Tickets(r.Context())
}

func (f form) grants() []api.Grant {
	var grants []api.Grant
	for _, g := range f.Values["grant"] {
		grants = append(grants, api.Grant(g))
	}
	return grants
}

func (s *site) ticket(ctx context.Context, f form) (outcome, error) {
	t, err := s.node.NewRoomTicket(ctx, f.grants(), 0, f.Get("room"))
	return outcome{Fill: map[string]string{"secret-" + t.ID: t.Ticket}}, err
}

func (s *site) cancelTicket(ctx context.Context, f form) (outcome, error) {
	return done(s.node.CancelTicket(ctx, f.Get("ticket")))
}

func (s *site) redeem(ctx context.Context, f form) (outcome, error) {
	peer, err := s.node.Redeem(ctx, f.Get("ticket"), f.grants())
	notice := f.say("pair.done", peer.Name)
	switch j := peer.Room; {
	case j == nil:
	case j.State == api.JoiningRefused:
		notice += " " + f.say("pair.room.refused", f.said(j.Detail))
	case j.State == api.JoiningPending:
		notice += " " + f.say("pair.room.pending")
	case j.Shared:
		notice += " " + f.say("pair.room.joined", j.Name) + " " + f.say("pair.room.shared")
	default:
		notice += " " + f.say("pair.room.joined", j.Name)
	}
	return outcome{Notice: notice, While: "#peer-" + peer.ID}, err
}

// introduce pairs "a" with "b" or, if that is empty, with all the others.
func (s *site) introduce(ctx context.Context, f form) (outcome, error) {
	pairs, err := s.node.Introduce(ctx, api.Introduce{A: f.Get("a"), B: f.Get("b"), All: f.Get("b") == "", Grants: f.grants()})
	var (
		news   []string
		failed bool
	)
	for _, p := range pairs {
		if p.Error != nil {
			news, failed = append(news, f.say("introduce.failed", p.A.Name, p.B.Name, f.said(p.Error))), true
		} else {
			news = append(news, f.say("introduce."+string(p.State), p.A.Name, p.B.Name))
		}
	}
	if failed {
		return outcome{Error: strings.Join(news, " ")}, nil
	}
	return outcome{Notice: strings.Join(news, " "), While: "#introduce"}, err
}

// relay does one of the relay's commands on the node "on", or here if that is empty.
func (s *site) relay(ctx context.Context, f form) (_ outcome, err error) {
	var now api.Relay
	switch node := s.node.On(f.Get("on")); f.Get("do") {
	case "serve":
		now, err = node.ServeRelay(ctx)
	case "use":
		now, err = node.UseRelay(ctx, f.Get("relay"))
	case "stop":
		now, err = node.StopRelay(ctx)
	default:
		now, err = node.Relay(ctx)
	}
	var roles []string
	if now.Serving {
		roles = append(roles, f.say("relay.serving"))
	}
	if now.Uses != nil {
		roles = append(roles, f.say("relay.uses", now.Uses.Name, f.word("state", now.State)))
	}
	return outcome{Notice: cmp.Or(strings.Join(roles, " "), f.say("relay.none")), While: "#relay"}, err
}

func (s *site) grant(ctx context.Context, f form) (outcome, error) {
	return done(s.node.SetGrants(ctx, f.Get("peer"), f.grants(), f.Get("allow") == "true"))
}

func (s *site) renamePeer(ctx context.Context, f form) (outcome, error) {
	return done(s.node.RenamePeer(ctx, f.Get("peer"), f.Get("name")))
}

func (s *site) unpair(ctx context.Context, f form) (outcome, error) {
	return done(s.node.RemovePeer(ctx, f.Get("peer")))
}
