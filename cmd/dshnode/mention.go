package main

import (
	"context"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// offerMentions asks a person whether a post that has no mention should wake those whom its text addresses.
func (a *app) offerMentions(ctx context.Context, room, text string, post *api.Post) error {
	if len(post.Mentions) > 0 || a.guest || !a.canAsk() {
		return nil
	}
	if text = usertext.Fold(text); !strings.Contains(text, "@") {
		return nil
	}
	if agent, err := a.node.IsAgent(ctx); agent || err != nil { // some agents' shells have a terminal
		return err
	}
	r, err := a.node.Room(ctx, room)
	if err != nil {
		return err
	}
	var speaker api.Session
	if post.As != "" {
		if speaker, err = a.node.Session(ctx, post.As); err != nil {
			return err
		}
	}
	if usertext.Addresses(text, "all") {
		if yes, err := a.ask(ctx, "The text says @all. Wake every session?"); err != nil {
			return err
		} else if yes {
			post.Mentions = []string{"all"}
			return nil
		}
	}
	for _, m := range r.Members {
		if m.Kind != api.KindSession || m.State == api.MemberArchived || m.ID == speaker.ID || !usertext.Addresses(text, usertext.Fold(m.Alias)) {
			continue
		}
		yes, err := a.ask(ctx, textf("The text says @%s. Wake %s?", m.Alias, author(m)))
		if err != nil {
			return err
		}
		if yes {
			post.Mentions = append(post.Mentions, m.ID)
		}
	}
	return nil
}
