package deepseek

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"dshnode/engine"
	"dshnode/node/api"
)

const (
	removed = "[The model's server refused what was here, so it is left out.]"
	// probe is the harmless message that ends a trial of part of a conversation.
	probe = "Say OK."
	// maxRemovals is how many refused messages one step looks for singly.
	maxRemovals = 8
)

// removeRefused takes out of a conversation the first message for which the server refuses it. That
// may be an old one: a server first sees a turn's last answer in the next turn, and its rules change.
// It returns nil if this turn can go on, which it can't without one of its own messages.
func (t *turn) removeRefused(ctx context.Context, l *loop, f *fault, removals int) error {
	messages := l.log.messages
	bad, err := t.firstRefused(ctx, l, f)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, ok := errors.AsType[*engine.Limited](err); ok {
		return err
	}
	if err != nil {
		return f
	}
	what := map[string]string{roleUser: "a message", roleAssistant: "an answer of the model's", roleTool: "a tool's result"}[messages[bad].Role]
	rest, prompt := without(messages, bad), lastIndex(messages, roleUser)
	if bad < prompt && removals > maxRemovals {
		what, rest = "too many messages, and all from there on", slices.Concat(messages[:max(0, lastIndex(messages[:bad+1], roleUser))], messages[prompt:])
	}
	if err := l.log.replace(rest); err != nil {
		return err
	}
	if bad < prompt {
		t.Record(api.EntryNotice, l.label, fmt.Sprintf("left out of the earlier turns, because the model's server refuses it: %s (%v)", what, f.Err))
		return nil
	}
	if bad == prompt {
		what = "this message"
	}
	reason := fmt.Sprintf("the model's server refused %s (HTTP %d)", what, f.status)
	switch {
	case f.kind == moderated:
		reason = "the content filter of the model's server refused " + what
	case f.status == http.StatusInternalServerError: // which may have passed by itself
		return f
	}
	return &engine.Failure{Reason: reason + "; it is left out of the conversation, so other messages still work", Err: f.Err}
}

// firstRefused bisects the conversation. It fails if the fault is not in the conversation.
func (t *turn) firstRefused(ctx context.Context, l *loop, f *fault) (int, error) {
	if err := t.try(ctx, l, nil); err != nil {
		return 0, err
	}
	// The server takes the first good messages, and not the first bad ones. The newest is the likeliest.
	good, bad := 0, len(l.log.messages)
	for n := bad - 1; bad-good > 1; n = (good + bad) / 2 {
		err := t.server.retry(ctx, t.Turn, func() error { return t.try(ctx, l, l.log.messages[:n]) })
		switch again, ok := errors.AsType[*fault](err); {
		case err == nil:
			good = n
		case ok && again.kind == f.kind && again.status == f.status:
			bad = n
		default:
			return 0, err
		}
	}
	return good, nil
}

// try finds whether the server takes the start of a conversation. It hangs up once an answer begins.
func (t *turn) try(ctx context.Context, l *loop, start []message) error {
	begun := false
	messages := slices.Concat(start, closingMessages(start), []message{{Role: roleUser, Content: probe}})
	err := t.server.stream(ctx, t.request(l, messages), func(event []byte) error {
		d := draft{show: func(api.EntryKind, string) {}}
		if err := d.add(event); err != nil {
			return err
		}
		begun = true
		return context.Canceled
	})
	t.Record("", "", "")
	if begun {
		return nil
	}
	return err
}

// without puts a note in the place of a message, and keeps the conversation in a shape that servers
// take: a call goes with its results, and no two answers are in a row.
func without(messages []message, i int) []message {
	note, end := []message{{Role: messages[i].Role, Content: removed, ToolCallID: messages[i].ToolCallID}}, i+1
	if messages[i].Role == roleAssistant {
		for end < len(messages) && messages[end].Role == roleTool {
			end++
		}
		if end < len(messages) && messages[end].Role == roleAssistant {
			note = nil
		}
	}
	return slices.Concat(messages[:i], note, messages[end:])
}
