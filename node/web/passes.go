package web

import (
	"context"
	"slices"

	"dshnode/node/api"
)

// HasGuests reports whether the room has an open pass.
func (v roomView) HasGuests() bool {
	return slices.ContainsFunc(v.Members, func(m api.Member) bool { return m.Kind == api.KindGuest })
}

// passes asks only an owner that is there, and only if it has some to show.
func (s *site) passes(ctx context.Context, f *frame, v roomView) []api.Pass {
	if !v.HasGuests() || !f.Rules(v.Room) || v.State != api.Online {
		return nil
	}
	list, _ := s.node.Passes(ctx, v.ID) // without them the guests are still among the members, and can be removed there
	return list
}

func (s *site) newPass(ctx context.Context, f form) (outcome, error) {
	p, err := s.node.NewPass(ctx, f.Get("room"), api.NewPass{Name: f.Get("name"), To: f.Values["to"], TTL: f.Get("ttl")})
	notice := f.say("pass.made")
	if p.Local {
		notice += " " + f.say("pass.local")
	}
	return outcome{Fill: map[string]string{"secret-" + p.ID: p.Pass}, Notice: notice, While: "#pass-" + p.ID}, err
}

func (s *site) revokePass(ctx context.Context, f form) (outcome, error) {
	return done(s.node.RevokePass(ctx, f.Get("room"), f.Get("pass")))
}
