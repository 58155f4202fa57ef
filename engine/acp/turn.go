package acp

import (
	"context"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/node/api"
)

// maxEntry is how much text is held back before it goes to the transcript unfinished.
const maxEntry = 32 << 10

// turn makes a transcript of one prompt's updates. Once end returns, it no longer touches the
// engine.Turn, and its fields no longer change.
type turn struct {
	engine.Turn
	driver       driver
	conversation sdk.SessionId
	ctx          context.Context // ends with the turn, or to stop it
	cancel       context.CancelFunc
	asking       sync.WaitGroup

	mu     sync.Mutex
	ended  bool
	kind   api.EntryKind // of text
	text   strings.Builder
	said   string // the last output
	calls  map[sdk.ToolCallId]*call
	denied bool // a permission was refused
	health health
}

// health is what a driver's watch has made of a turn so far.
type health struct {
	trouble  string // what is wrong, in words for classify; empty if nothing is
	hopeless bool   // the turn must be stopped
	message  sdk.MessageId
	answers  int // messages since the last tool call
}

func newTurn(ctx context.Context, t engine.Turn, d driver, conversation sdk.SessionId) *turn {
	ctx, cancel := context.WithCancel(ctx)
	return &turn{Turn: t, driver: d, conversation: conversation, ctx: ctx, cancel: cancel, calls: map[sdk.ToolCallId]*call{}}
}

func (t *turn) end() {
	t.mu.Lock()
	t.ended = true
	t.flush()
	t.mu.Unlock()
	t.cancel()
	t.asking.Wait()
}

func (t *turn) update(n sdk.SessionNotification) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	t.Record("", "", "")
	if n.SessionId != t.conversation { // a subagent's
		return
	}
	u := n.Update
	if t.driver.watch != nil {
		t.driver.watch(u, &t.health)
	}
	if t.health.hopeless {
		t.cancel()
	}
	switch {
	case u.AgentMessageChunk != nil:
		t.write(api.EntryOutput, u.AgentMessageChunk.Content)
	case u.AgentThoughtChunk != nil:
		t.write(api.EntryThought, u.AgentThoughtChunk.Content)
	case u.ToolCall != nil:
		delete(t.calls, u.ToolCall.ToolCallId) // an id may be used again
		t.track(fromStart(u.ToolCall))
	case u.ToolCallUpdate != nil:
		t.track(fromUpdate(u.ToolCallUpdate))
	}
}

func (t *turn) write(kind api.EntryKind, block sdk.ContentBlock) {
	if block.Text == nil {
		return
	}
	if kind != t.kind {
		t.flush()
	}
	t.kind = kind
	t.text.WriteString(block.Text.Text)
	if t.text.Len() >= maxEntry || strings.HasSuffix(block.Text.Text, "\n\n") {
		t.flush()
	}
}

func (t *turn) flush() {
	if text := t.text.String(); strings.TrimSpace(text) != "" {
		t.Record(t.kind, "", text)
		if t.kind == api.EntryOutput {
			t.said = text
		}
	}
	t.text.Reset()
}

// track merges news of a tool call. The call is recorded once it is past pending, since until then
// its arguments may still be arriving.
func (t *turn) track(news sdk.ToolCallUpdate) *call {
	t.flush()
	c := t.calls[news.ToolCallId]
	if c == nil {
		c = &call{meta: sdk.Meta{}}
		t.calls[news.ToolCallId] = c
	}
	c.merge(news)
	switch c.status {
	case sdk.ToolCallStatusInProgress:
		t.announce(c)
	case sdk.ToolCallStatusCompleted, sdk.ToolCallStatusFailed:
		t.announce(c)
		t.Record(api.EntryResult, c.tool(), c.result())
		delete(t.calls, news.ToolCallId)
	}
	return c
}

func (t *turn) announce(c *call) {
	if !c.announced {
		c.announced = true
		t.Record(api.EntryTool, c.tool(), c.detail())
	}
}
