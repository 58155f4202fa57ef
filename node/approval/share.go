package approval

import (
	"context"
	"fmt"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	methodWatch  = "approval.watch"
	methodProve  = "approval.prove"
	methodDecide = "approval.decide"

	// A peer is shown the oldest open approvals that fit these bounds, and the rest as those end.
	maxShared      = 200
	maxSharedBytes = 3 << 20
	sharedRecent   = 10 // it is also shown this many that have ended
)

// proven is an approval as it goes to a peer. Its id is derived from its node's id and the seed, so
// no node can show one under an id that belongs to another.
type proven struct {
	Approval api.Approval `json:"approval"`
	Seed     string       `json:"seed"`
}

func idOf(node, seed string) string { return api.ApprovalID.Derive(node, seed) }

// edition names a list. An approval changes only by ending, and by losing its detail after that.
func edition(list []proven) string {
	ids := make([]string, len(list))
	for i, p := range list {
		ids[i] = fmt.Sprint(p.Approval.ID, p.Approval.State, len(p.Approval.Detail))
	}
	return api.ApprovalID.Derive(ids...)
}

func weight(a api.Approval) int {
	return len(a.Detail) + len(a.Rule) + len(a.Capability) + len(a.Requester) + len(a.Workspace)
}

type watchRequest struct {
	Have string `json:"have"` // an edition
}

type proveRequest struct {
	ID string `json:"id"`
}

type decideRequest struct {
	ID     string `json:"id"`
	Answer Answer `json:"answer"`
}

// serveWatch answers once what the peer may see differs from what it has. Without the grant that is
// the empty list, so the call also learns when the grant is given or taken.
func (d *Desk) serveWatch(ctx context.Context, from api.Peer, req watchRequest) ([]proven, error) {
	w := d.book.store.Watch(api.Change{Topic: api.TopicApproval}, api.Change{Topic: api.TopicPeer, ID: from.ID})
	defer w.Close()
	for {
		list, err := d.sharedWith(from.ID)
		if err != nil || edition(list) != req.Have {
			return list, err
		}
		if err := w.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (d *Desk) sharedWith(peerID string) ([]proven, error) {
	if peer, _ := d.peers.Peer(peerID); !peer.Has(api.GrantApprove) {
		return nil, nil
	}
	return store.Read(d.book.store, func(tx *store.Tx) (list []proven, _ error) {
		size := 0
		for _, r := range d.book.Open(tx) {
			if r.Against == peerID {
				continue
			}
			if size += weight(r.Approval); size > maxSharedBytes || len(list) == maxShared {
				break
			}
			list = append(list, proven{r.Approval, r.Seed})
		}
		for _, r := range recent(tx, sharedRecent) {
			if r.Against != peerID {
				list = append(list, proven{r.Approval, r.Seed})
			}
		}
		return list, nil
	})
}

// serveProve gives the seed of an approval, which tells whoever knows its id only that it is ours.
func (d *Desk) serveProve(_ context.Context, _ api.Peer, req proveRequest) (string, error) {
	r, err := d.book.find(req.ID)
	return r.Seed, err
}

func (d *Desk) serveDecide(ctx context.Context, from api.Peer, req decideRequest) (proven, error) {
	if !from.Has(api.GrantApprove) {
		return proven{}, api.Errorf(api.Forbidden,
			"only the person at %s may decide its approvals; they can let you with `dshnode peer allow %s approve`", d.book.self.Name, from.ID)
	}
	r, err := d.book.find(req.ID)
	if err != nil {
		return proven{}, err
	}
	if r.Against == from.ID {
		return proven{}, errUnknown(r.ID)
	}
	a, err := d.decideHere(ctx, r.ID, Decision{Answer: req.Answer, By: from.Name, ByID: from.ID})
	return proven{a, r.Seed}, err
}
