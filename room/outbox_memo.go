package room

import (
	"iter"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// memo is something other than a post that a link must tell the owner. It is kept until the owner
// has synced it. Exactly one of Receipt, Change, Approval, Withdraw, Abandon and Leave is set.
type memo struct {
	Receipt  *api.Receipt  `json:"receipt,omitempty"`
	Change   *memberChange `json:"change,omitempty"`
	Approval *api.Approval `json:"approval,omitempty"`
	Withdraw string        `json:"withdraw,omitempty"` // a message's id
	By       string        `json:"by,omitempty"`       // with Withdraw: the member who asks
	Abandon  string        `json:"abandon,omitempty"`  // the id of a post that will not come, though its files may have
	Leave    bool          `json:"leave,omitempty"`

	Number  uint64 `json:"number"`
	Subject []byte `json:"subject,omitempty"`
	After   uint64 `json:"after,omitempty"` // it must not overtake the outbox's posts up to this one
}

// concerns reports whether the memo is about one of this node's members.
func (n memo) concerns(member string) bool {
	return n.Leave || n.Receipt != nil && n.Receipt.Session == member || n.Change != nil && n.Change.Member == member ||
		n.Approval != nil && n.Approval.Session == member
}

// memberChange is about one of the sending node's own members.
type memberChange struct {
	Member   string          `json:"member"`
	Joined   uint64          `json:"joined,omitempty"` // the membership that is meant; 0 for the present one
	Join     string          `json:"join,omitempty"`   // add it, under this alias made unique
	State    api.MemberState `json:"state,omitempty"`
	Gone     string          `json:"gone,omitempty"` // remove it, for this reason
	By       string          `json:"by,omitempty"`   // with Gone: the session that asks, if it is not the person
	Closed   *bool           `json:"closed,omitempty"`
	Replace  bool            `json:"replace,omitempty"` // with Join: take the alias over from a closed session
	Declined bool            `json:"declined,omitempty"`
}

// receiptOf is the subject of the memos about one delivery.
func receiptOf(seq uint64, messageID, session string) store.Key {
	return store.Key(session).Num(seq).Str(messageID)
}

// withdrawalOf is the subject of the memo that asks for it.
func withdrawalOf(messageID string) store.Key { return store.Key("withdraw " + messageID) }

func (r outbox) report(receipt api.Receipt) {
	n := memo{Receipt: &receipt}
	if !receipt.State.Open() {
		// The room must not see a turn end before it sees what the turn posted.
		n.After = r.state().Tail
	}
	r.notify(receiptOf(receipt.Seq, receipt.Message, receipt.Session), n)
}

func (r outbox) changeMember(c memberChange) {
	n := memo{Change: &c}
	if c.Gone != "" {
		n.After = r.state().Tail // what it has posted would be refused afterwards
	}
	r.notify("", n)
}

func (r outbox) showApproval(a api.Approval) {
	if a.Task != "" && a.State != api.ApprovalOpen {
		// The room must see that a report is held before it sees the turn end, and see the report before it is held no more.
		r.notify("", memo{Approval: &a, After: r.state().Tail})
		return
	}
	r.notify(store.Key(a.ID), memo{Approval: &a})
}

// notify queues a memo. If it has a subject, it replaces an unsent one on that subject.
func (r outbox) notify(subject store.Key, n memo) {
	if r.Detached {
		return
	}
	if subject != "" {
		if number, ok := store.Get[uint64](r.tx, r.key(memoIDs)+subject); ok {
			old, _ := store.Get[memo](r.tx, r.key(memos).Num(number))
			if old.Receipt != nil && old.Receipt.Rev >= n.Receipt.Rev {
				return
			}
			r.tx.Delete(r.key(memos).Num(number))
		}
	}
	b := r.state()
	b.MemoTail++
	n.Number, n.Subject = b.MemoTail, []byte(subject)
	r.tx.Put(r.key(outboxStates), b)
	r.tx.Put(r.key(memos).Num(n.Number), n)
	if subject != "" {
		r.tx.Put(r.key(memoIDs)+subject, n.Number)
	}
	r.role().flushOutbox()
}

// queuedMemos yields the memos in order.
func (r outbox) queuedMemos() iter.Seq2[store.Key, memo] {
	return store.Scan[memo](r.tx, store.Range{Prefix: r.key(memos), From: store.Key("").Num(r.state().MemoHead + 1)})
}

// forgetMemos deletes memos that the owner has synced, and moves the head over them.
func (r outbox) forgetMemos(list []memo) {
	for _, n := range list {
		if key := r.key(memos).Num(n.Number); r.tx.Has(key) {
			r.tx.Delete(key)
			if len(n.Subject) > 0 {
				r.tx.Delete(r.key(memoIDs) + store.Key(n.Subject))
			}
		}
	}
	if len(list) > 0 {
		b := r.state()
		b.MemoHead = b.MemoTail
		for _, first := range r.queuedMemos() {
			b.MemoHead = first.Number - 1
			break
		}
		r.tx.Put(r.key(outboxStates), b)
	}
}

// withdrawing reports whether the withdrawal of a message is queued.
func (r outbox) withdrawing(messageID string) bool {
	return r.tx.Has(r.key(memoIDs) + withdrawalOf(messageID))
}

// skipMemoNumbers is for after a restore. Numbers that this node gave its memos after the backup
// must not come again.
func (r outbox) skipMemoNumbers() {
	b := r.state()
	b.MemoTail = max(b.MemoTail, uint64(time.Now().UnixMicro()))
	r.tx.Put(r.key(outboxStates), b)
}
