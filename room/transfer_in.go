package room

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

const askedTransfer = "room.transfer"

// incoming is a room as its next owner sees it during a transfer. Until that node has agreed and joined,
// it may have no record of the room.
type incoming struct{ room }

// incomingTransfer is a link's record of a room that its owner is handing to it.
type incomingTransfer struct {
	ID       string             `json:"id"`                 // the transfer's
	Newcomer string             `json:"newcomer,omitempty"` // the owner, if this node was not in its room when asked
	Approval string             `json:"approval,omitempty"`
	Verdict  api.ApprovalState  `json:"verdict"`
	Open     int                `json:"open,omitempty"` // deliveries in the copy that have not ended
	Restores []timeline.Restore `json:"restores,omitempty"`
	// Ready says that the owner has been told that the copy is whole. From then on the room may be
	// ours already, so only the owner's calling it off, or the end of the link, discards the copy.
	Ready bool `json:"ready,omitempty"`
}

func (r incoming) transfer() incomingTransfer {
	a, _ := store.Get[incomingTransfer](r.tx, incomingTransfers.Str(r.ID))
	return a
}

// stage returns the copy that is arriving.
func (r incoming) stage(a incomingTransfer) stagedCopy {
	return newStagedCopy(r.tx, r.ID+"/"+a.ID)
}

// forget drops the transfer, with its question and its copy.
func (r incoming) forget() {
	if a := r.transfer(); a.ID != "" {
		r.tx.Delete(incomingTransfers.Str(r.ID))
		r.rs.cfg.Approvals.Cancel(r.tx, a.Approval)
		r.start(job{Kind: jobDeleteCopy, Subject: r.stage(a).prefix})
		r.rs.cfg.Files.Review(r.tx)
	}
}

// copying returns the transfer, if any, for which the owner has been seen to freeze the room.
func (r incoming) copying() string {
	if a := r.transfer(); a.ID != "" && r.stage(a).log.Head().Seq > 0 {
		return a.ID
	}
	return ""
}

// expects reports whether the room may be this node's already, with that node in it.
func (r incoming) expects(node string) bool {
	a := r.transfer()
	return a.Ready && r.stage(a).log.NodeCounts()[node] > 0
}

// offeredRoom finds the room that a transfer is about, which only its owner may hand over.
func (ps peerServer) offeredRoom(tx *store.Tx, from api.Peer, at transferRef) (room, error) {
	if api.RoomID.Valid(at.Room) && isName(at.Transfer) {
		if r, ok := ps.rs.open(tx, at.Room); ok && r.Owner.ID == from.ID && r.Ended == "" && !r.Leaving {
			return r, nil
		}
	}
	return room{}, api.Errorf(api.Forbidden, "%s is not in the room", ps.rs.cfg.Self.Name)
}

// proposed finds the room that a proposal is about. This node need not be in it yet, and then has no
// record of it, or one that has ended.
func (ps peerServer) proposed(tx *store.Tx, from api.Peer, req proposal) (r room, newcomer bool, err error) {
	if r, err = ps.offeredRoom(tx, from, req.transferRef); err == nil || req.Joined || !api.RoomID.Valid(req.Room) || !isName(req.Transfer) {
		return r, false, err
	}
	r, known := ps.rs.open(tx, req.Room)
	if known && r.Owner.ID != from.ID && r.Ended == "" || !req.Abort && !isName(req.Name) {
		return r, false, err
	}
	r.ID, r.Name = req.Room, req.Name
	return r, true, nil
}

// servePropose answers whether the room may come yet.
func (ps peerServer) servePropose(_ context.Context, from api.Peer, req proposal) (bool, error) {
	return store.Write(ps.rs.cfg.Store, func(tx *store.Tx) (allowed bool, err error) {
		r, newcomer, err := ps.proposed(tx, from, req)
		if err != nil {
			return false, err
		}
		a := r.incoming().transfer()
		if req.Abort {
			if a.ID == req.Transfer {
				r.incoming().forget()
			}
			return false, nil
		}
		if err := r.incoming().checkPaired(req.Nodes); err != nil {
			return false, err
		}
		// Until then its place in the queue of offers is not one in the owner's timeline.
		if req.Joined && (r.Returning || req.Era != "" && req.Era != r.Era) {
			return false, api.Errorf(api.Busy, "%s is still catching up with a restore", ps.rs.cfg.Self.Name)
		}
		if a.ID != req.Transfer {
			r.incoming().forget()
			a = incomingTransfer{ID: req.Transfer, Verdict: api.ApprovalAllowed}
			if newcomer {
				a.Newcomer = from.ID
			}
			if !from.Has(api.GrantManage) {
				a.Verdict = api.ApprovalOpen
				a.Approval, err = r.incoming().askToOwn(from, req)
			}
			tx.Put(incomingTransfers.Str(r.ID), a)
		}
		if a.Verdict != api.ApprovalOpen && a.Verdict != api.ApprovalAllowed {
			err = api.Errorf(api.Forbidden, "its approval on %s was %s", ps.rs.cfg.Self.Name, a.Verdict)
		}
		return a.Verdict == api.ApprovalAllowed, err
	})
}

