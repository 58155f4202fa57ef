package room

import (
	"dshnode/node/api"
	"dshnode/room/timeline"
)

// role is what an [owner], a [frozenOwner] and a [replica] each do in their own way. What only one of them
// can do is a method of that type alone.
type role interface {
	// fillStatus adds the role, and the state of any link, to a room as users see it.
	fillStatus(shown *api.Room)
	// localPage is what this node can answer alone. It is stale if the owner should be asked.
	localPage(req timeline.PageRequest, following bool) api.Page
	// absence says why a node can't report on its deliveries now, if this one knows.
	absence(node string) string
	// whyQueued says what keeps something in the outbox.
	whyQueued(what string) string
	// following reports whether a poll is bringing another node's timeline here as it grows.
	following() bool
	// told reports whether the peers that can be told now have the events up to seq, or this node's
	// memos up to that number.
	told(seq, memo uint64) bool

	// delete, leave and removeMember do what a user asks, or say why this node can't.
	delete() error
	leave() error
	removeMember(who api.Caller, m timeline.Member, why string) error

	// runJob does as much of a job as fits, and reports whether it is over. Another role's job lapses.
	runJob(j *job) bool
	// flushOutbox sees to it that what was just queued goes out.
	flushOutbox()
	// restored allows for this node's store having been put back from a backup.
	restored()
	// unpaired ends what the room shares with a peer.
	unpaired(peer string)
	// handedOver acts on the newest of some verified handovers. An error has written nothing.
	handedOver(last timeline.Handover) error
}

func (r room) owned() bool { return r.Owner.ID == r.self() }

// frozen reports whether the room is being copied to its next owner, so that its timeline must not change.
func (r room) frozen() bool {
	return r.owned() && r.Transfer != nil && r.Transfer.State == api.TransferCopying
}

func (r room) role() role {
	switch {
	case !r.owned():
		return replica{r}
	case r.frozen():
		return frozenOwner{ownedRoom{r}}
	}
	return newOwner(r)
}

func (r room) asReplica() (replica, bool)    { return replica{r}, !r.owned() }
func (r room) asOwned() (ownedRoom, bool)    { return ownedRoom{r}, r.owned() }
func (r room) asFrozen() (frozenOwner, bool) { return frozenOwner{ownedRoom{r}}, r.frozen() }

func (r room) asOwner() (owner, bool) {
	if !r.owned() || r.frozen() {
		return owner{}, false
	}
	return newOwner(r), true
}

// direct returns the owner if this node's own posts and reports can go straight into the timeline.
// While its outbox drains they can't, or they would overtake what is there.
func (r room) direct() (owner, bool) {
	if r.Draining {
		return owner{}, false
	}
	return r.asOwner()
}

// timeline reads the log or the cache, whichever the room has.
func (r room) timeline() timeline.View { return timeline.Open(r.tx, r.prefix(), r.owned()) }

// destination takes what this node has to say in a room. It is the [owner] or the [outbox].
type destination interface {
	// post returns the message as its sender sees it. An error has written nothing.
	post(s submission) (api.Message, error)
	report(receipt api.Receipt)
	changeMember(c memberChange)
	showApproval(a api.Approval)
}

func (r room) destination() destination {
	if o, ok := r.direct(); ok {
		return o
	}
	return r.outbox()
}

// observer keeps this node's own part of a room in step with its timeline, on an owner and a replica alike.
type observer struct{ room }

func (r observer) Joined(m timeline.Member)       { r.sessions().sawJoin(m) }
func (r observer) Left(member string, seq uint64) { r.sessions().sawGone(member, seq) }
func (r observer) Renamed(name string)            { r.takeName(name) }
func (r observer) Withdrawn(m api.Message)        { r.intake().eraseCopies(m) }

func (r observer) Posted(author string, at timeline.Position) {
	if author == r.self() {
		r.marks().readOwn(at)
	}
}
