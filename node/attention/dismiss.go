package attention

import (
	"cmp"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	dismissals = store.Key("i/dismissed/") // an item's id → its Since, which is another if it fails again

	batch = 500 // items in one update
)

// Dismiss clears items, and changes nothing that they are about. To dismiss a mention is to mark it read. If
// an id is wrong, it clears none. The managed peers on which they wait are told as soon as they can be.
func (in *Inbox) Dismiss(d api.Dismissal) (api.Dismissed, error) {
	if d.All == (len(d.IDs) > 0) {
		return api.Dismissed{}, api.Errorf(api.Invalid, "give either the ids of some items, or all")
	}
	s, err := in.survey()
	if err != nil {
		return api.Dismissed{}, err
	}
	chosen, err := choose(s.waiting, d)
	if err != nil {
		return api.Dismissed{}, err
	}
	var all []api.InboxItem
	for _, it := range chosen {
		all = append(all, s.twins[matterOf(it)]...)
	}
	if err := in.dismissAll(all); err != nil {
		return api.Dismissed{}, err
	}
	return api.Dismissed{Dismissed: len(chosen), Left: len(s.waiting) - len(chosen)}, nil
}

func (in *Inbox) dismissAll(items []api.InboxItem) error {
	if err := cmp.Or(in.forgetSpent(), in.forgetOldClearings()); err != nil {
		return err
	}
	manages := len(in.managed()) > 0
	for part := range slices.Chunk(items, batch) {
		if err := in.cfg.Store.Update(func(tx *store.Tx) error {
			for _, it := range part {
				if it.Node.ID == "" {
					in.dismiss(tx, it)
				}
				if it.Node.ID != "" || manages { // an absent peer may have the same, and has yet to say so
					noteClearing(tx, it)
				}
				tx.OnCommit(func() { in.told.forget(matterOf(it)) })
			}
			tx.Notify(api.TopicInbox, "")
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func choose(items []api.InboxItem, d api.Dismissal) (chosen []api.InboxItem, _ error) {
	if d.All {
		return slices.DeleteFunc(slices.Clone(items), func(it api.InboxItem) bool { return !it.Dismissible() }), nil
	}
	for _, id := range d.IDs {
		switch it, err := find(items, id); {
		case err != nil:
			return nil, err
		case !it.Dismissible():
			return nil, api.Errorf(api.Conflict, "an item of the kind %s stays until it is dealt with; `dshnode inbox` gives the command", it.Kind)
		case !slices.ContainsFunc(chosen, func(other api.InboxItem) bool { return other.ID == it.ID }):
			chosen = append(chosen, it)
		}
	}
	return chosen, nil
}

func (in *Inbox) dismiss(tx *store.Tx, it api.InboxItem) {
	switch {
	case it.Kind != api.InboxMention:
		tx.Put(dismissals.Str(it.ID), it.Since)
	case it.RoomID != "":
		in.cfg.Rooms.ReadMention(tx, it.RoomID, it.Seq)
	default:
		in.cfg.Bridge.Direct.MarkRead(tx, it.Message)
	}
}

func dismissed(tx *store.Tx, it api.InboxItem) bool {
	since, ok := store.Get[time.Time](tx, dismissals.Str(it.ID))
	return ok && since.Equal(it.Since)
}

// forgetSpent deletes the dismissals of the items that have gone, which is what bounds them.
func (in *Inbox) forgetSpent() error {
	// They are read before the items, so that one which is made meanwhile is not taken for spent.
	spent, err := store.Read(in.cfg.Store, func(tx *store.Tx) ([]store.Key, error) {
		return slices.Collect(store.Keys(tx, store.Range{Prefix: dismissals})), nil
	})
	if err != nil || len(spent) == 0 {
		return err
	}
	items, err := in.gather()
	if err != nil {
		return err
	}
	present := map[store.Key]bool{}
	for _, it := range items {
		present[store.Key("").Str(it.ID)] = true
	}
	for part := range slices.Chunk(slices.DeleteFunc(spent, func(k store.Key) bool { return present[k] }), batch) {
		if err := in.cfg.Store.Update(func(tx *store.Tx) error {
			for _, key := range part {
				tx.Delete(dismissals + key)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
