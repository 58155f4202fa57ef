package room

import (
	"cmp"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// showUnsent returns a post as its sender sees it.
func (r outbox) showUnsent(u unsent) api.Message {
	m := api.Message{
		ID: cmp.Or(u.Lost, u.id(r.ID)), State: api.Refused, Author: u.By, Content: u.Content, Mentions: append([]string{}, u.Mentions...),
		SentAt: u.At, ReplyTo: u.ReplyTo, Deliveries: []api.Delivery{}, Detail: u.Refusal, Now: u.Now, Automatic: u.Automatic,
	}
	if u.Action != "" {
		m.Task = &api.TaskStep{ID: cmp.Or(u.Task, m.ID), Action: u.Action}
	}
	if u.Refusal == "" {
		m.State, m.Detail = api.Queued, r.role().whyQueued("the post")
		if m.Moving = r.moving(m); m.Moving != nil {
			m.Detail = "its files are on their way to the room's owner"
		}
	}
	return m
}

// moving says how far a queued post's files have come. It is nil if the post waits for anything else, such as an absent owner.
func (r outbox) moving(m api.Message) *api.FileProgress {
	link, linked := r.asReplica()
	if !linked || len(m.Files) == 0 || !link.ownerInReach() {
		return nil
	}
	progress := r.rs.cfg.Files.Progress(r.files(m.ID))
	if progress == nil && link.following() {
		return &api.FileProgress{Total: api.TotalSize(m.Files)}
	}
	return progress
}

// unsentByID returns a post that the timeline lacks, as its sender sees it.
func (r outbox) unsentByID(id string) (api.Message, bool) {
	if !api.MessageID.Valid(id) {
		return api.Message{}, false
	}
	u, ok := store.Get[unsent](r.tx, r.key(refusals).Str(id))
	if _, committed := r.timeline().SeqOf(id); !ok && !committed {
		_, u, ok = r.queuedByID(id)
	}
	if !ok {
		return api.Message{}, false
	}
	return r.showUnsent(u), true
}

// unsentOf returns the refused and the queued posts that who may see, oldest first, and how many
// more there are than fit in a page. The person sees those of the node's sessions too.
func (r outbox) unsentOf(who api.Caller) (list []api.Message, omitted int) {
	size := 0
	add := func(u unsent) {
		switch {
		case who.IsAgent() && u.Author != who.Session, !u.isFor(who):
		case size > 8*timeline.PageBytes:
			omitted++
		default:
			list = append(list, r.showUnsent(u))
			size += u.wireSize()
		}
	}
	if r.state().Refused > 0 {
		for _, u := range store.Scan[unsent](r.tx, store.Range{Prefix: r.key(refusals)}) {
			add(u)
		}
		slices.SortFunc(list, func(a, b api.Message) int { return a.SentAt.Compare(b.SentAt) })
	}
	for _, u := range r.queued() {
		if _, committed := r.timeline().SeqOf(u.id(r.ID)); !committed { // if it is, only the answer was lost
			add(u)
		}
	}
	return list, omitted
}

// unsentTask describes an offer that is still in the outbox, and fails for one that was refused.
func (r outbox) unsentTask(id string) (api.Task, error) {
	if _, committed := r.timeline().SeqOf(id); committed {
		return api.Task{}, nil
	}
	if u, ok := store.Get[unsent](r.tx, r.key(refusals).Str(id)); ok {
		return api.Task{}, api.Errorf(api.Conflict, "the task was never offered: %s", u.Refusal)
	}
	_, u, ok := r.queuedByID(id)
	if !ok || u.Action != api.Offer {
		return api.Task{}, nil
	}
	assignee, _ := r.timeline().Member(u.Mentions[0])
	return api.Task{
		ID: id, State: api.TaskOffered, Text: u.Text, Files: u.Files, Offerer: u.By, Assignee: assignee.Member,
		Detail: r.showUnsent(u).Detail, History: []api.TaskEvent{}, Queued: true, Cursor: r.timeline().Head().Seq,
	}, nil
}

// queuedOffers returns the tasks that who may see among this node's queued posts, newest first.
func (r outbox) queuedOffers(who api.Caller) (tasks []api.Task) {
	list, _ := r.unsentOf(who)
	for _, m := range slices.Backward(list) {
		if m.State == api.Queued && m.Task != nil && m.Task.Action == api.Offer {
			t, _ := r.unsentTask(m.ID) // only a refused one fails
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// unsentSteps returns the later steps that who may see among this node's unsent posts, by task.
func (r outbox) unsentSteps(who api.Caller) map[string][]api.Message {
	byTask := map[string][]api.Message{}
	list, _ := r.unsentOf(who)
	for _, m := range list {
		m.Content = api.Content{}
		if m.Task != nil && m.Task.Action != api.Offer {
			byTask[m.Task.ID] = append(byTask[m.Task.ID], m)
		}
	}
	return byTask
}

// overlay adds to messages what this node knows, and the timeline has yet to hear.
func (rs *Rooms) overlay(id string, list []api.Message) {
	_ = rs.view(id, func(r room) error { // a room that has just gone has nothing to add
		for i := range list {
			r.outbox().overlay(&list[i])
		}
		return nil
	})
}

func (r outbox) overlay(m *api.Message) {
	if b := r.state(); b.MemoHead == b.MemoTail || m.Seq == 0 {
		return
	}
	if m.State == api.Committed && r.withdrawing(m.ID) {
		m.Withdrawing, m.Detail = true, "its withdrawal is queued: "+r.role().whyQueued("that")
	}
	for i := range m.Deliveries {
		r.overlayDelivery(m.Seq, m.ID, &m.Deliveries[i])
	}
}

// overlayDelivery shows that this node has called a delivery off. Any other ending is left to the owner,
// so that no turn is seen to be done before its reply is committed.
func (r outbox) overlayDelivery(seq uint64, messageID string, d *api.Delivery) {
	if number, unsent := store.Get[uint64](r.tx, r.key(memoIDs)+receiptOf(seq, messageID, d.To)); unsent {
		n, _ := store.Get[memo](r.tx, r.key(memos).Num(number))
		if !r.role().following() && n.Receipt != nil && (n.Receipt.State == api.Dropped || n.Receipt.State == api.Interrupted) {
			d.State, d.Detail = n.Receipt.State, n.Receipt.Detail
		}
	}
}

// overlayTask is overlay for a task.
func (r outbox) overlayTask(t *api.Task) {
	b := r.state()
	for i, step := range t.History {
		t.History[i].Withdrawing = b.MemoHead != b.MemoTail && step.Text != "" && r.withdrawing(step.Message)
		if t.Delivery != nil && (step.Action == api.Offer || step.Action == api.Hand) {
			r.overlayDelivery(step.Seq, step.Message, t.Delivery)
		}
	}
	if why, recalled := store.Get[string](r.tx, r.key(recalls).Str(t.ID)); recalled && t.State.Open() && !r.Detached {
		t.Detail, t.Stuck = why+", and that is queued: "+r.role().whyQueued("it"), false
	}
}
