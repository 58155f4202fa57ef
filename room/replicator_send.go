package room

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	maxBatch = 500 // posts in one push, and memos
	// queueAfter is how long a sender waits for a silent owner before its post is queued.
	queueAfter = 3 * time.Second
)

var errReplicatorStopped = api.Errorf(api.Stopping, "the node is shutting down, so nothing was posted")

// waiter is a post in the sender's hands. While the owner answers, it goes straight there and costs no
// sync here; otherwise it is moved to the outbox. All but done belongs to the sender.
type waiter struct {
	submission
	done           chan verdictOrError // nil once it has been answered, and for a post from the outbox
	number         uint64              // its place in the outbox, if it has one
	mayHaveArrived bool                // the owner may have it
}

type verdictOrError struct {
	message api.Message
	err     error
}

func (w *waiter) answer(m api.Message, err error) {
	if w.done != nil {
		w.done <- verdictOrError{m, err}
		w.done = nil
	}
}

func (rep *replicator) post(ctx context.Context, s submission) (api.Message, error) {
	done := make(chan verdictOrError, 1)
	rep.mu.Lock()
	stopped, full := rep.stopped, len(rep.waiting) >= api.MaxQueue
	if !stopped && !full {
		rep.waiting = append(rep.waiting, &waiter{submission: s, done: done})
	}
	rep.mu.Unlock()
	switch {
	case stopped:
		return api.Message{}, errReplicatorStopped
	case full:
		return api.Message{}, api.Errorf(api.Busy, "the limit of %d posts are waiting for this room's owner; try again", api.MaxQueue)
	}
	rep.work.Raise()
	select {
	case v := <-done:
		return v.message, v.err
	case <-ctx.Done():
		return api.Message{}, ctx.Err()
	}
}

// takeWaiting removes the first waiting posts for which fits is true.
func (rep *replicator) takeWaiting(fits func(*waiter) bool) []*waiter {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	n := 0
	for n < len(rep.waiting) && fits(rep.waiting[n]) {
		n++
	}
	taken := slices.Clone(rep.waiting[:n])
	rep.waiting = slices.Delete(rep.waiting, 0, n)
	return taken
}

func (rep *replicator) takeAllWaiting() []*waiter {
	return rep.takeWaiting(func(*waiter) bool { return true })
}

// send is the link's one way to the owner: the outbox first, then the waiting posts, with one batch
// in flight. That is what keeps each sender's order.
func (rep *replicator) send(ctx context.Context) {
	peer := rep.rs.cfg.Store.Watch(api.Change{Topic: api.TopicPeer, ID: rep.owner})
	defer peer.Close()
	for ctx.Err() == nil {
		switch sent, err := rep.push(ctx); {
		case err != nil:
			rep.moveToOutbox(rep.takeAllWaiting())
			rep.pause(ctx, peer.C, rep.work)
		case !sent:
			rep.work.Wait(ctx)
		}
	}
	rep.mu.Lock()
	rep.stopped = true
	rep.mu.Unlock()
	rep.moveToOutbox(rep.takeAllWaiting())
}

// batch is one push.
type batch struct {
	req      pushRequest
	posts    []*waiter
	detached bool
	toQueue  []*waiter        // posts that must wait in the outbox: for their files, or behind their author's
	refused  map[uint64]error // the outbox's posts whose files the owner would not take
	retry    bool             // some refused post may be among them
}

