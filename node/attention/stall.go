package attention

import (
	"context"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
)

const (
	stalls    = store.Key("i/stall/") // room, message, recipient → api.StallReport
	maxStalls = 1000

	// sweepEvery is the least time between two sweeps.
	sweepEvery = time.Second
	// askEvery is how often peers are asked whether they have retried a direct message, which they don't report.
	askEvery = 10 * time.Second
)

// keyOf names the delivery that an item is about.
func keyOf(it api.InboxItem) store.Key { return stalls.Str(it.RoomID).Str(it.Message).Str(it.To.ID) }

// stallItem returns the facts of a stall as it was reported.
func stallItem(r api.StallReport) api.InboxItem {
	it := api.InboxItem{
		Kind: api.InboxDelivery, Message: r.Message, Seq: r.Seq, Task: r.Task, From: r.Asker, To: r.To,
		State: r.State, Detail: r.Detail, Since: r.Since, Retry: r.State.Retriable(),
	}
	if r.Task != "" {
		it.Kind = api.InboxTask
	} else if r.Sender.ID != "" {
		it.From = r.Sender
	}
	if r.Room != nil {
		it.Room, it.RoomID = r.Room.Name, r.Room.ID
	}
	return it
}

// Stalled stores a report in the place of any earlier one of that delivery, and announces it.
func (in *Inbox) Stalled(tx *store.Tx, r api.StallReport) {
	it := stallItem(r)
	before, listed := store.Get[api.StallReport](tx, keyOf(it))
	tx.Put(keyOf(it), r)
	tx.Notify(api.TopicInbox, "")
	if !listed || before.Kind() != r.Kind() { // a peer may send a report again, as often as it likes
		in.Announce(tx, it)
	}
}

// ForgetSession deletes the stalls of what a deleted session asked or was asked, and reports whether it has finished.
func (in *Inbox) ForgetSession(tx *store.Tx, session string) bool {
	is := func(m api.Member) bool { return m.ID == session && m.Node.ID == in.cfg.Self.ID }
	tx.Notify(api.TopicInbox, "")
	for key, r := range store.Scan[api.StallReport](tx, store.Range{Prefix: stalls}) {
		if tx.Full() {
			return false
		}
		if is(r.Asker) || is(r.To) && r.Task == "" { // a task stays open, and its offerer must still deal with it
			tx.Delete(stalls + key)
		}
	}
	return true
}

// standing returns a stall as it is now, and whether it still waits.
func (in *Inbox) standing(tx *store.Tx, r api.StallReport) (api.InboxItem, bool) {
	if r.Room != nil {
		return in.cfg.Rooms.Standing(tx, stallItem(r), r.Step)
	}
	return in.cfg.Bridge.Direct.Standing(tx, stallItem(r))
}

func (in *Inbox) stalls(tx *store.Tx) (items []api.InboxItem) {
	for _, r := range store.Scan[api.StallReport](tx, store.Range{Prefix: stalls}) {
		if it, waits := in.standing(tx, r); waits {
			items = append(items, it)
		}
	}
	return items
}

// Run sweeps until ctx ends. A stall that has been dealt with must be forgotten while that can still be seen: a
// link's cache and the log of deliveries both move on.
func (in *Inbox) Run(ctx context.Context) {
	w := in.cfg.Store.Watch(api.AnyChange()...)
	defer w.Close()
	for ask := time.Tick(askEvery); ; {
		w.Take()
		direct, err := in.sweep()
		if err != nil {
			in.cfg.Log.Warn().Err(err).Msg("could not tidy the inbox")
		}
		if !work.Sleep(ctx, sweepEvery) {
			return
		}
		due := ask
		if len(direct) == 0 {
			due = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-w.C:
		case <-due:
			if err := in.cfg.Bridge.Direct.AskAbout(direct); err != nil {
				in.cfg.Log.Warn().Err(err).Msg("could not ask peers about failed messages")
			}
		}
	}
}

// sweep deletes the stalls that are over, and the oldest of any past the limit. It returns those of direct
// messages that a peer could retry.
func (in *Inbox) sweep() (direct []api.InboxItem, err error) {
	var over, kept []api.StallReport
	if err := in.cfg.Store.View(func(tx *store.Tx) error {
		for _, r := range store.Scan[api.StallReport](tx, store.Range{Prefix: stalls}) {
			it, waits := in.standing(tx, r)
			// An open state may be older than the report, since a peer's notice can overtake its acknowledgement.
			if !waits && !it.State.Open() {
				over = append(over, r)
				continue
			}
			if kept = append(kept, r); (it.Retry || it.State.Open()) && r.Room == nil && r.To.Node.ID != in.cfg.Self.ID {
				direct = append(direct, it)
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	slices.SortFunc(kept, func(a, b api.StallReport) int { return b.Since.Compare(a.Since) })
	for part := range slices.Chunk(append(over, kept[min(len(kept), maxStalls):]...), batch) {
		if err := in.cfg.Store.Update(func(tx *store.Tx) error {
			for _, r := range part {
				key := keyOf(stallItem(r))
				if now, _ := store.Get[api.StallReport](tx, key); now.Since.Equal(r.Since) { // or it has stalled anew
					tx.Delete(key)
				}
			}
			tx.Notify(api.TopicInbox, "")
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return direct, nil
}
