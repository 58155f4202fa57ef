package web

import (
	"context"
	"slices"
	"strings"

	"dshnode/node/api"
)

// post sends the composer's draft. Only then does it discard the refused posts that the draft was
// made from, so their text and files are never in a draft alone.
func (s *site) post(ctx context.Context, f form) (outcome, error) {
	send := s.say
	if f.Has("task") {
		send = s.offer
	}
	attach, err := f.attached()
	if err != nil {
		return outcome{}, err
	}
	out, err := send(ctx, f, attach)
	if err != nil || out.Error != "" {
		return out, err
	}
	for _, id := range f.Values["replaces"] {
		if m, _ := s.node.Message(ctx, f.Get("to"), id); m.Seq != 0 {
			continue // it has been sent again some other way
		}
		if _, err := s.node.Withdraw(ctx, f.Get("to"), id); err != nil && api.CodeOf(err) != api.NotFound {
			out.Notice = f.said(err)
		}
	}
	return out, nil
}

func (s *site) say(ctx context.Context, f form, attach api.Attach) (outcome, error) {
	m, err := s.node.Post(ctx, f.Get("to"), api.Post{
		Text: f.Get("text"), Mentions: f.Values["mention"], Key: f.Get("key"), ReplyTo: f.Get("replyTo"), Now: f.Has("now"),
		Attach: attach,
	})
	var out outcome
	switch {
	case m.State == api.Refused:
		out.Error = f.said(m.Detail)
	case slices.ContainsFunc(m.Warnings, func(w string) bool { return strings.HasPrefix(w, "a reply wakes nobody") }):
		out.Notice = f.say("composer.mereReply")
	case slices.ContainsFunc(m.Warnings, func(w string) bool { return strings.Contains(w, "--to") }):
		out.Notice = f.say("composer.literal") // the node's own advice is for the command line
	default:
		out.Notice = f.said(strings.Join(m.Warnings, "; "))
	}
	return out, err
}

func (s *site) offer(ctx context.Context, f form, attach api.Attach) (outcome, error) {
	if len(f.Values["mention"]) != 1 {
		return outcome{Error: f.say("composer.task.whom")}, nil
	}
	return done(s.node.Step(ctx, f.Get("to"), api.TaskRequest{
		Action: api.Offer, To: f.Get("mention"), Text: f.Get("text"), Key: f.Get("key"), Attach: attach,
	}))
}
