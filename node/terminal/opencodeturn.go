package terminal

import (
	"context"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
)

// idleLooks is how often an idle opencode is looked at for the answer to a prompt, before that is given up.
const idleLooks = 30

// Handed follows the turn in which a conversation has been handed mail, and tells the node of its end. It returns
// at once for any program but an opencode with a port: the others have hooks, or can't tell.
func (w *Waker) Handed(ctx context.Context, a api.AttachRequest) {
	id := w.lastCaller()
	if a.Program != api.Opencode || id == "" {
		return
	}
	w.following.Lock()
	defer w.following.Unlock()
	if err := w.followOpencode(ctx, a.Process, id); err != nil && ctx.Err() == nil {
		w.warn(err)
	}
}

// followOpencode reports the end of a conversation's turn, and that of its reminder's.
func (w *Waker) followOpencode(ctx context.Context, process, id string) error {
	for seen := ""; ; {
		last, err := w.opencode.awaitEnd(ctx, id, seen)
		if err != nil {
			return err
		}
		end := last.ending()
		end.Program, end.Process, end.At = api.Opencode, process, time.Now()
		answer, err := w.node.EndTurn(ctx, end)
		for client.Passing(err) && pause(ctx, longestRetry, nil) == nil {
			answer, err = w.node.EndTurn(ctx, end)
		}
		if answer.Reminder == "" {
			return err
		}
		if err := w.opencode.prompt(ctx, id, answer.Reminder); err != nil {
			w.warn(err) // no turn will follow, and the messages end when that is plain
		}
		seen = last.ID
	}
}

// opencodeMessage is the latest message of a conversation.
type opencodeMessage struct {
	ID    string
	Role  string
	Error *struct{ Name string }
}

// ending says how the turn ended that left m last.
func (m opencodeMessage) ending() api.TurnEnd {
	switch {
	case m.Role != "assistant":
		return api.TurnEnd{State: api.Interrupted, Detail: "the turn ended in opencode with nothing from the model"}
	case m.Error == nil:
		return api.TurnEnd{State: api.Done, Continues: true}
	case m.Error.Name == "MessageAbortedError":
		return api.TurnEnd{State: api.Interrupted, ByUser: true, Detail: "its user stopped the turn in opencode"}
	}
	return api.TurnEnd{State: api.Failed, Detail: "the turn failed; its conversation in opencode says why"}
}

// awaitEnd waits until a conversation is idle after a message of the model's other than seen, and returns its last
// message. A prompt takes a moment to make it busy, so being idle is not enough.
func (s *opencodeServer) awaitEnd(ctx context.Context, id, seen string) (last opencodeMessage, _ error) {
	for looks := 0; looks < idleLooks; {
		if err := pause(ctx, busyPause, nil); err != nil {
			return last, err
		}
		before, err := s.lastMessage(ctx, id)
		if err != nil {
			return last, err
		}
		busy, err := s.busy(ctx)
		if err != nil {
			return last, err
		}
		if slices.Contains(busy, id) {
			continue
		}
		// The same message on both sides of the look is that of the turn that had ended, and not of a new one.
		if last, err = s.lastMessage(ctx, id); err != nil || last.ID == before.ID && last.ID != seen && last.Role == "assistant" {
			return last, err
		}
		looks++
	}
	return last, nil
}

func (s *opencodeServer) lastMessage(ctx context.Context, id string) (opencodeMessage, error) {
	var latest []struct{ Info opencodeMessage }
	if err := s.call(ctx, "/session/"+id+"/message?limit=1", nil, &latest); err != nil || len(latest) == 0 {
		return opencodeMessage{}, err
	}
	return latest[len(latest)-1].Info, nil
}
