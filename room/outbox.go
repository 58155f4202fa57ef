package room

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// outbox keeps what this node has to say in a room until the timeline has it: a queue of posts, a queue of
// memos, and the posts that were refused. A replica sends it to the owner. An owner has one too, which
// fills while it is frozen and which it then drains itself.
type outbox struct{ room }

// outboxState is the ends of this node's queues in a room. Every entry up to a head has left.
type outboxState struct {
	Head       uint64 `json:"head,omitempty"`
	Tail       uint64 `json:"tail,omitempty"`
	Queued     int    `json:"queued,omitempty"`
	Refused    int    `json:"refused,omitempty"`
	MemoHead   uint64 `json:"noticeHead,omitempty"`
	MemoTail   uint64 `json:"noticeTail,omitempty"`
	RecentHead uint64 `json:"recentHead,omitempty"`
	RecentTail uint64 `json:"recentTail,omitempty"`
}

// unsent is a post that the owner has not committed: queued or, with a Refusal, refused.
type unsent struct {
	submission
	By      api.Member `json:"by"`
	At      time.Time  `json:"at"`
	Refusal string     `json:"refusal,omitempty"`
	Code    api.Code   `json:"code,omitempty"` // of the refusal, if the owner gave one
	Lost    string     `json:"lost,omitempty"` // its id, if it was committed and the owner has lost it
	// Aliases are those that its mentions had, by id. A refusal is often about one that has since gone.
	Aliases map[string]string `json:"aliases,omitempty"`
}

func (r outbox) state() outboxState {
	b, _ := store.Get[outboxState](r.tx, r.key(outboxStates))
	return b
}

func (r outbox) post(s submission) (api.Message, error) {
	m, _, err := r.enqueue(s, false)
	return m, err
}

// enqueue syncs a post to the outbox, and returns its number there. A repeat is not queued twice.
// Unless the owner may have seen the post, it first passes the checks that the cache allows. An
// error has written nothing.
func (r outbox) enqueue(s submission, mayHaveArrived bool) (api.Message, uint64, error) {
	id := s.id(r.ID)
	if m, ok := r.timeline().MessageByID(id); ok {
		shown, err := r.repeat(m, s)
		return shown, 0, err
	}
	pinned, unknown := r.roster().pin(s.Mentions)
	if number, u, ok := r.queuedByID(id); ok {
		same := bytes.Equal(u.Typed, s.Typed) || unknown == nil && bytes.Equal(mentionDigest(pinned), mentionDigest(u.Mentions))
		if !same || !u.Equal(s.Content) || u.ReplyTo != s.ReplyTo || u.Action != s.Action || u.Task != s.Task {
			return api.Message{}, 0, errKeyReused(s.Key)
		}
		return r.showUnsent(u), number, nil
	}
	author, present := r.timeline().Member(s.Author)
	b := r.state()
	switch {
	case r.Detached || r.Ended != "" && !mayHaveArrived:
		return api.Message{}, 0, r.errEnded()
	case b.Queued >= api.MaxQueue:
		return api.Message{}, 0, api.Errorf(api.Limit,
			"the outbox of room %q is at its limit of %d posts; wait for its owner, %s, to come back", r.Name, api.MaxQueue, r.Owner.Name)
	case len(s.Files) > 0 && !r.rs.cfg.Files.Whole(r.tx, r.files(id), s.Files):
		return api.Message{}, 0, api.Errorf(api.Conflict, "another use of this key has replaced the post's files; attach them again, with a new key")
	case mayHaveArrived:
	case !present || author.Kind == api.KindSession && !r.sessions().admits(s.Author):
		return api.Message{}, 0, r.errNotMember()
	case unknown != nil && len(s.Files) > 0: // it is queued even if the owner is there
		return api.Message{}, 0, unknown
	case unknown != nil:
		return api.Message{}, 0, fmt.Errorf("%w (the owner is away; a post that it took earlier under this key stands)", unknown)
	}
	if unknown == nil {
		s.Mentions = pinned
	}
	u := unsent{submission: s, By: author.Member, At: time.Now().UTC(), Aliases: map[string]string{}}
	u.KeptSince = u.At.UnixMicro()
	for _, id := range pinned {
		if m, ok := r.timeline().Member(id); ok {
			u.Aliases[id] = m.Alias
		}
	}
	b.Tail++
	b.Queued++
	r.tx.Put(r.key(outboxStates), b)
	r.tx.Put(r.key(outboxPosts).Num(b.Tail), u)
	r.tx.Put(r.key(outboxIDs).Str(id), b.Tail)
	r.forgetRefusal(id)
	r.setDiscarded(id, false)
	if s.Action == api.Cancel {
		r.intake().recallTask(s.Task, author.Member)
	}
	r.changed()
	r.role().flushOutbox()
	return r.showUnsent(u), b.Tail, nil
}

