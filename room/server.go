package room

import (
	"crypto/subtle"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/store"
)

// peerServer answers the calls of other nodes. It trusts nothing in a request: a link proves its place with
// a credential, and an owner must be the one that the room's record names.
type peerServer struct{ rs *Rooms }

func (ps peerServer) register() {
	ps.rs.cfg.Peers.Handle(methodInvite, peercall.Serve(ps.serveInvite))
	ps.rs.cfg.Peers.Handle(methodPropose, peercall.Serve(ps.servePropose))
	ps.rs.cfg.Peers.Handle(methodCopy, peercall.Serve(ps.serveCopy))
	ps.rs.cfg.Peers.Handle(methodHandover, peercall.Serve(ps.serveHandover))
	ps.rs.cfg.Peers.Handle(methodPoll, peercall.Serve(ps.servePoll))
	ps.rs.cfg.Peers.Handle(methodPush, peercall.Serve(ps.servePush))
	ps.rs.cfg.Peers.Handle(methodFiles, peercall.Serve(ps.serveFiles))
	ps.rs.cfg.Peers.Handle(methodCopyFiles, peercall.Serve(ps.serveCopyFiles))
	ps.rs.cfg.Peers.HandleFetch(methodFile, peercall.Offer(ps.serveFile))
	readQuery.serve(ps)
	messageQuery.serve(ps)
	matchQuery.serve(ps)
	outcomeQuery.serve(ps)
	tasksQuery.serve(ps)
	bookmarkQuery.serve(ps)
	searchQuery.serve(ps)
	logQuery.serve(ps)
	auditQuery.serve(ps)
}

// authorize checks a peer's credential. The answer is the same whether the room or the capability is wrong.
func (ps peerServer) authorize(tx *store.Tx, from api.Peer, c credential) (ownedRoom, memberNode, error) {
	if api.RoomID.Valid(c.Room) {
		r, exists := ps.rs.open(tx, c.Room)
		if o, owned := r.asOwned(); owned {
			n, ok := o.memberNode(from.ID)
			if ok && subtle.ConstantTimeCompare([]byte(n.Capability), []byte(c.Capability)) == 1 {
				return o, n, nil
			}
		}
		if exists && r.incoming().expects(from.ID) || ps.handedAway(tx, c.Room, from.ID) != nil {
			return ownedRoom{}, memberNode{}, errTransferring()
		}
	}
	return ownedRoom{}, memberNode{}, api.Errorf(api.Revoked, "the room was deleted, or this node's capability for it is not valid")
}

// authorizeWriter is authorize for what could change the timeline.
func (ps peerServer) authorizeWriter(tx *store.Tx, from api.Peer, c credential) (owner, memberNode, error) {
	r, n, err := ps.authorize(tx, from, c)
	if err != nil {
		return owner{}, n, err
	}
	o, ok := r.asOwner()
	if !ok {
		return owner{}, n, errTransferring()
	}
	return o, n, nil
}

// authorizeMember is authorize for what only a node with members may do.
func (ps peerServer) authorizeMember(tx *store.Tx, from api.Peer, p credential) (ownedRoom, error) {
	r, s, err := ps.authorize(tx, from, p)
	if err == nil && s.Ended != "" {
		err = api.Errorf(api.Revoked, "%s", s.Ended)
	}
	return r, err
}
