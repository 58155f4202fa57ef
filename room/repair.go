package room

import (
	"fmt"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/room/timeline"
)

// Repair makes a store's rooms agree with one another after any of their rows may have been lost, and
// says what is missing. Nothing else may use the store, and a new epoch must follow.
func Repair(s *store.Store, self api.NodeRef) (losses []string, _ error) {
	p := &repair{rs: &Rooms{cfg: Config{Store: s, Self: self, Files: files.New(files.Config{Store: s})}}}
	p.rs.jobs = work.NewJobs(jobTable, p.rs.resume) // they are stored, for the node's next run
	for _, table := range timeline.TelltaleTables() {
		if err := p.findRecords(table); err != nil {
			return nil, err
		}
	}
	if err := s.Clear(names, linkCounts); err != nil {
		return nil, err
	}
	all, err := store.Read(s, func(tx *store.Tx) ([]record, error) { return store.All[record](tx, records), nil })
	for _, rec := range all {
		if err == nil {
			err = p.rs.update(rec.ID, p.ownPart)
		}
		if err == nil && rec.Owner.ID == self.ID {
			err = p.rebuild(rec)
		}
	}
	return p.losses, err
}

type repair struct {
	rs     *Rooms
	losses []string
}

// lose reports something that is missing.
func (p *repair) lose(rec record, format string, args ...any) {
	p.losses = append(p.losses, fmt.Sprintf("room %q: ", rec.Name)+fmt.Sprintf(format, args...))
}

// findRecords looks for rooms that have rows in a table, and no record.
func (p *repair) findRecords(table store.Key) (err error) {
	for from, more := store.Key(""), true; more && err == nil; {
		err = p.rs.cfg.Store.Update(func(tx *store.Tx) error {
			more = false
			for key := range store.Keys(tx, store.Range{Prefix: table, From: from}) {
				prefix, _ := key.CutStr()
				from, more = store.Key(prefix+"\x01"), true
				p.findRecord(tx, prefix)
				break
			}
			return nil
		})
	}
	return err
}

// findRecord makes an owned room's record again. A link's can't be, since it held the capability.
func (p *repair) findRecord(tx *store.Tx, prefix string) {
	id := timeline.RoomOf(prefix)
	r, known := p.rs.open(tx, id)
	if r.ID = id; known || r.unfinished(jobDeleteRoom) || r.unfinished(jobDeleteCopy) {
		return
	}
	if r.Name = id; prefix != id {
		r.Prefix = prefix
	}
	origin := r.timeline().Origin()
	if origin != nil {
		r.Name = origin.Name
	}
	past := r.handovers()
	if !r.timeline().HasEvents() || len(past) > 0 && past[len(past)-1].To.ID != r.self() {
		p.lose(r.record, "this node's link to it, with any queued posts; its owner must invite this node again")
		r.postpone(job{Room: id, Kind: jobDeleteRoom, Subject: r.Prefix})
		return
	}
	r.Owner, r.Budget = p.rs.cfg.Self, r.budgetFor(api.Caller{})
	r.save()
	if origin == nil {
		p.lose(r.record, "its name")
	}
}

// ownPart puts right the indexes of a room, and the ends of this node's queues in it.
func (p *repair) ownPart(r room) error {
	r.insert()
	if lost := r.outbox().recount(); lost > 0 {
		p.lose(r.record, "posts of this node's that were queued or refused: %d", lost)
	}
	if link, linked := r.asReplica(); linked {
		link.countLinks(1)
		link.cache().Invalidate()
		return nil
	}
	for _, m := range r.timeline().Members() {
		if _, agreed := r.sessions().consent(m.ID); !agreed && m.Kind == api.KindSession && m.Node.ID == r.self() && m.State == api.MemberActive {
			p.lose(r.record, "this node's consent to wake %s; invite it again", m.Alias)
		}
	}
	return nil
}

// recount sets the ends and counts of the queues from the rows that are left, and returns how many posts are gone.
func (r outbox) recount() (lost int) {
	was := r.state()
	b := was
	b.Tail, b.MemoTail = max(b.Tail, store.LastNum(r.tx, r.key(outboxPosts))), max(b.MemoTail, store.LastNum(r.tx, r.key(memos)))
	b.Head, b.MemoHead, b.Queued, b.Refused = b.Tail, b.MemoTail, 0, 0
	for key, u := range store.Scan[unsent](r.tx, store.Range{Prefix: r.key(outboxPosts)}) {
		number, _ := key.CutNum()
		b.Head, b.Queued = min(b.Head, number-1), b.Queued+1
		if index := r.key(outboxIDs).Str(u.id(r.ID)); !r.tx.Has(index) {
			r.tx.Put(index, number)
		}
	}
	for range store.Keys(r.tx, store.Range{Prefix: r.key(refusals)}) {
		b.Refused++
	}
	for _, n := range store.Scan[memo](r.tx, store.Range{Prefix: r.key(memos)}) {
		b.MemoHead = min(b.MemoHead, n.Number-1)
	}
	for subject, number := range store.Scan[uint64](r.tx, store.Range{Prefix: r.key(memoIDs)}) {
		if !r.tx.Has(r.key(memos).Num(number)) {
			r.tx.Delete(r.key(memoIDs) + subject)
		}
	}
	r.tx.Put(r.key(outboxStates), b)
	return was.Queued + was.Refused - b.Queued - b.Refused
}