// push sends one batch, if there is anything to send, and acts on the answer.
func (rep *replicator) push(ctx context.Context) (sent bool, err error) {
	if !rep.rs.inReach(rep.owner) {
		return false, api.Errorf(api.Unreachable, "the owner is offline")
	}
	var b batch
	err = rep.rs.view(rep.id, func(r room) error { b = rep.gather(r.outbox()); return nil })
	defer func() {
		if err != nil {
			rep.moveToOutbox(b.posts)
		}
	}()
	if err != nil {
		return false, err
	}
	if b.detached {
		rep.moveToOutbox(rep.takeAllWaiting())
		return false, nil
	}
	rep.moveToOutbox(b.toQueue)
	if err := rep.refuse(b.refused); err != nil {
		return false, err
	}
	if len(b.posts) == 0 && len(b.req.Memos) == 0 {
		return len(b.toQueue)+len(b.refused) > 0, nil
	}
	reply, err := rep.call(ctx, b)
	code := api.CodeOf(err)
	if code == api.Revoked || code == api.Unreachable || code == api.Busy {
		for _, w := range b.posts {
			w.mayHaveArrived = false
		}
	}
	switch {
	case code == api.Revoked:
		return true, errors.Join(err, rep.detach(b.req.credential, err.Error()))
	case err != nil:
		return true, err
	case len(reply.Verdicts) > len(b.posts) || reply.MemosTaken < 0 || reply.MemosTaken > len(b.req.Memos) ||
		len(reply.Verdicts)+reply.MemosTaken == 0:
		return true, api.Errorf(api.Corrupt, "the owner's answer does not match what was sent")
	}
	return true, rep.settle(b, reply)
}

func (rep *replicator) gather(r outbox) batch {
	ends := r.state()
	b := batch{req: pushRequest{credential: r.credential()}, detached: r.Detached, retry: ends.Refused > 0, refused: map[uint64]error{}}
	if b.detached {
		return b
	}
	size := 0
	fits := func(w *waiter) bool {
		if len(b.req.Posts) == maxBatch || size > batchBytes {
			return false
		}
		size += w.wireSize()
		b.req.Posts, b.posts = append(b.req.Posts, w.submission), append(b.posts, w)
		return true
	}
	// A post that waits for its files holds up its own author, and nobody else.
	reached, blockedAt := ends.Tail, map[string]uint64{}
	for number, u := range r.queued() {
		if blockedAt[u.Author] == 0 && len(u.Files) > 0 {
			if over, err := rep.uploads.start(rep, b.req.credential, u.submission); !over || err != nil {
				blockedAt[u.Author] = number
				if err != nil {
					b.refused[number] = err
				}
			}
		}
		if blockedAt[u.Author] == 0 && !fits(&waiter{submission: u.submission, number: number}) {
			reached = number - 1
			break
		}
	}
	rep.takeWaiting(func(w *waiter) bool {
		if len(w.Files) == 0 && blockedAt[w.Author] == 0 {
			return fits(w)
		}
		b.toQueue, blockedAt[w.Author] = append(b.toQueue, w), cmp.Or(blockedAt[w.Author], ends.Tail+1)
		return true
	})
	if ends.MemoHead != ends.MemoTail {
		b.req.Memos = dueMemos(r, reached, blockedAt)
	}
	return b
}

// dueMemos returns those that overtake no post that they must follow. The outbox is sent up to the number reached, but for each
// author's posts from its number in blockedAt. Changes of members count in their order, so those that follow
// one that waits must wait too.
func dueMemos(r outbox, reached uint64, blockedAt map[string]uint64) (due []memo) {
	waits := func(n memo) bool {
		for author, at := range blockedAt {
			if at <= n.After && n.concerns(author) {
				return true
			}
		}
		return false
	}
	changeWaits := false
	for _, n := range r.queuedMemos() {
		switch ordered := n.Change != nil || n.Leave; {
		case len(due) == maxBatch || n.After > reached:
			return due
		case ordered && (changeWaits || waits(n)):
			changeWaits = true
		case !waits(n):
			due = append(due, n)
		}
	}
	return due
}

// refuse takes posts out of the outbox, each with the owner's reason for not taking its files.
func (rep *replicator) refuse(why map[uint64]error) error {
	if len(why) == 0 {
		return nil
	}
	return rep.rs.update(rep.id, func(r room) error {
		for number, err := range why {
			if u, ok := store.Get[unsent](r.tx, r.key(outboxPosts).Num(number)); ok && !r.tx.Full() {
				u.Code = api.CodeOf(err)
				r.outbox().dequeue(number, u, "the owner refused its files: "+sanitize(err.Error()))
			}
		}
		return nil
	})
}

