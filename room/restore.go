package room

import (
	"crypto/rand"
	"fmt"
	"math"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// Restored starts a new epoch in every room, after the store has been put back from a backup. Call
// it before Run, once the sessions have interrupted their own deliveries. Repeating it is safe.
func (rs *Rooms) Restored() error {
	all, err := store.Read(rs.cfg.Store, func(tx *store.Tx) ([]record, error) { return store.All[record](tx, records), nil })
	for _, rec := range all {
		if err == nil {
			err = rs.update(rec.ID, func(r room) error {
				r.outbox().skipMemoNumbers()
				r.role().restored()
				return nil
			})
		}
		for done, j := false, (job{UpTo: math.MaxUint64, Why: "the room's owner"}); !done && err == nil; {
			err = rs.update(rec.ID, func(r room) error {
				o, owns := r.asOwner()
				done = !owns || o.deliveries().interrupt(&j)
				return nil
			})
		}
	}
	return err
}

func (r ownedRoom) restored() {
	if r.transferring() {
		// The other node must keep its copy, since the handover may have been signed after the backup.
		r.failTransfer("this node was restored from a backup")
	}
	o := newOwner(r.room)
	o.newEpoch()
	// Any of them may have been revoked since the backup.
	o.endPasses(Gate.DismissGuest)
	o.removeGuests("its pass ended when the room's owner was restored")
}

func (r replica) restored() {
	r.Returning = true
	r.save()
}

// newEpoch marks the place where an owner's timeline may part from the one that its links followed.
func (r owner) newEpoch() {
	h := r.timeline().Head()
	mark := timeline.Restore{Era: rand.Text(), Seq: h.Seq, Messages: h.Messages}
	r.amend(func(rec *record) { rec.Era, rec.Restores, rec.Announce = mark.Era, append(rec.Restores, mark), true })
	r.log.Append(mark)
	for key, s := range store.Scan[memberNode](r.tx, store.Range{Prefix: r.key(memberNodes)}) {
		node, _ := key.CutStr()
		s.Told, s.Rewind = false, r.queue(node).Tail
		r.tx.Put(r.key(memberNodes)+key, s)
	}
}

// interrupt ends the deliveries whose outcome a restore has made unknowable: all of them or, if
// j.Subject is a node, those that it may have had. A receipt can still say better.
func (r deliverer) interrupt(j *job) bool {
	return r.eachOpen(j, func(seq uint64, to string, t tracking) {
		if j.Subject == "" || t.Node == j.Subject && r.mayHaveArrived(t) {
			r.end(seq, to, api.Interrupted, j.Why+" was restored from a backup, so it may have run", api.StoppedByRestore)
		}
	})
}

// allowForRestore interrupts what a restored link may have taken. Until that is done the link is offered
// nothing.
func (ps peerServer) allowForRestore(from api.Peer, p credential) error {
	var unfinished bool
	err := ps.rs.cfg.Store.Update(func(tx *store.Tx) error {
		r, _, err := ps.authorizeWriter(tx, from, p)
		if err != nil {
			return err
		}
		j := job{Room: r.ID, Kind: jobInterrupt, Subject: from.ID, Why: "its node"}
		if !tx.Has(jobTable + j.Key()) {
			r.closeApprovalsOf(from.ID)
			r.start(j)
		}
		unfinished = tx.Has(jobTable + j.Key())
		return nil
	})
	if err == nil && unfinished {
		err = api.Errorf(api.Busy, "the owner is still allowing for this node's restore")
	}
	return err
}

// rewind brings a link into its owner's new epoch. If the link had seen more than the owner now
// has, those messages stay here, shown as lost. When the transaction fills, the next poll goes on.
func (r replica) rewind(w rewind, diverged bool) {
	unseen := w.Restores[slices.IndexFunc(w.Restores, func(x timeline.Restore) bool { return x.Era == r.Era })+1:]
	if len(unseen) == 0 {
		r.tx.Fail(api.Errorf(api.Corrupt, "the owner tells of no restore that is new"))
		return
	}
	h, back := r.timeline().Head(), unseen[0]
	if diverged {
		why := fmt.Sprintf("the room's owner was restored from a backup, and lost this message (it lost %d that this node knew of)",
			max(h.Messages, back.Messages)-back.Messages)
		if !r.keepLost(back, why) {
			return
		}
		h.Seq, h.Hash, h.Floor = 0, nil, min(h.Floor, back.Seq)
	}
	h.Taken = min(h.Taken, w.Taken)
	r.cache().SetHead(h)
	r.amend(func(rec *record) { rec.Era = sanitize(unseen[len(unseen)-1].Era) })
}

// keepLost turns the messages after a restore's mark into refused posts, until the transaction is full.
func (r replica) keepLost(back timeline.Restore, why string) bool {
	for m := range r.timeline().MessagesFrom(back.Seq+1, math.MaxUint64) {
		if r.tx.Full() {
			return false
		}
		r.cache().Remove(m)
		r.outbox().keepLost(m, why)
	}
	if !r.cache().RemoveHappeningsAfter(back.Seq) {
		return false
	}
	for key := range store.Keys(r.tx, store.Range{Prefix: r.key(personMentions), From: store.Key("").Num(back.Seq + 1)}) {
		if r.tx.Full() {
			return false
		}
		r.tx.Delete(r.key(personMentions) + key)
	}
	for key, mark := range store.Scan[timeline.Position](r.tx, store.Range{Prefix: r.key(bookmarks)}) {
		r.tx.Put(r.key(bookmarks)+key, timeline.Position{Seq: min(mark.Seq, back.Seq), Nth: min(mark.Nth, back.Messages)})
	}
	for key, c := range store.Scan[consent](r.tx, store.Range{Prefix: r.key(consents)}) {
		if id, _ := key.CutStr(); c.Joined > back.Seq {
			r.sessions().revoke(id)
		}
	}
	return true
}
