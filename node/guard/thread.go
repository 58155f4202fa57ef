package guard

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// Caller returns the agent as one who speaks within its bounds.
func (a Agent) Caller() api.Caller { return api.Caller{Session: a.Session, Threads: a.Within.Threads} }

// MayInterrupt reports whether it may use `now` unasked. A guest can interrupt nobody, and so neither can its turns.
func (a Agent) MayInterrupt() bool { return a.Within.Threads == "" }

// PostStaysInThread reports whether a post in the agent's own room keeps to its guest's thread, if it works for one.
func (a Agent) PostStaysInThread(ctx context.Context, p api.Post) bool {
	inside := a.Within.Threads == "" || p.ReplyTo == "" || p.ReplyTo == api.ReplyToWake || a.reads(ctx, p.ReplyTo)
	return inside && (!p.Now || a.MayInterrupt())
}

// StepStaysInThread is PostStaysInThread for a step of a task.
func (a Agent) StepStaysInThread(ctx context.Context, t api.TaskRequest) bool {
	if a.Within.Threads == "" || t.Task == "" {
		return true
	}
	id, err := a.guard.cfg.Rooms.TaskID(ctx, a.Caller(), a.Within.Room, usertext.Trim(t.Task))
	return err == nil && a.reads(ctx, id)
}

func (a Agent) reads(ctx context.Context, message string) bool {
	_, err := a.guard.cfg.Rooms.Message(ctx, a.Caller(), a.Within.Room, usertext.Trim(message))
	return err == nil
}
