package room

import (
	"cmp"
	"crypto/rand"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// rebuilder makes an owned room again as a stagedCopy, and then turns the record to that.
type rebuilder struct {
	*repair
	old    record
	prefix string // of the copy
	log    *timeline.Rebuild
}

func (p *repair) rebuild(rec record) error {
	b := &rebuilder{repair: p, old: rec, prefix: rec.ID + "/" + rand.Text()}
	for _, step := range []func() error{b.rebuildLog, b.catchUpDeliveries, b.endDeliveries, b.copyOffers, b.restoreMemberNodes} {
		if err := step(); err != nil {
			return err
		}
	}
	var replaced []store.Key
	for _, table := range timelineTables() {
		replaced = append(replaced, rec.key(table))
	}
	return p.rs.cfg.Store.Clear(replaced...)
}

// until repeats a step, which does what fits in one update, until it reports that it has finished.
func (b *rebuilder) until(step func(old ownedRoom, fresh stagedCopy) (done bool)) (err error) {
	for done := false; !done && err == nil; {
		err = b.rs.cfg.Store.Update(func(tx *store.Tx) error {
			done = step(ownedRoom{room{record: b.old, rs: b.rs, tx: tx}}, newStagedCopy(tx, b.prefix))
			return nil
		})
	}
	return err
}

func (b *rebuilder) rebuildLog() error {
	if err := b.until(func(old ownedRoom, fresh stagedCopy) bool {
		if b.log == nil {
			origin := timeline.Created{Room: old.ID, Name: old.Name, Owner: old.Owner}
			b.log = timeline.NewRebuild(old.timeline(), origin, len(old.handovers()) > 0)
		}
		return b.log.Replay(old.timeline(), fresh.log)
	}); err != nil {
		return err
	}
	if err := b.until(func(_ ownedRoom, fresh stagedCopy) bool { return b.log.WithdrawBlanks(fresh.log) }); err != nil {
		return err
	}
	if b.log.LostEvents > 0 {
		b.lose(b.old, "events of its history: %d; what the room showed of them is kept, but its hashes are new", b.log.LostEvents)
	}
	if b.log.LostMessages > 0 {
		b.lose(b.old, "whole messages: %d", b.log.LostMessages)
	}
	if lost := b.log.LostContents; len(lost) > 0 {
		b.lose(b.old, "texts of messages, from #%d to #%d, which now show as withdrawn: %d", lost[0], lost[len(lost)-1], len(lost))
	}
	return nil
}

// catchUpDeliveries stands in for the receipts that a log with holes has lost.
func (b *rebuilder) catchUpDeliveries() error {
	return timeline.EachDelivery(b.rs.cfg.Store, b.old.prefix(), func(tx *store.Tx, seq uint64, was timeline.Delivery) {
		fresh := newStagedCopy(tx, b.prefix).log
		if now, ok := fresh.Delivery(seq, was.To); ok && b.log.LostEvents > 0 && now.State != was.State && was.Rev >= now.Rev {
			fresh.Append(timeline.DeliveryChanged{Seq: seq, To: was.To, State: was.State, Detail: was.Detail, Rev: was.Rev})
		}
	})
}

func (b *rebuilder) endDeliveries() error {
	const why = "the store of the room's owner was repaired, so it may have run"
	return timeline.EachDelivery(b.rs.cfg.Store, b.prefix, func(tx *store.Tx, seq uint64, d timeline.Delivery) {
		if d.State.Open() {
			newStagedCopy(tx, b.prefix).log.Append(timeline.DeliveryChanged{Seq: seq, To: d.To, State: api.Interrupted, Detail: why})
		}
	})
}

// copyOffers keeps those that wake no session.
func (b *rebuilder) copyOffers() error {
	if err := store.Each(b.rs.cfg.Store, b.old.key(offerQueues), func(tx *store.Tx, key store.Key, q offerQueue) {
		tx.Put(offerQueues.Str(b.prefix)+key, q)
	}); err != nil {
		return err
	}
	return store.Each(b.rs.cfg.Store, b.old.key(offers), func(tx *store.Tx, key store.Key, o offer) {
		node, _ := key.CutStr()
		queue := offerQueues.Str(b.prefix).Str(node)
		if q, _ := store.Get[offerQueue](tx, queue); o.Number > q.Tail {
			tx.Put(queue, offerQueue{Tail: o.Number, Sent: o.Number})
		}
		if o.Erase != "" || o.Stop != "" || o.Session == node {
			tx.Put(offers.Str(b.prefix)+key, o)
		}
	})
}

// restoreMemberNodes removes the members of a node whose capability is lost, and then makes the copy the
// room.
func (b *rebuilder) restoreMemberNodes() error {
	self := b.rs.cfg.Self
	return b.until(func(old ownedRoom, fresh stagedCopy) bool {
		repaired := old.room
		repaired.Prefix = fresh.prefix
		for _, m := range fresh.log.Members() {
			if _, known := old.memberNode(m.Node.ID); !known && m.Node.ID != self.ID && m.Kind != api.KindGuest { // the new epoch ends passes
				if fresh.tx.Full() {
					return false
				}
				b.lose(b.old, "the place of %s, on %s; invite it again", m.Alias, m.Node.Name)
				fresh.log.Append(timeline.Removed{Member: m.Member, Why: "its place was lost to damage in the owner's store", Actor: timeline.NodeActor(self)})
			}
		}
		if _, present := fresh.log.Member(self.ID); !present {
			me := self.Person()
			me.Alias = repaired.roster().uniqueAlias(me.Alias)
			fresh.log.Append(timeline.MemberSet{Member: me, Actor: timeline.NodeActor(self)})
		}
		nodes := fresh.log.NodeCounts()
		for key, s := range store.Scan[memberNode](old.tx, store.Range{Prefix: old.key(memberNodes)}) {
			node, _ := key.CutStr()
			if s.Members = nodes[node]; s.Members == 0 {
				s.Ended = cmp.Or(s.Ended, "this node has no member left in the room")
			}
			fresh.tx.Put(fresh.key(memberNodes)+key, s)
		}
		repaired.save()
		repaired.takeName(fresh.log.Name()) // a record that was lost has the room's first name
		return true
	})
}
