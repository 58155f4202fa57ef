package acp

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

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
	acted  bool // the model has said something or called a tool
	called bool // it has called a tool
	health health
	answer finalWords
	cost   *sdk.Cost       // of the whole conversation, as last reported
	limit  *engine.Limited // for which the node stopped the turn
	asleep *time.Timer     // runs while the program may be sleeping before a retry

	explained []string // the refusals for which a person gave a reason, in words for the model
}

// health is what a driver's watch has made of a turn so far.
type health struct {
	trouble   string // what is wrong, in words for classify; empty if nothing is
	mustStop  bool   // the turn must be stopped
	taken     bool   // the program has added the prompt to the conversation
	truncated bool   // the last answer ended at the limit of tokens
	message   sdk.MessageId
	answers   int  // messages since the last tool call
	retried   bool // the model was asked again, and has not answered yet
	counts    bool // the program reports the tokens of each finished answer
}

func newTurn(ctx context.Context, t engine.Turn, d driver, conversation sdk.SessionId) *turn {
	ctx, cancel := context.WithCancel(ctx)
	return &turn{
		Turn: t, driver: d, conversation: conversation, ctx: ctx, cancel: cancel,
		calls: map[sdk.ToolCallId]*call{}, answer: finalWords{lastOnly: d.lastMessageOnly},
	}
}

// act notes that the model has said something or called a tool, so that its prompt must not be sent again.
func (t *turn) act(calls bool) {
	heard := t.heard()
	t.acted, t.called = true, t.called || calls
	if !heard && t.heard() {
		t.Heard()
	}
}

func (t *turn) heard() bool { return t.called || t.acted && !t.driver.rollsBack }

// losesWorkIfCancelled reports whether the program would forget calls that its model has made.
func (t *turn) losesWorkIfCancelled() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.driver.rollsBack && t.called
}

func (t *turn) end() {
	t.mu.Lock()
	t.ended = true
	if t.asleep != nil {
		t.asleep.Stop()
	}
	t.flush()
	for _, id := range slices.Sorted(maps.Keys(t.calls)) {
		t.announce(t.calls[id])
	}
	t.mu.Unlock()
	t.cancel()
	t.asking.Wait()
}

// pause records the words that are held back.
func (t *turn) pause() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
}

func (t *turn) update(n sdk.SessionNotification) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	t.Record("", "", "")
	u := n.Update
	kind, text := words(u)
	aside, calls := t.driver.aside != nil && t.driver.aside(u), u.ToolCall != nil || u.ToolCallUpdate != nil
	if !aside && (calls || kind == api.EntryOutput && text != "" || u.Notice != nil && u.Notice.Severity == unread) {
		t.act(calls)
	}
	if n.SessionId != t.conversation && n.SessionId != "" { // a subagent's
		t.write(kind, text)
		return
	}
	if u.UsageUpdate != nil && u.UsageUpdate.Cost != nil && u.UsageUpdate.Cost.Amount > 0 {
		t.cost = u.UsageUpdate.Cost
	}
	if !aside {
		t.answer.see(u)
	}
	if !aside && t.driver.retry != nil {
		t.watchRetries(u)
	}
	if before := t.health.trouble; t.driver.watch != nil {
		if t.driver.watch(u, &t.health); t.health.trouble != before {
			t.flush() // what follows may explain it
		}
	}
	if t.health.mustStop {
		t.cancel()
	}
	switch {
	case u.ToolCall != nil:
		delete(t.calls, u.ToolCall.ToolCallId) // an id may be used again
		t.track(fromStart(u.ToolCall))
	case u.ToolCallUpdate != nil:
		t.track(fromUpdate(u.ToolCallUpdate))
	default:
		t.write(kind, text)
	}
}

func (t *turn) write(kind api.EntryKind, text string) {
	if text == "" {
		return
	}
	if kind != t.kind {
		t.flush()
	}
	t.kind = kind
	t.text.WriteString(text)
	if kind == api.EntryNotice || t.text.Len() >= maxEntry || strings.HasSuffix(text, "\n\n") {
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
		c = &call{meta: sdk.Meta{}, began: make(chan struct{})}
		t.calls[news.ToolCallId] = c
	}
	c.merge(news)
	c.firstTitle = cmp.Or(c.firstTitle, c.title)
	switch c.status {
	case sdk.ToolCallStatusInProgress:
		if c.running == nil {
			c.running = &call{kind: c.kind, input: c.input}
			close(c.began)
		}
		t.announce(c)
	case sdk.ToolCallStatusCompleted, sdk.ToolCallStatusFailed, "error", "cancelled": // the last two are not the protocol's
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