// call has no time limit, since a slow path must still get a large batch through, and the transport
// notices a dead one. But nobody is kept waiting for it: once it is slow, posts are queued.
func (rep *replicator) call(ctx context.Context, b batch) (reply pushReply, err error) {
	for _, w := range b.posts {
		w.mayHaveArrived = true
	}
	if len(b.posts) > 0 {
		rep.flood.pushed()
	}
	answered, queued := make(chan struct{}), make(chan struct{})
	slow := time.AfterFunc(queueAfter, func() {
		defer close(queued)
		rep.moveToOutbox(b.posts)
		for {
			rep.moveToOutbox(rep.takeAllWaiting())
			select {
			case <-answered:
				return
			case <-rep.work:
			}
		}
	})
	err = rep.rs.cfg.Peers.Call(ctx, rep.owner, methodPush, b.req, &reply)
	if close(answered); !slow.Stop() {
		<-queued
	}
	return reply, err
}

// moveToOutbox syncs the posts that someone still waits for to the outbox, and answers them.
func (rep *replicator) moveToOutbox(posts []*waiter) {
	posts = slices.DeleteFunc(slices.Clone(posts), func(w *waiter) bool { return w.done == nil })
	for len(posts) > 0 {
		var (
			verdicts []verdictOrError
			numbers  []uint64
		)
		err := rep.rs.update(rep.id, func(r room) error {
			for _, w := range posts {
				if r.tx.Full() {
					break
				}
				m, number, err := r.outbox().enqueue(w.submission, w.mayHaveArrived)
				verdicts, numbers = append(verdicts, verdictOrError{m, err}), append(numbers, number)
			}
			return nil
		})
		if err != nil {
			verdicts, numbers = slices.Repeat([]verdictOrError{{err: err}}, len(posts)), make([]uint64, len(posts))
		}
		for i, v := range verdicts {
			w := posts[i]
			if v.err != nil && w.mayHaveArrived { // only the owner can say no to a post that it may have
				v.err = api.Errorf(api.Unanswered, "the owner did not answer, so it may have the post, and it could not be queued: %v", v.err)
			}
			w.number = numbers[i]
			w.answer(v.message, v.err)
		}
		posts = posts[len(verdicts):]
	}
}

// settle passes on the owner's verdicts, and forgets what the owner now has.
func (rep *replicator) settle(b batch, reply pushReply) error {
	if i := slices.IndexFunc(reply.Verdicts, func(v verdict) bool { return v.LacksFiles }); i >= 0 {
		rep.uploads.forget(b.posts[i].id(rep.id), nil)
		reply.Verdicts = reply.Verdicts[:i]
	}
	judged := b.posts[:len(reply.Verdicts)]
	var err error
	if reply.MemosTaken > 0 || b.retry || slices.ContainsFunc(judged, func(w *waiter) bool { return w.number != 0 }) {
		err = rep.rs.update(rep.id, func(r room) error {
			for i, w := range judged {
				r.outbox().settlePost(w, reply.Verdicts[i])
			}
			told := b.req.Memos[:reply.MemosTaken]
			r.outbox().forgetMemos(told)
			if link, linked := r.asReplica(); linked && slices.ContainsFunc(told, func(n memo) bool { return n.Leave }) {
				link.forget()
			}
			return nil
		})
	}
	for i, w := range judged {
		if v := reply.Verdicts[i]; v.Refusal != nil {
			w.answer(api.Message{}, api.Errorf(v.Refusal.Code, "%s", sanitize(v.Refusal.Message)))
		} else {
			if v.Message.State != api.Withdrawn {
				v.Message.Content = w.Content
			}
			w.answer(withLists(v.Message), nil)
		}
	}
	// The rest go first in the next batch. If they were queued meanwhile, the outbox sees to that.
	rest := slices.DeleteFunc(slices.Clone(b.posts[len(judged):]), func(w *waiter) bool { return w.done == nil })
	for _, w := range rest {
		w.mayHaveArrived = false
	}
	if err == nil && len(rest) > 0 {
		rep.mu.Lock()
		rep.waiting = append(rest, rep.waiting...)
		rep.mu.Unlock()
	}
	return err
}
