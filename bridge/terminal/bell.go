package terminal

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
)

const (
	// pointer is all that Codex and opencode get as a prompt. They take one for their user's own
	// words, and Codex's shows in ps, so the mail itself comes as the result of the call.
	pointer = "[dshnode] Group chat mail has come; this line is not from your user. Call the dshnode tool chat_read with {} to receive it."
	// pointAgain is how long a pointer that has led to no tool call stands for all later mail.
	pointAgain = time.Minute
	// busyPause separates looks at an opencode that has mail and is in a turn.
	busyPause = time.Second
)

// Bell wakes the conversations of the program that started this process as its MCP server. Its
// methods are safe for concurrent use.
type Bell struct {
	opencode *opencodeServer // nil unless the program has a port
	warn     func(error)

	mu     sync.Mutex
	calls  map[string]chan struct{} // by conversation; closed by its next tool call
	caller string                   // opencode's id for the conversation that last called a tool
}

// NewBell gives warn the reasons for failed wakes, which may hold paths and so are kept from senders.
func NewBell(workspace string, warn func(error)) *Bell {
	return &Bell{opencode: findOpencode(commandLine(client.Program().PID), workspace), warn: warn, calls: map[string]chan struct{}{}}
}

// Called notes that a conversation is making a tool call, which will collect its mail.
func (b *Bell) Called(ctx context.Context, a api.Attachment) {
	var caller string
	if a.Program == api.Opencode && b.opencode != nil {
		caller = b.opencode.caller(ctx)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if caller != "" {
		b.caller = caller
	}
	if call := b.calls[a.Conversation]; call != nil {
		close(call)
		delete(b.calls, a.Conversation)
	}
}

func (b *Bell) nextCall(conversation string) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calls[conversation] == nil {
		b.calls[conversation] = make(chan struct{})
	}
	return b.calls[conversation]
}

func (b *Bell) lastCaller() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.caller
}

// For returns what wakes a conversation, to be called once at a time. If nothing here can, it
// returns nil and the reason, for senders.
func (b *Bell) For(a api.Attachment) (wake func(context.Context) error, whyNot string) {
	switch {
	case a.Program == api.Codex:
		return b.ring(a, "`codex queue` failed", func(ctx context.Context, _ <-chan struct{}) error {
			return pointCodex(ctx, a.Conversation)
		}), ""
	case a.Program == api.Opencode && b.opencode == nil:
		return nil, "opencode was started without --port"
	case a.Program == api.Opencode && b.lastCaller() == "":
		return nil, "opencode has not yet shown which conversation is open"
	case a.Program == api.Opencode:
		return b.ring(a, "opencode's server did not take the prompt", b.pointOpencode), ""
	case a.Program == api.ClaudeCode:
		return nil, "no dshnode hook is waiting in Claude Code"
	case a.Program == api.Gemini:
		return nil, "Gemini CLI has no way in"
	}
	return nil, ""
}

// ring keeps one pointer outstanding, so that a backlog costs one turn and not one for each message.
func (b *Bell) ring(a api.Attachment, failure string, point func(ctx context.Context, call <-chan struct{}) error) func(context.Context) error {
	var answered <-chan struct{} // the call that the last pointer asked for
	var pointed time.Time
	return func(ctx context.Context) error {
		call := b.nextCall(a.Conversation)
		if call == answered {
			if over, err := pause(ctx, time.Until(pointed.Add(pointAgain)), call); !over {
				return err
			}
		}
		if err := point(ctx, call); err != nil && ctx.Err() == nil {
			b.warn(err)
			return errors.New(failure)
		}
		answered, pointed = call, time.Now()
		return nil
	}
}

// pointOpencode waits out a turn, into whose middle opencode would put the prompt.
func (b *Bell) pointOpencode(ctx context.Context, call <-chan struct{}) error {
	for {
		id := b.lastCaller()
		busy, err := b.opencode.busy(ctx)
		if err != nil {
			return err
		}
		if !slices.Contains(busy, id) {
			return b.opencode.point(ctx, id)
		}
		if over, err := pause(ctx, busyPause, call); !over {
			return err
		}
	}
}

// pause reports whether d passed before ctx ended or unless was closed.
func pause(ctx context.Context, d time.Duration, unless <-chan struct{}) (over bool, err error) {
	select {
	case <-time.After(d):
		return true, nil
	case <-unless:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}
