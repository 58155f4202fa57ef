package bridgetest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Rooms keeps what committed transactions have told it.
type Rooms struct {
	Closings               []bool
	Full, Expelled, Shared atomic.Bool
	Briefs                 atomic.Pointer[api.Brief] // that of every room
	Guest                  atomic.Pointer[string]    // the id of the one whose pass is open
	OnFetch                func(context.Context, api.Bundle) error

	mu         sync.Mutex
	receipts   []api.Receipt
	Replies    []string // their keys
	Archivings []bool
	Deletions  []string // their sessions
	Endings    []string // of tasks
}

func (f *Rooms) commit(tx *store.Tx, fn func()) {
	tx.OnCommit(func() { f.mu.Lock(); defer f.mu.Unlock(); fn() })
}

// Report implements bridge.Rooms.
func (f *Rooms) Report(tx *store.Tx, r api.Receipt) {
	if f.Full.Load() {
		tx.Fail(api.Errorf(api.DiskFull, "the disk is full"))
	}
	f.commit(tx, func() { f.receipts = append(f.receipts, r) })
}

// Admits implements bridge.Rooms.
func (f *Rooms) Admits(*store.Tx, string, string) bool { return !f.Expelled.Load() }

// Voices implements bridge.Rooms.
func (f *Rooms) Voices(*store.Tx, string, uint64) (nodes []string) {
	if f.Shared.Load() {
		nodes = append(nodes, "id-stranger")
	}
	if guest := f.Guest.Load(); guest != nil {
		nodes = append(nodes, *guest)
	}
	return nodes
}

// NameOf implements bridge.Rooms.
func (*Rooms) NameOf(*store.Tx, string) string { return "" }

// Brief implements bridge.Rooms.
func (f *Rooms) Brief(*store.Tx, string) api.Brief { return *cmp.Or(f.Briefs.Load(), &api.Brief{}) }

const briefings = store.Key("t/briefed/")

// Briefing implements bridge.Rooms.
func (*Rooms) Briefing(tx *store.Tx, room, session string) string {
	mark, _ := store.Get[string](tx, briefings.Str(room).Str(session))
	return mark
}

// SetBriefing implements bridge.Rooms.
func (*Rooms) SetBriefing(tx *store.Tx, room, session, mark string) {
	tx.Put(briefings.Str(room).Str(session), mark)
}

// KnowsSender implements bridge.Rooms.
func (f *Rooms) KnowsSender(*store.Tx, api.Wake) bool { return !f.Shared.Load() }

// FetchFiles implements bridge.Rooms.
func (f *Rooms) FetchFiles(ctx context.Context, _ string, b api.Bundle, _ ...api.File) error {
	return f.OnFetch(ctx, b)
}

// Companions implements bridge.Rooms.
func (*Rooms) Companions(*store.Tx, string) []string { return nil }

// Unread implements bridge.Rooms.
func (*Rooms) Unread(_ *store.Tx, _, _ string, seq uint64) (int, uint64) { return int(seq - 1), 0 }

// UnreadInThread implements bridge.Rooms.
func (*Rooms) UnreadInThread(*store.Tx, api.Wake) (int, uint64) { return 0, 0 }

// Answer implements bridge.Rooms.
func (f *Rooms) Answer(tx *store.Tx, to api.Wake, key, text string) error {
	return f.Reply(tx, to, key, text)
}

// Reply implements bridge.Rooms.
func (f *Rooms) Reply(tx *store.Tx, _ api.Wake, key, _ string) error {
	if f.Expelled.Load() {
		return api.Errorf(api.Forbidden, "not a member")
	}
	f.commit(tx, func() { f.Replies = append(f.Replies, key) })
	return nil
}

// Conclude implements bridge.Rooms.
func (f *Rooms) Conclude(tx *store.Tx, _ api.Wake, _ string, done bool, text string) error {
	if len(text) > api.MaxText {
		return api.CheckText(text)
	}
	f.commit(tx, func() { f.Endings = append(f.Endings, fmt.Sprint(done, ":", text)) })
	return nil
}

// OwesReport implements bridge.Rooms.
func (*Rooms) OwesReport(*store.Tx, string, string, string) (owes, known bool) { return false, false }

// Archived implements bridge.Rooms.
func (f *Rooms) Archived(tx *store.Tx, _ string, archived bool) {
	f.commit(tx, func() { f.Archivings = append(f.Archivings, archived) })
}

// Deleted implements bridge.Rooms.
func (f *Rooms) Deleted(tx *store.Tx, session string) {
	f.commit(tx, func() { f.Deletions = append(f.Deletions, session) })
}

// Closed implements bridge.Rooms.
func (f *Rooms) Closed(tx *store.Tx, _ string, closed bool) {
	f.commit(tx, func() { f.Closings = append(f.Closings, closed) })
}

// Of returns the receipts for the message at seq.
func (f *Rooms) Of(seq uint64) []api.Receipt {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.receipts), func(r api.Receipt) bool { return r.Seq != seq })
}
