package web

import (
	"context"
	"net/url"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// createSession first offers a worktree, if the session's node advises one. The answer comes back in the field worktree.
func (s *site) createSession(ctx context.Context, f form) (_ outcome, err error) {
	host, view := s.node.On(f.Get("on")), url.Values{}
	want := api.NewSession{
		Title: f.Get("title"), Workspace: strings.TrimSpace(f.Get("workspace")), Preset: f.Get("preset"), Model: strings.TrimSpace(f.Get("model")),
		Worktree: f.Get("worktree") == "true", Room: f.Get("room"),
	}
	if on := f.Get("on"); on != "" {
		view.Set("on", on)
	} else if want.Workspace, err = folder(want.Workspace); err != nil {
		return outcome{}, err
	}
	if limit := typed(f.Get("max-tokens")); limit != "" {
		var ok bool
		if want.MaxTokens, ok = usertext.Count(limit); !ok {
			return outcome{Error: f.say("tokens.max.bad")}, nil
		}
	}
	if !f.Has("worktree") {
		advice, err := host.Advise(ctx, want)
		if err != nil {
			return outcome{}, err
		}
		if advice.OfferWorktree {
			return outcome{Ask: "offer-worktree", Fill: map[string]string{"sharers": strings.Join(advice.SharesWith, ", ")}}, nil
		}
	}
	made, err := host.CreateSession(ctx, want)
	if made.Member != nil && made.Member.State == api.MemberHeld { // only the room's view shows that
		return outcome{Go: "room?" + url.Values{"id": {want.Room}}.Encode()}, nil
	}
	view.Set("id", made.ID)
	return outcome{Go: "session?" + view.Encode()}, err
}
