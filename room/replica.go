package room

import (
	"fmt"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// replica is a link: this node's part in a room that another node owns. It keeps a capability, a bounded
// cache of the timeline, and its place in the owner's queue of offers.
type replica struct{ room }

func (r replica) cache() timeline.Cache { return timeline.OpenCache(r.tx, r.prefix(), observer(r)) }

func (r replica) fillStatus(shown *api.Room) {
	shown.Owner, shown.Role = r.Owner, api.Link
	if p, ok := r.rs.cfg.Peers.Peer(r.Owner.ID); ok {
		shown.Owner = p.Ref()
	}
	shown.State, shown.Detail = r.reach()
	h := r.timeline().Head()
	shown.Cached, shown.Total = h.Cached, int(h.Messages)
}

func (rs *Rooms) inReach(peer string) bool {
	p, _ := rs.cfg.Peers.Peer(peer)
	return p.State == api.Online || p.State == api.Connecting
}

func (r replica) ownerInReach() bool { return r.rs.inReach(r.Owner.ID) }

// reach says whether a link is following its owner, and if not, why.
func (r replica) reach() (api.Reach, string) {
	if r.Ended != "" {
		return api.RoomRevoked, r.Ended
	}
	var (
		following bool
		problem   string
	)
	if rep := r.rs.replicators.get(r.ID); rep != nil {
		rep.mu.Lock()
		following, problem = rep.following, rep.problem
		rep.mu.Unlock()
	}
	switch p, _ := r.rs.cfg.Peers.Peer(r.Owner.ID); {
	case p.State == api.Online && following:
		return api.Online, ""
	case p.State == api.Online && problem != "":
		return api.Offline, problem
	case p.State == api.Online || p.State == api.Connecting:
		return api.Connecting, fmt.Sprintf("connecting to its owner, %s", p.Name)
	case p.State == api.PeerIncompatible:
		return api.Offline, fmt.Sprintf("its owner, %s, runs an incompatible version; upgrade the older of the two", p.Name)
	default:
		return api.Offline, fmt.Sprintf("its owner, %s, is offline", r.Owner.Name)
	}
}

func (r replica) following() bool {
	state, _ := r.reach()
	return state == api.Online
}

// absence is known only of the owner.
func (r replica) absence(node string) string {
	if node != r.Owner.ID {
		return ""
	}
	p, _ := r.rs.cfg.Peers.Peer(node)
	return p.Absence()
}

func (r replica) whyQueued(what string) string {
	if p, _ := r.rs.cfg.Peers.Peer(r.Owner.ID); p.State == api.PeerIncompatible {
		return "the room's owner, " + r.Owner.Name + ", runs an incompatible version; " + what + " goes out by itself once the older of the two is upgraded"
	}
	return "the room's owner, " + r.Owner.Name + ", has not answered; " + what + " goes out by itself when it does. " +
		"A room can live on a node that stays on: see `dshnode room transfer` and `dshnode room create --on`"
}

func (r replica) told(_, memo uint64) bool {
	for _, first := range r.outbox().queuedMemos() {
		return !r.following() || first.Number > memo
	}
	return true
}

func (r replica) localPage(req timeline.PageRequest, following bool) api.Page {
	h := r.timeline().Head()
	// A cursor that moved over what the cache lacks would skip those messages. A reader at 0 has no cursor
	// yet, unless it follows, and asks for whatever there is.
	if req.After != nil && (*req.After > 0 || following) && (*req.After < h.Floor || r.cursorLost(*req.After)) {
		return api.Page{Messages: []api.Message{}, Cursor: *req.After, Stale: true, Gap: true}
	}
	page := r.page(req)
	// A reader that follows along is served from the cache, which the poll keeps current.
	page.Stale = !following || !r.following()
	atStart := req.After == nil && !page.More || req.After != nil && *req.After == 0 && (req.Since <= 0 || r.timeline().SeqBefore(req.Since) == h.Floor)
	page.Clipped = page.Stale && atStart && h.Messages > uint64(h.Cached)
	return page
}

func (r replica) delete() error {
	return api.Errorf(api.Forbidden, "only its owner, %s, can delete room %q; use `dshnode room leave`", r.Owner.Name, r.Name)
}

func (r replica) leave() error {
	switch {
	case r.Detached:
		r.forget()
	case r.incoming().transfer().Ready || r.awaitsConfirmation():
		return errTransferring()
	default:
		r.startLeaving()
	}
	return nil
}

// awaitsConfirmation reports whether this node has handed the room over, and has yet to hear that the
// new owner serves it.
func (r replica) awaitsConfirmation() bool {
	return r.Transfer != nil && r.Transfer.State == api.TransferMoved
}

// startLeaving hides a link and erases its cache. The rest goes once its owner has been told.
func (r *replica) startLeaving() {
	r.Leaving = true
	r.save()
	r.cancelApprovals()
	r.outbox().notify("", memo{Leave: true, After: r.outbox().state().Tail})
	r.intake().eraseCopies(api.Message{})
	r.start(job{Kind: jobDeleteCache, Subject: r.Prefix})
}

// forget removes the link, with all that it keeps.
func (r replica) forget() {
	r.countLinks(-1)
	r.tx.OnCommit(func() { r.rs.replicators.drop(r.ID) })
	r.discard("")
}

func (r replica) removeMember(who api.Caller, m timeline.Member, why string) error {
	switch {
	case r.Ended != "":
		return r.errEnded()
	case m.Node.ID != r.self():
		return api.Errorf(api.Forbidden, "only the room's owner, %s, can remove a member of another node", r.Owner.Name)
	}
	r.sessions().revoke(m.ID)
	r.outbox().changeMember(memberChange{Member: m.ID, Joined: m.Joined, Gone: why, By: who.Session})
	return nil
}

func (r replica) unpaired(peer string) {
	if r.Owner.ID == peer {
		r.incoming().forget()
		r.start(job{Kind: jobDetach, Why: "this node was unpaired from the room's owner, which must invite it again once they are paired"})
	}
}

func (r replica) runJob(j *job) bool {
	switch j.Kind {
	case jobTrim: // a former owner keeps everything until the new one has confirmed
		return r.awaitsConfirmation() || r.cache().Trim(r.rs.cfg.CacheSize)
	case jobDetach:
		return (j.Lost == nil || r.keepLost(*j.Lost, j.Why)) && r.detach(j.Why)
	default:
		return true
	}
}

func (r replica) flushOutbox() {
	r.tx.OnCommit(func() {
		if rep := r.rs.replicators.get(r.ID); rep != nil {
			rep.work.Raise()
		}
	})
}

// endLink records that this node is out of the room. It may still report to the owner how its deliveries
// ended.
func (r *replica) endLink(why string) {
	if r.Ended == "" {
		r.Ended = why
		r.save()
	}
	for key := range store.Keys(r.tx, store.Range{Prefix: r.key(consents)}) {
		r.tx.Delete(r.key(consents) + key)
	}
	r.cancelApprovals()
}

// detach ends a link that has no owner left to report to. Its queued posts are refused, and kept.
func (r replica) detach(why string) bool {
	if r.Leaving {
		r.forget()
		return true
	}
	if !r.Detached {
		r.Detached = true
		r.endLink(why)
		r.save()
		r.flushOutbox()
	}
	return r.outbox().refuseAll(why)
}