// dequeue takes a post out of the outbox. With a refusal, its sender keeps it.
func (r outbox) dequeue(number uint64, u unsent, refusal string) {
	b, id := r.state(), u.id(r.ID)
	b.Queued--
	r.tx.Delete(r.key(outboxPosts).Num(number))
	for b.Head < b.Tail && !r.tx.Has(r.key(outboxPosts).Num(b.Head+1)) {
		b.Head++
	}
	r.tx.Delete(r.key(outboxIDs).Str(id))
	if len(u.Files) > 0 {
		r.dropUpload(id)
	}
	if u.Refusal = refusal; refusal != "" {
		for id, alias := range u.Aliases {
			u.Refusal = strings.ReplaceAll(u.Refusal, strconv.Quote(id), strconv.Quote(alias))
		}
		b.Refused++
		r.tx.Put(r.key(refusals).Str(id), u)
		attention(r).announceRefusal(u)
	}
	r.tx.Put(r.key(outboxStates), b)
	r.changed()
}

// settlePost acts on the owner's verdict on a post, which may or may not be in the outbox.
func (r outbox) settlePost(w *waiter, v verdict) {
	refusal := ""
	if v.Refusal != nil {
		refusal = "the owner refused it: " + sanitize(v.Refusal.Message)
	} else {
		r.forgetRefusal(w.id(r.ID))
	}
	if u, ok := store.Get[unsent](r.tx, r.key(outboxPosts).Num(w.number)); ok {
		if v.Refusal != nil {
			u.Code = v.Refusal.Code
		}
		r.dequeue(w.number, u, refusal)
	}
}

// forgetRefusal drops the refused post with this id, if there is one.
func (r outbox) forgetRefusal(id string) {
	if key := r.key(refusals).Str(id); r.tx.Has(key) {
		b := r.state()
		b.Refused--
		r.tx.Put(r.key(outboxStates), b)
		r.tx.Delete(key)
		r.changed()
	}
}

// discardPost drops the queued or refused post with this id, if there is one. If that was to cancel a
// task, the task is no longer recalled.
func (r outbox) discardPost(id string) {
	u, _, _ := r.find(id)
	r.forgetRefusal(id)
	if number, _, queued := r.queuedByID(id); queued {
		r.dequeue(number, u, "")
	}
	if u.Action == api.Cancel {
		r.tx.Delete(r.key(recalls).Str(u.Task))
	}
}

// keepLost keeps a message that the owner has lost as a refused post, so that it can be sent again.
func (r outbox) keepLost(m timeline.Message, why string) {
	if m.Withdrawn() || m.Automatic == api.AutoNotice || r.refused(m.ID) {
		return
	}
	b := r.state()
	b.Refused++
	r.tx.Put(r.key(outboxStates), b)
	s := submission{Author: m.Author.ID, Content: m.Content, Mentions: m.Mentions, ReplyTo: m.ReplyTo}
	r.tx.Put(r.key(refusals).Str(m.ID), unsent{submission: s, By: m.Author, At: m.SentAt(), Refusal: why, Lost: m.ID})
}

// refuseAll empties both queues when there is no owner left to take them, until the transaction is full.
func (r outbox) refuseAll(why string) bool {
	for number, u := range r.queued() {
		if r.tx.Full() {
			return false
		}
		refusal := why + "; if an earlier attempt got through, the post is in the room all the same"
		if m, cached := r.timeline().MessageByID(u.id(r.ID)); cached {
			if _, err := r.repeat(m, u.submission); err == nil {
				refusal = "" // only the answer was lost
			}
		}
		r.dequeue(number, u, refusal)
	}
	return r.tx.DeleteAll(r.key(memos)) && r.tx.DeleteAll(r.key(memoIDs))
}

// queued yields the queued posts in order.
func (r outbox) queued() iter.Seq2[uint64, unsent] {
	return func(yield func(uint64, unsent) bool) {
		b := r.state()
		for number := b.Head + 1; number <= b.Tail; number++ {
			if u, ok := store.Get[unsent](r.tx, r.key(outboxPosts).Num(number)); ok && !yield(number, u) {
				return
			}
		}
	}
}

func (r outbox) queuedByID(id string) (uint64, unsent, bool) {
	number, ok := store.Get[uint64](r.tx, r.key(outboxIDs).Str(id))
	if !ok {
		return 0, unsent{}, false
	}
	u, ok := store.Get[unsent](r.tx, r.key(outboxPosts).Num(number))
	return number, u, ok
}

func (r outbox) refused(id string) bool { return r.tx.Has(r.key(refusals).Str(id)) }

// find returns the queued or refused post with this id.
func (r outbox) find(id string) (u unsent, refused, ok bool) {
	if _, u, queued := r.queuedByID(id); queued {
		return u, false, true
	}
	u, ok = store.Get[unsent](r.tx, r.key(refusals).Str(id))
	return u, ok, ok
}
