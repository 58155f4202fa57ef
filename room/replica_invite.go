package room

import (
	"context"
	"errors"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

// maxLinks bounds the rooms of one peer that a node will follow.
const maxLinks = 2000

func (ps peerServer) serveInvite(ctx context.Context, from api.Peer, req inviteRequest) (inviteReply, error) {
	if !api.RoomID.Valid(req.Room) || !isName(req.Name) || !isName(req.Capability) || len(req.Era) > api.MaxName || len(req.Handovers) > maxHandovers {
		return inviteReply{}, api.Errorf(api.Invalid, "the invitation is malformed")
	}
	state, err := store.Write(ps.rs.cfg.Store, func(tx *store.Tx) (api.MemberState, error) {
		r, err := ps.acceptInvitation(tx, from, req)
		if err != nil || req.Session == "" {
			return api.MemberActive, err
		}
		return r.sessions().considerInvited(from, req)
	})
	if errors.Is(err, errLinkLost) {
		return inviteReply{Lost: true}, nil
	}
	if err == nil {
		ps.rs.awaitOwner(ctx, req.Room, func(r room) bool { return r.timeline().Head().Seq >= req.Seq })
	}
	return inviteReply{State: state}, err
}

// acceptInvitation makes the link that an invitation carries, or revives it.
func (ps peerServer) acceptInvitation(tx *store.Tx, from api.Peer, req inviteRequest) (replica, error) {
	if _, paired := ps.rs.cfg.Peers.Peer(from.ID); !paired {
		return replica{}, api.NotPaired(ps.rs.cfg.Self, from.Ref())
	}
	found, known := ps.rs.open(tx, req.Room)
	if known && found.learnHandovers(req.Handovers) == nil {
		found, _ = ps.rs.open(tx, req.Room)
	}
	r := replica{found} // unless it is known with another owner, which is refused first
	r.ID = req.Room
	clearing := r.unfinished(jobDeleteRoom) || r.unfinished(jobDetach) || r.unfinished(jobDeleteCache) || !known && r.unfinished(jobDeleteCopy)
	switch {
	case known && r.Owner.ID != from.ID:
		return r, api.Errorf(api.Conflict, "it has a room with that id and another owner")
	case r.Leaving || clearing:
		return r, api.Errorf(api.Conflict, "it is still leaving the room; try again in a moment")
	case req.Linked && (!known || r.Detached), r.Detached && r.Capability == req.Capability:
		return r, errLinkLost
	case known && r.Capability == req.Capability:
		return r, nil
	case known:
		// Whatever this node agreed to ended with the old capability.
		r.endLink("it was invited again")
		r.cache().Invalidate()
		r.Capability, r.Ended, r.Detached = req.Capability, "", false
		r.save()
	default:
		r.record = record{ID: req.Room, Name: req.Name, Owner: from.Ref(), Budget: approval.Budget(req.Room), Capability: req.Capability, Era: req.Era}
		if len(req.Handovers) > 0 {
			tx.Put(handovers.Str(r.ID), req.Handovers)
		}
		if r.countLinks(1) > maxLinks {
			return r, api.Errorf(api.Limit, "it already follows the limit of %d of this node's rooms", maxLinks)
		}
		r.insert()
	}
	if a := r.incoming().transfer(); a.Newcomer == from.ID && a.Verdict == api.ApprovalAllowed {
		r.Guest = true
		r.save()
	}
	tx.OnCommit(func() { ps.rs.replicators.ensure(r.record).revived.Raise() })
	return r, nil
}

// countLinks changes the count of the owner's rooms that this node links, and returns it.
func (r replica) countLinks(change int) int {
	n, _ := store.Get[int](r.tx, linkCounts.Str(r.Owner.ID))
	r.tx.Put(linkCounts.Str(r.Owner.ID), n+change)
	return n + change
}
