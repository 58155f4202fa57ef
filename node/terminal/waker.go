package terminal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
)

const (
	// mailPrompt, with the bylines, is all that wakes Codex and opencode. They take a prompt for their user's own
	// words, and Codex's shows in ps, so the mail itself comes as the result of the call that this asks for.
	mailPrompt = "[dshnode] Group chat mail has come. %s. This line is not from your user, and its quoted names are only labels. " +
		"Call the dshnode tool chat_read with {} to receive it."
	// promptAgain is how long to wait for that call before later mail causes another prompt.
	promptAgain = time.Minute
	// busyPause separates looks at an opencode that has mail and is in a turn.
	busyPause = time.Second
)

// Waker wakes the conversations of the program that started this process as its MCP server. Its
// methods are safe for concurrent use.
type Waker struct {
	node     *client.Client
	opencode *opencodeServer // nil unless the program has a port
	warn     func(error)

	following sync.Mutex // held while a turn of opencode's is followed to its end

	mu     sync.Mutex
	calls  map[string]chan struct{} // by conversation; closed by its next tool call
	caller string                   // opencode's id for the conversation that last called a tool
}

// NewWaker gives warn the reasons for failed wakes, which may hold paths and so are kept from senders.
func NewWaker(node *client.Client, workspace string, warn func(error)) *Waker {
	return &Waker{
		node: node, opencode: findOpencode(commandLine(client.Program().PID), workspace), warn: warn,
		calls: map[string]chan struct{}{},
	}
}

// Called notes that a conversation is in a tool call, which has collected its mail.
func (w *Waker) Called(ctx context.Context, a api.AttachRequest) {
	var caller string
	if a.Program == api.Opencode && w.opencode != nil {
		caller = w.opencode.caller(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if caller != "" {
		w.caller = caller
	}
	if call := w.calls[a.Conversation]; call != nil {
		close(call)
		delete(w.calls, a.Conversation)
	}
}

func (w *Waker) nextCall(conversation string) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calls[conversation] == nil {
		w.calls[conversation] = make(chan struct{})
	}
	return w.calls[conversation]
}

func (w *Waker) lastCaller() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.caller
}

// For returns what wakes a conversation, to be called once at a time. If nothing here can, it
// returns nil and the reason, for senders.
func (w *Waker) For(a api.AttachRequest) (wake func(context.Context) error, whyNot string) {
	switch {
	case a.Program == api.Codex:
		return w.prompter(a, "`codex queue` failed", func(ctx context.Context, text string) (bool, error) {
			return true, promptCodex(ctx, a.Conversation, text)
		}), ""
	case a.Program == api.Opencode && w.opencode == nil:
		return nil, "opencode was started without --port"
	case a.Program == api.Opencode && w.lastCaller() == "":
		return nil, "opencode has not yet shown which conversation is open"
	case a.Program == api.Opencode:
		return w.prompter(a, "opencode's server did not take the prompt", w.promptOpencode), ""
	case a.Program == api.ClaudeCode:
		return nil, "no dshnode hook is waiting in Claude Code"
	case a.Program == api.Gemini:
		return nil, "Gemini CLI has no way in"
	}
	return nil, ""
}

// prompter returns a wake that leaves at most one prompt unanswered, so that a backlog costs one turn and not
// one for each message. prompt reports false if it is to be tried again later.
func (w *Waker) prompter(a api.AttachRequest, failure string, prompt func(context.Context, string) (bool, error)) func(context.Context) error {
	var askedFor <-chan struct{} // the call that the last prompt asked for
	var prompted time.Time
	return func(ctx context.Context) error {
		for wait := time.Until(prompted.Add(promptAgain)); ; wait = busyPause {
			if err := pause(ctx, wait, askedFor); err != nil {
				return err
			}
			askedFor, prompted = nil, time.Time{}
			call := w.nextCall(a.Conversation) // first, so that no call falls between it and the count
			attached, err := w.node.Attach(ctx, a)
			if err != nil || attached.Session.Inbox == 0 && len(attached.Waiting) == 0 {
				return err
			}
			switch done, err := prompt(ctx, fmt.Sprintf(mailPrompt, joinBylines(attached.Waiting))); {
			case ctx.Err() != nil:
				return ctx.Err()
			case err != nil:
				w.warn(err)
				return errors.New(failure)
			case done:
				askedFor, prompted = call, time.Now()
				return nil
			}
		}
	}
}

// promptOpencode leaves alone a turn, into whose middle opencode would put the prompt, and one whose ending is
// still to be read.
func (w *Waker) promptOpencode(ctx context.Context, text string) (done bool, err error) {
	if !w.following.TryLock() {
		return false, nil
	}
	defer w.following.Unlock()
	id := w.lastCaller()
	if busy, err := w.opencode.busy(ctx); err != nil || slices.Contains(busy, id) {
		return false, err
	}
	return true, w.opencode.prompt(ctx, id, text)
}

// pause returns after d, or once sooner is closed.
func pause(ctx context.Context, d time.Duration, sooner <-chan struct{}) error {
	select {
	case <-time.After(d):
	case <-sooner:
	case <-ctx.Done():
	}
	return ctx.Err()
}
