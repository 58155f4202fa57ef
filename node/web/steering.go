package web

import (
	"context"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

func (s *site) pauseSession(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).PauseSession(ctx, f.Get("session")))
}

func (s *site) resumeSession(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).ResumeSession(ctx, f.Get("session")))
}

func (s *site) raiseLimit(ctx context.Context, f form) (outcome, error) {
	maxTokens, ok := usertext.Count(f.Get("maxTokens"))
	if !ok {
		return outcome{Error: f.say("limit.number")}, nil
	}
	return done(s.node.On(f.Get("on")).ResumeWithLimit(ctx, f.Get("session"), maxTokens))
}

func (s *site) pauseAll(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).PauseAll(ctx))
}

func (s *site) resumeAll(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).ResumeAll(ctx))
}

// steerRoom pauses or resumes a room's sessions, and says what became of each. That is an error if any was left out.
func (s *site) steerRoom(ctx context.Context, f form) (outcome, error) {
	steer := s.node.PauseRoom
	if f.Has("resume") {
		steer = s.node.ResumeRoom
	}
	members, err := steer(ctx, f.Get("room"))
	lines := make([]string, len(members))
	for i, m := range members {
		lines[i] = f.say("steer.member", m.Member.Alias, f.said(m.Detail))
	}
	if slices.ContainsFunc(members, func(m api.Steered) bool { return !m.Done }) {
		return outcome{Error: strings.Join(lines, " ")}, err
	}
	return outcome{Notice: strings.Join(lines, " ")}, err
}

// Steers reports whether the person controls any of a room's sessions.
func (f *frame) Steers(room api.Room) bool {
	return slices.ContainsFunc(room.Members, func(m api.Member) bool { return m.Kind == api.KindSession && f.Manages(m.Node.ID) })
}

func (s *site) resetSession(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).ResetSession(ctx, f.Get("session"), api.Reset{Model: strings.TrimSpace(f.Get("model")), Preset: f.Get("preset")}))
}

func (s *site) retryAll(ctx context.Context, f form) (outcome, error) {
	r, err := s.node.On(f.Get("on")).RetryAll(ctx, f.Get("session"))
	if len(r.Skipped) > 0 {
		return outcome{Notice: f.say("failed.skipped", len(r.Messages), len(r.Skipped))}, err
	}
	return outcome{}, err
}

func (s *site) drain(ctx context.Context, _ form) (outcome, error) { return done(s.node.Drain(ctx)) }