func (r incoming) checkPaired(nodes []api.NodeRef) error {
	self := r.rs.cfg.Self
	var strangers, hints []string
	for _, n := range nodes {
		if _, paired := r.rs.cfg.Peers.Peer(n.ID); !paired && n.ID != self.ID {
			if r.lost(n.ID) {
				return api.Errorf(api.Conflict, "%s takes %s for lost; remove that node's members from the room first", self.Name, n.Name)
			}
			strangers, hints = append(strangers, n.Name), append(hints, api.IntroduceHint(self, n))
		}
	}
	if len(strangers) > 0 {
		return api.Errorf(api.Conflict, "%s is not paired with these nodes of the room: %s; pair them, or remove their members; %s",
			self.Name, strings.Join(strangers, ", "), strings.Join(hints, "; "))
	}
	return nil
}

func (r incoming) askToOwn(from api.Peer, req proposal) (string, error) {
	history := fmt.Sprintf("%d messages", req.Messages)
	if req.FileBytes > 0 {
		history = fmt.Sprintf("%d messages and %s of files", req.Messages, humanize.IBytes(req.FileBytes))
	}
	return r.rs.cfg.Approvals.Ask(r.tx, approval.Record{
		Handler: askedTransfer, Peer: from.ID,
		Approval: api.Approval{
			Kind: api.AskTransfer, Room: r.ID, Requester: from.Name, Capability: fmt.Sprintf("become the owner of room %q", r.Name),
			Detail: fmt.Sprintf("This node would keep the room's whole history, now %s, and serve its %d nodes. "+
				"The room stops whenever this node does.", history, len(req.Nodes)),
		},
	}, r.rs.cfg.DeliveryTTL)
}

func transferAnswered(tx *store.Tx, answer approval.Record) error {
	if a, _ := store.Get[incomingTransfer](tx, incomingTransfers.Str(answer.Room)); a.Approval == answer.ID {
		a.Verdict = answer.State
		tx.Put(incomingTransfers.Str(answer.Room), a)
	}
	return nil
}

// serveCopy syncs a page of the room, and answers with the head of the copy. The view is rebuilt
// from the log, which is verified on the way.
func (ps peerServer) serveCopy(_ context.Context, from api.Peer, req copyRequest) (timeline.Head, error) {
	return store.Write(ps.rs.cfg.Store, func(tx *store.Tx) (timeline.Head, error) {
		link, err := ps.offeredRoom(tx, from, req.transferRef)
		if err != nil {
			return timeline.Head{}, err
		}
		a := link.incoming().transfer()
		if a.ID != req.Transfer || a.Verdict != api.ApprovalAllowed {
			return timeline.Head{}, api.Errorf(api.Forbidden, "%s has not agreed to take the room", ps.rs.cfg.Self.Name)
		}
		staged := link.incoming().stage(a)
		h, err := staged.log.Copy(req.Events)
		if err != nil {
			return timeline.Head{}, api.Errorf(api.Invalid, "the room's history does not verify: %v", err)
		}
		a.Open += staged.adopt(req.State)
		a.Restores, a.Ready = req.Restores, a.Ready || req.Last
		tx.Put(incomingTransfers.Str(link.ID), a)
		return h, nil
	})
}

// takeOver makes the staged copy the room, and this node its owner.
func (r replica) takeOver(last timeline.Handover) error {
	a := r.incoming().transfer()
	staged := r.incoming().stage(a)
	if !a.Ready || !last.EndsAt(staged.log.Head()) {
		return errNoCopy
	}
	r.tx.Delete(incomingTransfers.Str(r.ID))
	r.countLinks(-1)
	rec := record{
		ID: r.ID, Name: r.Name, FormerNames: r.FormerNames, Owner: r.rs.cfg.Self, Budget: r.Budget, Prefix: staged.prefix,
		Restores: a.Restores, Draining: true, Announce: true,
	}
	if len(a.Restores) > 0 {
		rec.Era = a.Restores[len(a.Restores)-1].Era
	}
	o := newOwner(room{record: rec, rs: r.rs, tx: r.tx})
	o.save()
	if name := o.log.Name(); isName(name) { // the cache may have been behind
		o.takeName(name)
		o.room, _ = r.rs.open(r.tx, r.ID)
	}
	o.log.Append(last)
	// The old owner knew only what this node may have taken. The cache's head says what it has taken.
	q := o.queue(o.self())
	q.Sent = min(r.timeline().Head().Taken, q.Tail)
	o.tx.Put(o.key(offerQueues).Str(o.self()), q)
	o.Budget.Track(o.tx, a.Open)
	o.sessions().reconcile(last.Seq)
	o.dismissRemoved(last.Seq)
	o.removeGuests("its pass ended with the room's transfer")
	if r.Returning { // the copy is from a backup, so this node may have served the room before
		o.newEpoch()
		o.start(job{Kind: jobInterrupt, Why: "the room's owner"})
	}
	o.flushOutbox()
	o.rs.cfg.Files.Review(o.tx)
	o.start(job{Kind: jobDeleteCopy, Subject: r.Prefix})
	o.tx.OnCommit(func() { o.rs.replicators.replace(rec); o.rs.transfers.due.Raise(); o.rs.expirer.due.Raise() })
	return nil
}

// dismissRemoved forgets the nodes that were removed before the room came here. They are not told where it
// went, and so can never report.
func (r owner) dismissRemoved(upTo uint64) {
	var removed []string
	for key, s := range store.Scan[memberNode](r.tx, store.Range{Prefix: r.key(memberNodes)}) {
		if node, _ := key.CutStr(); s.Members == 0 {
			removed = append(removed, node)
		}
	}
	for _, node := range removed {
		r.tx.Delete(r.key(memberNodes).Str(node))
		r.start(job{Kind: jobExpel, Subject: node, UpTo: upTo, Why: "the room changed owners after its node was removed"})
	}
}
