package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// maxRefusalsShown is how many of a room's refused posts are listed. The rest follow as those are discarded.
const maxRefusalsShown = 100

// attention finds what waits for the node's person in a room. It uses only what this node has, and so
// never waits for the owner. Its items have their facts, and no id, summary or command.
type attention struct{ room }

// Waiting returns the unread mentions of the node's person, its refused posts, and the tasks at a
// standstill among those of the offerers that a function picks, and of the guests of this node's own rooms.
func (rs *Rooms) Waiting(tx *store.Tx, offerer func(api.Member) bool) (items []api.InboxItem) {
	for _, r := range rs.all(tx) {
		if r.Leaving {
			continue
		}
		items = append(append(items, attention{r}.mentions()...), attention{r}.refusals()...)
		if r.Ended != "" {
			continue
		}
		ours := func(m api.Member) bool { return m.Kind == api.KindGuest && r.owned() || offerer(m) }
		for s := range r.timeline().Standstills(ours) {
			if it, waits := (attention{r}).task(s); waits {
				items = append(items, it)
			}
		}
	}
	return items
}

// Standing brings the item of a room's stall up to date, and reports whether it still waits. step is
// that of its report.
func (rs *Rooms) Standing(tx *store.Tx, it api.InboxItem, step uint64) (api.InboxItem, bool) {
	r, ok := rs.open(tx, it.RoomID)
	if !ok || r.Leaving || r.Ended != "" {
		return it, false
	}
	return attention{r}.standing(it, step)
}

// NameOf returns a room's name, or "" if this node has no such room.
func (rs *Rooms) NameOf(tx *store.Tx, roomID string) string {
	r, _ := rs.open(tx, roomID)
	return r.Name
}

// SeqOf returns the number of a room's message, or 0 if this node doesn't have it.
func (rs *Rooms) SeqOf(tx *store.Tx, roomID, messageID string) (seq uint64) {
	if r, ok := rs.open(tx, roomID); ok {
		seq, _ = r.timeline().SeqOf(messageID)
	}
	return seq
}

// ReadMention records that the node's person has read one mention. The bookmark stays where it is.
func (rs *Rooms) ReadMention(tx *store.Tx, roomID string, seq uint64) {
	if r, ok := rs.open(tx, roomID); ok {
		tx.Delete(r.key(personMentions).Num(seq))
		r.changed()
	}
}

func (r attention) item(kind api.InboxKind) api.InboxItem {
	return api.InboxItem{Kind: kind, Room: r.Name, RoomID: r.ID}
}

// staleness says why the timeline here may be behind, or is empty.
func (r attention) staleness() string {
	if link, linked := r.asReplica(); linked {
		_, why := link.reach()
		return why
	}
	return ""
}

func (r attention) uncached() string {
	return "only the room's owner, " + r.Owner.Name + ", has that message now"
}

func (r attention) erased(m timeline.Message) bool {
	return m.Withdrawn() || r.outbox().withdrawing(m.ID)
}

func (r attention) mentions() (items []api.InboxItem) {
	_, _, seqs := r.marks().unread()
	for _, seq := range seqs {
		it := r.item(api.InboxMention)
		it.Seq = seq
		switch m, cached := r.timeline().Message(seq); {
		case !cached:
			it.Stale = r.uncached()
			for next := range r.timeline().MessagesFrom(max(seq, r.timeline().Head().Floor), r.timeline().Head().Last) {
				it.Since = next.SentAt() // the nearest time that is known
				break
			}
		case r.erased(m):
			continue
		default:
			it = r.mention(m)
		}
		items = append(items, it)
	}
	return items
}

func (r attention) mention(m timeline.Message) api.InboxItem {
	it := r.item(api.InboxMention)
	it.Seq, it.Message, it.From, it.Since, it.Text = m.Seq, m.ID, m.Author, m.SentAt(), m.Excerpt(timeline.QuoteBytes)
	if t := m.Task; t != nil && t.State != api.TaskAccepted {
		it.Task, it.TaskState = t.ID, t.State
	}
	return it
}

