package room

import (
	"cmp"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// intake stands between a room and this node's inboxes. It takes the owner's offers, and keeps out what
// has been here before or has been recalled.
//
// A withdrawal or a cancel may have to wait for the owner, while what it is about waits in an inbox of
// this very node. To recall that is to call it off here at once.
type intake struct{ room }

// take acts on one offer to this node. The caller moves the node's place in the queue past it, in
// the same transaction.
func (r intake) take(o offer, w api.Wake) {
	// No turn has run for a delivery that never reached an inbox, so the first revision is free. If
	// one has, the owner has a later revision and ignores this.
	dropped := api.Receipt{Room: r.ID, Seq: o.Seq, Session: o.Session, State: api.Dropped, Detail: sanitize(o.Stop), Rev: 1}
	if api.MessageID.Valid(w.MessageID) {
		dropped.Message = w.MessageID
	}
	switch {
	case api.MessageID.Valid(o.Erase):
		r.eraseCopies(api.Message{ID: o.Erase})
		if o.Withdrawn { // the cache may not have the message, and a transfer then pins its files like all the others
			r.rs.cfg.Files.Purge(r.tx, r.files(o.Erase))
		}
	case o.Stall != nil:
		r.takeStall(o)
	case o.Session == r.self():
		r.marks().noteMention(o.Seq)
		if ref := r.ref(); r.rs.cfg.Mentioned != nil && validWake(w) {
			w.Room, w.Seq = &ref, o.Seq
			r.tx.OnCommit(func() { r.rs.cfg.Mentioned(w) })
		}
	case !api.SessionID.Valid(o.Session):
	case o.Stop != "":
		stop := r.rs.cfg.Sessions.Drop
		if o.Interrupt {
			stop = r.rs.cfg.Sessions.Interrupt
		}
		if !stop(r.tx, r.ID, o.Seq, o.Session, dropped.Detail) {
			r.destination().report(dropped)
		}
	case !r.sessions().admits(o.Session):
		dropped.Detail = "the session is not in the room"
		r.destination().report(dropped)
	case !validWake(w):
		dropped.State, dropped.Detail = api.Rejected, "the owner's copy of the message is malformed"
		r.destination().report(dropped)
	case r.tx.Has(r.key(accepted).Str(w.MessageID).Str(o.Session)): // an owner that lost it has been sent it again
		dropped.State, dropped.Detail = api.Interrupted, "the session was given this message before, so it may have run"
		dropped.StoppedBy = api.StoppedByRestore
		r.destination().report(dropped)
	case r.recalled(w) != "":
		dropped.Detail = r.recalled(w)
		r.destination().report(dropped)
	default:
		r.remember(r.key(accepted).Str(w.MessageID).Str(o.Session), nothing)
		ref := r.ref()
		w.Session, w.Room, w.Seq, w.Budget = o.Session, &ref, o.Seq, string(r.Budget)
		if !r.owned() {
			w.NoteBehind(r.Owner.ID)
		}
		if w.Resumes != nil {
			w.Resumes = &api.Question{ID: w.Resumes.ID, Seq: w.Resumes.Seq, Asker: w.Resumes.Asker, Room: r.ID, Task: w.Resumes.Task}
		}
		r.rs.cfg.Sessions.Accept(r.tx, w)
	}
}

// eraseCopies takes a message out of the sessions' keeping, and out of the store's files. With the zero
// message, that goes for the whole room.
func (r intake) eraseCopies(m api.Message) {
	r.tx.Erase()
	r.rs.cfg.Files.Erase(r.tx, r.files(m.ID))
	if key := r.key(sentNow).Str(m.ID); r.tx.Has(key) {
		r.tx.Delete(key)
	}
	r.rs.cfg.Sessions.Erase(r.tx, api.Erasure{Room: r.ref(), Message: m.ID, FormerNames: r.FormerNames}, m)
}

const (
	whyWithdrawn     = "the message was withdrawn"
	whyTaskWithdrawn = "the task was cancelled, since its offer was withdrawn"
)

func whyCancelled(by api.Member) string { return "the task was cancelled by " + by.Alias }

// recallMessage recalls a message whose withdrawal has been queued.
func (r intake) recallMessage(m timeline.Message) {
	r.remember(r.key(recalls).Str(m.ID), whyWithdrawn)
	r.interruptHere(m.ID, whyTaskWithdrawn)
	for _, carrier := range r.timeline().MessagesCarrying(m) {
		for _, d := range r.timeline().DeliveriesOf(carrier) {
			if d.Node == r.self() && !r.tx.Full() { // the erasing keeps any others from starting
				r.rs.cfg.Sessions.Drop(r.tx, r.ID, carrier.Seq, d.To, whyWithdrawn)
			}
		}
		r.eraseCopies(carrier.Show())
	}
}

// recallTask recalls a task whose cancel has been queued. It leaves alone one that the owner will refuse.
func (r intake) recallTask(id string, by api.Member) {
	offer, last, cached := r.timeline().TaskSteps(id)
	_, unsentOffer, queued := r.outbox().queuedByID(id)
	if cached && timeline.TaskState(offer, last).Open() && offer.Author.ID == by.ID || queued && unsentOffer.Author == by.ID {
		r.remember(r.key(recalls).Str(id), whyCancelled(by))
		r.interruptHere(id, whyCancelled(by))
	}
}

// interruptHere stops the work on a task, if that is open and with one of this node's sessions.
func (r intake) interruptHere(id, why string) {
	if _, last, ok := r.timeline().TaskSteps(id); ok && last.Task.State.Open() && last.Task.Assignee.Node.ID == r.self() {
		r.rs.cfg.Sessions.Interrupt(r.tx, r.ID, cmp.Or(last.Task.Gave, last.Seq), last.Task.Assignee.ID, why)
	}
}

// recalled says why a wake must not reach an inbox here, or is empty.
func (r intake) recalled(w api.Wake) string {
	ids := []string{w.MessageID}
	if w.Task != nil && w.Task.State.Open() {
		ids = append(ids, w.Task.ID)
	}
	for _, id := range ids {
		if why, ok := store.Get[string](r.tx, r.key(recalls).Str(id)); ok {
			return why
		}
	}
	if slices.ContainsFunc(ids, r.outbox().withdrawing) {
		return whyWithdrawn
	}
	return ""
}

// remember stores a row of a bounded table, and deletes the oldest such row if there are too many.
func (r intake) remember(key store.Key, v any) {
	if !r.tx.Has(key) {
		b := r.outbox().state()
		b.RecentTail++
		r.tx.Put(r.key(recents).Num(b.RecentTail), []byte(key))
		if b.RecentTail-b.RecentHead > r.rs.recentLimit() {
			b.RecentHead++
			if oldest, ok := store.Get[[]byte](r.tx, r.key(recents).Num(b.RecentHead)); ok {
				r.tx.Delete(store.Key(oldest))
			}
			r.tx.Delete(r.key(recents).Num(b.RecentHead))
		}
		r.tx.Put(r.key(outboxStates), b)
	}
	r.tx.Put(key, v)
}

// recentLimit bounds the rows of a link that are not messages.
func (rs *Rooms) recentLimit() uint64 { return uint64(10*rs.cfg.CacheSize + 1000) }
