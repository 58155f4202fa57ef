package room

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/store"
)

// speaksFor reports whether the member by, on node, counts as the author of a post. A node's person can
// speak as any of its sessions.
func speaksFor(node, by string, author api.Member) bool {
	return author.Node.ID == node && (by == author.ID || by == node)
}

// Withdraw erases a message's text wherever this node can reach, and drops its deliveries that have
// not started. It also discards a queued or refused post. The answer is api.Queued if the owner has
// yet to hear of it.
func (rs *Rooms) Withdraw(ctx context.Context, who api.Caller, ref, messageID string) (api.Message, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Message{}, err
	}
	if messageID, err = rs.MessageID(ctx, who, rec.ID, strings.TrimSpace(messageID)); err != nil {
		return api.Message{}, err
	}
	shown, lookup := rs.committed(ctx, rec, messageID)
	var told uint64
	err = rs.update(rec.ID, func(r room) (err error) {
		if lookup != nil {
			shown, told, err = r.withdrawUnsent(who, messageID, lookup)
		} else {
			told, err = r.withdrawCommitted(who, messageID, shown.Author)
		}
		return err
	})
	if err != nil {
		return api.Message{}, err
	}
	heard := func(r room) bool {
		m, cached := r.timeline().MessageByID(messageID)
		return !r.tx.Has(r.key(memos).Num(told)) && (!cached || m.Withdrawn() || r.Ended != "")
	}
	rs.awaitOwner(ctx, rec.ID, heard)
	shown.Content, shown.State, shown.Detail, shown.Withdrawing = api.Content{}, api.Withdrawn, "", false
	err = rs.view(rec.ID, func(r room) error {
		if m, ok := r.timeline().MessageByID(messageID); ok && m.Withdrawn() {
			shown = r.reader().Show(m)
		} else if told != 0 && !heard(r) {
			shown.State, shown.Detail = api.Queued, r.role().whyQueued("the withdrawal")
		}
		return nil
	})
	return shown, err
}

// mayWithdraw refuses a caller who is neither the author nor the owner's person.
func (r room) mayWithdraw(who api.Caller, author api.Member) error {
	if by := cmp.Or(who.Session, r.self()); speaksFor(r.self(), by, author) || by == r.Owner.ID {
		return nil
	}
	return api.Errorf(api.Forbidden, "only its author, %s, or the person on %s can withdraw that message", author.Alias, r.Owner.Name)
}

// withdrawCommitted withdraws a message that the owner is known to have. It returns the number of the
// memo that asks for that, if one was queued.
func (r room) withdrawCommitted(who api.Caller, id string, author api.Member) (told uint64, err error) {
	if err := r.mayWithdraw(who, author); err != nil {
		return 0, err
	}
	if r.frozen() && author.Node.ID != r.self() { // the next owner would not grant it
		return 0, errTransferring()
	}
	r.outbox().discardPost(id)
	return r.requestWithdrawal(who, id)
}

// withdrawUnsent discards a queued or refused post. If there is no such post, it returns notFound.
func (r room) withdrawUnsent(who api.Caller, id string, notFound error) (shown api.Message, told uint64, err error) {
	u, refused, ok := r.outbox().find(id)
	if !ok {
		return shown, 0, notFound
	}
	shown = r.outbox().showUnsent(u)
	// The person may also discard another's message that this node kept when the owner lost it.
	if err := r.mayWithdraw(who, shown.Author); err != nil && (!refused || who.IsAgent()) {
		return shown, 0, err
	}
	r.outbox().discardPost(id)
	r.outbox().setDiscarded(id, true)
	r.intake().eraseCopies(shown)
	_, committed := r.timeline().SeqOf(id)
	if _, direct := r.direct(); refused && (!committed || !direct) {
		return shown, 0, nil
	}
	told, err = r.requestWithdrawal(who, id) // even a queued post may have reached the owner, with only the answer lost
	return shown, told, err
}

// setDiscarded records whether a post was withdrawn from the outbox. The timeline never hears of such a post, so nothing else
// could tell whoever is waiting for it.
func (r outbox) setDiscarded(id string, discarded bool) {
	const remembered = 100
	ids, _ := store.Get[[]string](r.tx, r.key(discards))
	if discarded == slices.Contains(ids, id) {
		return
	}
	if ids = slices.DeleteFunc(ids, func(other string) bool { return other == id }); discarded {
		ids = append(ids[max(len(ids)+1-remembered, 0):], id)
	}
	r.tx.Put(r.key(discards), ids)
}

// discarded reports whether a post was lately withdrawn from the outbox, and is not known to have reached the timeline.
func (r outbox) discarded(id string) bool {
	ids, _ := store.Get[[]string](r.tx, r.key(discards))
	if !slices.Contains(ids, id) {
		return false
	}
	_, committed := r.timeline().SeqOf(id)
	return !committed
}

// missedAsDiscarded reports whether a withdrawal from the outbox is why a look for a post has failed with err. Unless the owner
// has said that it lacks the post, that is certain only while the withdrawal is queued: the key may have been used again since.
func (rs *Rooms) missedAsDiscarded(roomID, id string, err error) (discarded bool) {
	if err != nil {
		_ = rs.view(roomID, func(r room) error { // a room that has gone is the better reason
			discarded = r.outbox().discarded(id) && (api.CodeOf(err) == api.NotFound || r.outbox().withdrawing(id))
			return nil
		})
	}
	return discarded
}

// showDiscarded returns all that is left of such a post.
func showDiscarded(id string) api.Message {
	return withLists(api.Message{ID: id, State: api.Withdrawn})
}

func errStepDiscarded(id string) error {
	return api.Errorf(api.NotFound, "the step %s was withdrawn while it was queued, so it was not taken", id)
}

// requestWithdrawal withdraws a message at once if it can. Otherwise it queues a memo, returns its
// number, and recalls the message from this node's own sessions meanwhile.
func (r room) requestWithdrawal(who api.Caller, id string) (told uint64, err error) {
	m, committed := r.timeline().MessageByID(id)
	if o, direct := r.direct(); direct && committed {
		o.withdraw(m, r.actorOf(who))
		return 0, nil
	}
	if r.Detached {
		return 0, r.errEnded()
	}
	r.outbox().notify(withdrawalOf(id), memo{Withdraw: id, By: cmp.Or(who.Session, r.self())})
	told = r.outbox().state().MemoTail
	if committed {
		r.intake().recallMessage(m)
	}
	r.changed()
	return told, nil
}
