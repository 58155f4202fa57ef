package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// ownedRoom is a room that this node owns: what an [owner] and a [frozenOwner] have in common. It can't
// append to the timeline.
type ownedRoom struct{ room }

// owner is a room whose timeline this node orders and keeps, and may change now.
type owner struct {
	ownedRoom
	log timeline.Log
}

func newOwner(r room) owner {
	return owner{ownedRoom{r}, timeline.OpenLog(r.tx, r.prefix(), observer{r})}
}

func (r owner) deliveries() deliverer { return deliverer(r) }

// frozenOwner is a room that is being copied to its next owner. It answers questions, but its timeline
// must stay as it is: its links are told to try again, its own posts queue, and its jobs wait.
type frozenOwner struct{ ownedRoom }

func (r ownedRoom) fillStatus(shown *api.Room) {
	shown.Owner, shown.Role, shown.State = r.rs.cfg.Self, api.Owner, api.Online
}

func (r ownedRoom) localPage(req timeline.PageRequest, _ bool) api.Page { return r.page(req) }

func (r ownedRoom) absence(node string) string {
	if node == r.self() {
		return ""
	}
	p, _ := r.rs.cfg.Peers.Peer(node)
	return p.Absence()
}

func (ownedRoom) whyQueued(what string) string {
	return "the room is changing owners; " + what + " goes out by itself afterwards"
}

func (ownedRoom) following() bool { return false }

func (r owner) told(seq, _ uint64) bool {
	for node := range r.timeline().NodeCounts() {
		has, follows := r.rs.followers.Load(follower{r.ID, node})
		if p, _ := r.rs.cfg.Peers.Peer(node); follows && has.(uint64) < seq && p.State == api.Online {
			return false
		}
	}
	return true
}

// told is always true, since a frozen owner answers no poll.
func (frozenOwner) told(_, _ uint64) bool { return true }

func (r owner) delete() error {
	r.endPasses(Gate.DismissGuest)
	r.discard(r.Budget)
	return nil
}

func (frozenOwner) delete() error { return errTransferring() }

func (r ownedRoom) leave() error {
	return api.Errorf(api.Conflict, "this node owns room %q and can't leave it; use `dshnode room delete`", r.Name)
}

func (r ownedRoom) removeMember(who api.Caller, m timeline.Member, why string) error {
	o, direct := r.direct()
	switch p, isGuest := store.Get[pass](r.tx, passRows.Str(m.ID)); {
	case isGuest && p.Room == r.ID:
		r.revoke(who, p)
		return nil
	case m.ID == r.Owner.ID:
		return api.Errorf(api.Conflict, "the owner's person can't be removed; use `dshnode room delete`")
	case !direct:
		return errTransferring()
	}
	o.remove(m, api.Dropped, why, r.actorOf(who))
	return nil
}

func (r ownedRoom) unpaired(peer string) {
	if _, ok := r.memberNode(peer); ok {
		r.start(job{Kind: jobExpel, Subject: peer, UpTo: r.timeline().Head().Seq, Why: "its node was unpaired"})
	}
}

func (r owner) runJob(j *job) bool {
	switch j.Kind {
	case jobDispatch:
		return r.deliveries().takeOwn()
	case jobAdmit:
		return r.deliveries().admitHeld(j)
	case jobRelease:
		return r.deliveries().release(j)
	case jobStop:
		return r.deliveries().stopAll(j)
	case jobCallOff:
		return r.deliveries().callOffResumed(j)
	case jobRetract:
		return r.deliveries().retract(j)
	case jobBar:
		return r.deliveries().dropBarred(j)
	case jobBarPost:
		return r.deliveries().dropBarredPost(j)
	case jobExpire:
		return r.deliveries().expire(j)
	case jobInterrupt:
		return r.deliveries().interrupt(j)
	case jobExpel:
		return r.expel(j)
	case jobDrain:
		return r.drain()
	}
	if !j.Kind.forReplica() {
		r.tx.Fail(api.Errorf(api.Corrupt, "room %s has unfinished work of the unknown kind %q", r.ID, j.Kind))
	}
	return true
}

func (frozenOwner) runJob(j *job) bool { return j.Kind.forReplica() }

// flushOutbox has an owner commit what it queued while it was a replica, or frozen. Until it has, its own
// posts and reports queue behind those.
func (r ownedRoom) flushOutbox() {
	r.amend(func(rec *record) { rec.Draining = true })
	r.postpone(job{Room: r.ID, Kind: jobDrain})
}

// drain commits the outbox, until the transaction is full.
func (r owner) drain() bool {
	if r.unfinished(jobInterrupt) {
		return false // nothing may be dispatched that is about to be interrupted
	}
	for number, u := range r.outbox().queued() {
		if r.tx.Full() {
			return false
		}
		refusal := ""
		if _, err := r.commit(r.self(), u.submission); err != nil {
			refusal = err.Error()
		}
		r.outbox().dequeue(number, u, refusal)
	}
	for b := r.outbox().state(); b.MemoHead < b.MemoTail; b = r.outbox().state() {
		for _, n := range r.outbox().queuedMemos() {
			if r.tx.Full() {
				return false
			}
			r.outbox().forgetMemos([]memo{n})
			r.receiveMemo(r.rs.asPeer(), n)
		}
		if r.outbox().state() == b {
			break
		}
	}
	r.amend(func(rec *record) { rec.Draining = false })
	r.Draining = false
	r.deliveries().askForBudget()
	r.deliveries().dispatch()
	return true
}
