package attention

import (
	"slices"
	"sync"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Announce has the person told of an item, which has only its facts, once tx is committed.
func (in *Inbox) Announce(tx *store.Tx, it api.InboxItem) {
	it.Text = "" // a notification may wait for longer than a withdrawal does
	tx.OnCommit(func() { in.tell(describe(it), in.cfg.Self.ID) })
}

// Paused announces that a usage limit, or its own limit of tokens, has paused a session.
func (in *Inbox) Paused(tx *store.Tx, s api.Session) { in.Announce(tx, in.pausedItem(s)) }

// Mentioned announces a mention of this node's person.
func (in *Inbox) Mentioned(w api.Wake) {
	if in.told.first(w.Room.ID+w.MessageID, in.cfg.Self.ID) {
		in.cfg.TellMention(w)
	}
}

// tell announces an item, unless another source has just done so.
func (in *Inbox) tell(it api.InboxItem, source string) {
	news := matterOf(it)
	if it.Kind == api.InboxMention && it.Message != "" { // its place could be guessed, and so announced in advance
		news = it.RoomID + it.Message
	}
	if in.told.first(news, source) {
		in.cfg.Tell(in.advised(it, in.cfg.Self))
	}
}

// maxTold bounds what is remembered. Past it, the worst is that something is announced twice.
const maxTold = 10_000

// told remembers which sources have brought each piece of news, since every node that a failure or a mention concerns
// brings it, in any order.
type told struct {
	mu      sync.Mutex
	sources map[string][]string
}

// first reports whether news is new. From a source that has brought it before it is: the thing has happened again.
func (t *told) first(news, source string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sources == nil || len(t.sources) >= maxTold {
		t.sources = map[string][]string{}
	}
	if slices.Contains(t.sources[news], source) {
		delete(t.sources, news)
	}
	t.sources[news] = append(t.sources[news], source)
	return len(t.sources[news]) == 1
}

// forget makes the next word of something news, from any source. One that missed it before would pass for a late echo.
func (t *told) forget(news string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.sources, news)
}
