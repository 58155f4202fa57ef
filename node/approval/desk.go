package approval

import (
	"context"
	"slices"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/peercall"
)

const (
	// proveTimeout bounds the search for the peer that an unlisted id belongs to.
	proveTimeout = 5 * time.Second
	// decideTimeout allows for a held write, which is done before the answer comes.
	decideTimeout = time.Minute
)

// Peers is how a desk reaches paired nodes.
type Peers interface {
	Call(ctx context.Context, peerID, method string, req, resp any) error
	Handle(method string, h peercall.Handler)
	Peer(id string) (api.Peer, bool)
	Peers() []api.Peer
}

// Decider answers one of this node's own approvals.
type Decider func(ctx context.Context, id string, d Decision) (api.Approval, error)

// Desk is all that a node's person may decide: the book's approvals, and those of the peers that
// gave this node the grant approve. It also serves the book to the peers that have that grant here.
//
// A peer's approvals are held only in memory, and only while a call to it is parked. So listing
// never waits for the network, and an absent peer shows none.
type Desk struct {
	book       *Book
	peers      Peers
	decideHere Decider

	mu     sync.Mutex
	theirs map[string][]api.Approval // by peer
	seen   map[string][]string       // by peer, the ids that its lists have had, oldest first
}

// NewDesk returns a desk that answers peers. Run it to learn of their approvals.
func NewDesk(book *Book, peers Peers, decideHere Decider) *Desk {
	d := &Desk{book: book, peers: peers, decideHere: decideHere, theirs: map[string][]api.Approval{}, seen: map[string][]string{}}
	peers.Handle(methodWatch, peercall.Serve(d.serveWatch))
	peers.Handle(methodProve, peercall.Serve(d.serveProve))
	peers.Handle(methodDecide, peercall.Serve(d.serveDecide))
	return d
}

// List returns the open approvals: this node's, and then each peer's, oldest first.
func (d *Desk) List() ([]api.Approval, error) {
	list, err := d.book.List()
	return append(list, d.ofPeers(true)...), err
}

// ofPeers returns the peers' approvals that are open, or those that are not.
func (d *Desk) ofPeers(open bool) (list []api.Approval) {
	for _, peer := range d.peers.Peers() {
		for _, a := range d.of(peer.ID) {
			if a.Node = peer.Ref(); open == (a.State == api.ApprovalOpen) {
				list = append(list, a)
			}
		}
	}
	return list
}

func (d *Desk) of(peerID string) []api.Approval {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.theirs[peerID]
}

// revise replaces a peer's list. change must leave the old one as it is, since readers share it.
func (d *Desk) revise(peerID string, change func([]api.Approval) []api.Approval) {
	d.mu.Lock()
	was := d.theirs[peerID]
	now := change(was)
	ids := make([]string, len(now))
	for i, a := range now {
		ids[i] = a.ID
	}
	d.remember(peerID, ids)
	if d.theirs[peerID] = now; len(now) == 0 {
		delete(d.theirs, peerID)
	}
	d.mu.Unlock()
	if !slices.Equal(was, now) {
		d.book.store.Notify(api.TopicApproval, peerID)
	}
}

// Decide gives the answer of this node's person, on whichever node the approval belongs to.
func (d *Desk) Decide(ctx context.Context, ref string, given Answer) (api.Approval, error) {
	id, err := d.wholeID(ref)
	if err != nil {
		return api.Approval{}, err
	}
	if _, err := d.book.find(id); api.CodeOf(err) != api.NotFound || !api.ApprovalID.Valid(id) {
		return d.decideHere(ctx, id, Decision{Answer: given, By: d.book.self.Name, ByID: d.book.self.ID})
	}
	peer, found := d.whose(ctx, id)
	if !found {
		return api.Approval{}, api.Errorf(api.NotFound,
			"there is no approval %q here or on a peer that answers; see `dshnode approval list` and `dshnode peer list`", id)
	}
	ctx, cancel := peercall.WhileMoving(ctx, d.peers, peer.ID, decideTimeout)
	defer cancel()
	var answer proven
	err = d.peers.Call(ctx, peer.ID, methodDecide, decideRequest{ID: id, Answer: given}, &answer)
	if api.CodeOf(err) == api.Unanswered {
		return api.Approval{}, api.Errorf(api.Unanswered, "%v; answer again, which is safe and tells you if the first answer arrived", err)
	} else if err != nil {
		return api.Approval{}, err
	}
	a, sound := answer.vet(peer)
	if !sound || a.ID != id || a.State != verdict(given.Allow) {
		return api.Approval{}, errMalformed(peer)
	}
	d.revise(peer.ID, func(list []api.Approval) []api.Approval {
		list = slices.Clone(list)
		if i := slices.IndexFunc(list, func(other api.Approval) bool { return other.ID == id && other.State == api.ApprovalOpen }); i >= 0 {
			list[i] = a
			list[i].EndedAt = time.Now().UTC() // until the peer's own list comes
		}
		return list
	})
	return a, nil
}

// whose finds an approval's node. One that is not listed ended long ago, or is not ours to decide, and
// only its node can say which.
func (d *Desk) whose(ctx context.Context, id string) (api.Peer, bool) {
	peers := d.peers.Peers()
	for _, peer := range peers {
		if slices.ContainsFunc(d.of(peer.ID), func(a api.Approval) bool { return a.ID == id }) {
			return peer, true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, proveTimeout)
	defer cancel()
	found := make(chan api.Peer, len(peers))
	var wg sync.WaitGroup
	for _, peer := range peers {
		wg.Go(func() {
			var seed string
			if d.peers.Call(ctx, peer.ID, methodProve, proveRequest{ID: id}, &seed) == nil && idOf(peer.ID, seed) == id {
				found <- peer
				cancel()
			}
		})
	}
	wg.Wait()
	close(found)
	peer, ok := <-found
	return peer, ok
}