func (r attention) refusals() (items []api.InboxItem) {
	if r.outbox().state().Refused == 0 {
		return nil
	}
	for _, u := range store.Scan[unsent](r.tx, store.Range{Prefix: r.key(refusals)}) {
		if items = append(items, r.refusal(u)); len(items) == maxRefusalsShown {
			break
		}
	}
	return items
}

func (r attention) refusal(u unsent) api.InboxItem {
	it, m := r.item(api.InboxRefused), r.outbox().showUnsent(u)
	it.Message, it.From, it.Since, it.Detail, it.Text = m.ID, m.Author, m.SentAt, m.Detail, m.Excerpt(timeline.QuoteBytes)
	return it
}

// announceRefusal tells the person of a queued post that has been refused.
func (r attention) announceRefusal(u unsent) {
	if tell := r.rs.cfg.Refused; tell != nil {
		tell(r.tx, r.refusal(u))
	}
}

func (r attention) task(s timeline.Standstill) (_ api.InboxItem, waits bool) {
	it := r.item(api.InboxTask)
	carrier, _ := r.timeline().Message(s.Seq)
	it.Task, it.Message, it.Seq, it.From, it.To, it.Since = s.Offer.ID, carrier.ID, s.Seq, r.timeline().Renamed(s.Offer.Author), s.Assignee, s.Since
	it.Text, it.Stale = s.Offer.Excerpt(timeline.QuoteBytes), r.staleness()
	waits = r.ending(&it, s.Delivery)
	if why := r.unavailable(it.To); why != "" {
		it.State, it.Detail, waits = "", why, true
	}
	return it, waits && !r.erased(s.Offer) && !r.tx.Has(r.key(recalls).Str(it.Task))
}

func (r attention) standing(it api.InboxItem, step uint64) (_ api.InboxItem, waits bool) {
	it.Room, it.Stale = r.Name, r.staleness()
	m, cached := r.timeline().MessageByID(it.Message)
	if it.Task != "" {
		if offer, last, known := r.timeline().TaskSteps(it.Task); known && cached {
			s, still := r.timeline().Standstill(offer.ID, m.Seq, step)
			if !still || last.Task.Assignee.ID != it.To.ID {
				return it, false
			}
			return r.task(s)
		}
		cached = false
	}
	if !cached {
		it.Stale, it.Retry = r.uncached(), it.Retry && r.unavailable(it.To) == ""
		return it, !r.outbox().withdrawing(it.Message) && !r.tx.Has(r.key(recalls).Str(it.Task))
	}
	d, _ := r.timeline().Delivery(m.Seq, it.To.ID)
	it.From = m.Author // a report may name only the asker
	waits = r.ending(&it, d.Delivery) && it.State != api.Done
	return it, waits && !r.erased(m)
}

// ending gives an item the state of its delivery, by a receipt of this node's if the owner has yet to hear of
// one. It reports whether that delivery is over, with nothing more to come of it.
func (r attention) ending(it *api.InboxItem, d api.Delivery) bool {
	if number, unsent := store.Get[uint64](r.tx, r.key(memoIDs)+receiptOf(it.Seq, it.Message, it.To.ID)); unsent {
		if n, _ := store.Get[memo](r.tx, r.key(memos).Num(number)); n.Receipt != nil {
			d.State, d.Detail = n.Receipt.State, n.Receipt.Detail
		}
	}
	it.State, it.Detail = d.State, d.Detail
	it.Retry = d.State.Retriable() && r.unavailable(it.To) == ""
	return !d.State.Open() && d.State != api.Handed
}

// unavailable says why a member can take no turn, or is empty.
func (r attention) unavailable(who api.Member) string {
	switch m, present := r.timeline().Member(who.ID); {
	case !present:
		return who.Alias + " is no longer in the room"
	case m.State == api.MemberArchived:
		return who.Alias + " is archived"
	}
	return ""
}
