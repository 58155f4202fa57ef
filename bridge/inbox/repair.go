package inbox

import (
	"cmp"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Repair ends every delivery that was under way, since after damage nobody can know what became of it, and
// empties the inboxes. It counts the entries that the log has lost. Repair the messages and the catalog first.
func Repair(s *store.Store) (lost int, _ error) {
	if err := s.Clear(inboxes, unfinished, filed); err != nil {
		return 0, err
	}
	if err := store.Each(s, deliveries, repairDelivery); err != nil {
		return 0, err
	}
	if err := cmp.Or(store.Each(s, earlier, repairEarlier), store.Each(s, pauses, repairPause)); err != nil {
		return 0, err
	}
	if err := catalog.RepairActivities(s, repairTurn); err != nil {
		return 0, err
	}
	return store.Write(s, func(tx *store.Tx) (int, error) {
		seenOrder.recount(tx)
		return repairLog(tx), nil
	})
}

func repairDelivery(tx *store.Tx, key store.Key, d Delivery) {
	d.Wake, d.Fetching = d.Message.Envelope(tx).Wake, ""
	if ref, ok := d.DirectFiles(); ok && d.keptFiles() {
		tx.Put(filed.Str(ref.Message)+key, true)
	}
	switch {
	case !d.Message.Exists(tx):
		tx.Delete(deliveries + key)
	case d.State.Open() && d.Remote == nil:
		d.State, d.Detail, d.Rev = api.Interrupted, "its node's store was repaired, so it may have run", d.Rev+1
		d.StoppedBy, d.Halt, d.Suspension, d.First, d.NotFirst, d.Interrupts = api.StoppedByRestore, nil, nil, false, "", false
		tx.Put(deliveries+key, d)
		if d.Delivered && d.WhyStopped == "" && d.Leader == 0 { // a retry must not skip a hold
			tx.Put(earlier.Str(d.To)+key, true)
		}
	case d.Followed:
		d.Followed = false
		tx.Put(deliveries+key, d)
	}
}

func repairEarlier(tx *store.Tx, key store.Key, _ bool) {
	session, number := key.CutStr()
	if _, ok := catalog.Load(tx, session); !ok || !tx.Has(deliveries+number) {
		tx.Delete(earlier + key)
	}
}

func repairPause(tx *store.Tx, key store.Key, _ api.Pause) {
	session, _ := key.CutStr()
	if _, ok := catalog.Load(tx, session); !ok {
		tx.Delete(pauses + key)
	}
}

// repairTurn leaves a session with no running turn. The one that it had can be retried, if its delivery is there.
func repairTurn(tx *store.Tx, id string, a *catalog.Activity) {
	if a.Running != 0 && tx.Has(deliveries.Num(a.Retry)) {
		tx.Put(earlier.Str(id).Num(a.Retry), true)
	}
	a.Retry = cmp.Or(a.Running, a.Retry)
	if !tx.Has(deliveries.Num(a.Retry)) {
		a.Retry = 0
	} else if key := earlier.Str(id).Num(a.Retry); tx.Has(key) {
		tx.Delete(key)
	}
	a.Running, a.Asking, a.Earlier = 0, "", 0
	for range store.Keys(tx, store.Range{Prefix: earlier.Str(id)}) {
		a.Earlier++
	}
}

// repairLog shortens the log to its newest run of deliveries that are all there.
func repairLog(tx *store.Tx) (lost int) {
	was := logBounds(tx)
	now := logRange{Next: max(was.Next, store.LastNum(tx, deliveries)+1)}
	for now.Oldest = now.Next; now.Oldest > was.Oldest && tx.Has(deliveries.Num(now.Oldest-1)); {
		now.Oldest--
	}
	tx.Put(logRow, now)
	return int(min(now.Oldest, was.Next) - was.Oldest)
}
