package web

import (
	"context"
	"strings"

	"dshnode/node/api"
)

func (s *site) losePeer(ctx context.Context, f form) (outcome, error) {
	return done(s.node.LosePeer(ctx, f.Get("peer")))
}

func (s *site) confirmPeer(ctx context.Context, f form) (outcome, error) {
	return done(s.node.ConfirmPeer(ctx, f.Get("peer")))
}

// undoDeed does what the deed's command would.
func (s *site) undoDeed(ctx context.Context, f form) (outcome, error) {
	node := s.node.On(f.Get("on"))
	switch id := f.Get("deed"); api.DeedKind(f.Get("kind")) {
	case api.DeedTurn:
		return done(node.CancelSession(ctx, id))
	case api.DeedIntroduction:
		return done(node.LosePeer(ctx, id))
	case api.DeedGrant:
		var grants []api.Grant
		for g := range strings.SplitSeq(f.Get("detail"), ",") {
			grants = append(grants, api.Grant(g))
		}
		return done(node.SetGrants(ctx, id, grants, false))
	case api.DeedSession:
		return done(node.ArchiveSession(ctx, id, true))
	case api.DeedPass:
		return done(node.RevokePass(ctx, f.Get("room"), id))
	case api.DeedRule:
		return done(node.Revoke(ctx, id))
	case api.DeedBrief:
		return done(node.ClearBrief(ctx, id))
	}
	return outcome{}, api.Errorf(api.Invalid, "the page can't undo that; use the command that the inbox gives")
}

// Deed says what a lost node did.
func (f *frame) Deed(lost api.NodeRef, d api.Deed) string {
	if d.Kind == api.DeedPass {
		return f.say("deed.pass", lost.Name, d.Name, d.Detail)
	}
	if d.Kind == api.DeedGrant || d.Kind == api.DeedRule {
		return f.say("deed."+string(d.Kind), lost.Name, d.Name, f.said(d.Detail))
	}
	return f.say("deed."+string(d.Kind), lost.Name, d.Name)
}
