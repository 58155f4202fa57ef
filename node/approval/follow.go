package approval

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const (
	// However fast a peer answers, it is asked no more than this often in a second.
	followRate = 20
	// maxDetail leaves room for the words that introduce a whole message or command.
	maxDetail = 2 * api.MaxText
)

// Run follows each peer's approvals until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	w := d.book.store.Watch(api.Change{Topic: api.TopicPeer})
	defer w.Close()
	var wg sync.WaitGroup
	defer wg.Wait()
	following := map[string]context.CancelFunc{}
	for {
		peers := d.peers.Peers()
		for id, stop := range following {
			if !slices.ContainsFunc(peers, func(p api.Peer) bool { return p.ID == id }) {
				stop()
				delete(following, id)
			}
		}
		for _, peer := range peers {
			if following[peer.ID] == nil {
				paired, stop := context.WithCancel(ctx)
				following[peer.ID] = stop
				wg.Go(func() { d.follow(paired, peer.ID) })
			}
		}
		if w.Wait(ctx) != nil {
			return
		}
	}
}

// follow keeps one call parked at a peer while it is online.
func (d *Desk) follow(ctx context.Context, peerID string) {
	w := d.book.store.Watch(api.Change{Topic: api.TopicPeer, ID: peerID})
	defer w.Close()
	pace := rate.NewLimiter(followRate, followRate)
	for pause := time.Second; ctx.Err() == nil; {
		w.Take()
		var again <-chan time.Time
		if peer, _ := d.peers.Peer(peerID); peer.State == api.Online {
			err := d.mirror(ctx, peer, pace)
			d.book.log.Debug().Err(err).Str("peer", peerID).Msg("stopped following a peer's approvals")
			again, pause = time.After(pause), min(2*pause, maxSleep)
		}
		select {
		case <-ctx.Done():
		case <-again:
		case <-w.C:
			pause = time.Second
		}
	}
}

// mirror holds a copy of a peer's list until a call fails.
func (d *Desk) mirror(ctx context.Context, peer api.Peer, pace *rate.Limiter) error {
	defer d.revise(peer.ID, func([]api.Approval) []api.Approval { return nil })
	for have := edition(nil); ; {
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		var sent []proven
		if err := d.peers.Call(ctx, peer.ID, methodWatch, watchRequest{Have: have}, &sent); err != nil {
			return err
		}
		if len(sent) > maxShared+sharedRecent {
			return errMalformed(peer)
		}
		var list []api.Approval
		for _, p := range sent {
			a, sound := p.vet(peer)
			if sound && !slices.ContainsFunc(list, func(other api.Approval) bool { return other.ID == a.ID }) {
				list = append(list, a)
			}
		}
		have = edition(sent)
		d.revise(peer.ID, func([]api.Approval) []api.Approval { return list })
	}
}

// vet returns what may be shown of a peer's approval. It gets no Room or Session, since those could
// name ours. Its detail is whole or it is refused: nobody can agree to a part.
func (p proven) vet(peer api.Peer) (api.Approval, bool) {
	const maxPath = 4 << 10
	a := p.Approval
	line := func(s string) string { return usertext.InertExcerpt(s, api.MaxDetail) }
	fitsJSON := func(t time.Time) bool { return t.UTC().Year() > 0 && t.UTC().Year() <= 9999 }
	states := []api.ApprovalState{api.ApprovalOpen, api.ApprovalAllowed, api.ApprovalDenied, api.ApprovalExpired, api.ApprovalCancelled}
	sound := a.ID == idOf(peer.ID, p.Seed) && slices.Contains(api.ApprovalKinds(), a.Kind) && slices.Contains(states, a.State) &&
		len(a.Detail)+len(a.Rule) <= maxDetail && fitsJSON(a.ExpiresAt) && fitsJSON(a.EndedAt) && fitsJSON(a.Asked)
	shown := api.Approval{
		ID: a.ID, Kind: a.Kind, Node: peer.Ref(), Requester: line(a.Requester), Capability: line(a.Capability),
		Detail: a.Detail, State: a.State, ExpiresAt: a.ExpiresAt.UTC(), Action: line(a.Action), Rule: a.Rule, RuleFor: line(a.RuleFor),
		Workspace: usertext.InertExcerpt(a.Workspace, maxPath), Asked: a.Asked.UTC(), ForGuest: a.ForGuest,
	}
	if api.SessionID.Valid(a.Session) {
		shown.PeerSession = a.Session
	}
	if a.State != api.ApprovalOpen {
		shown.DecidedBy, shown.EndedAt = line(a.DecidedBy), a.EndedAt.UTC()
	}
	return shown, sound
}

func errMalformed(peer api.Peer) error {
	return api.Errorf(api.Corrupt, "%s sent a malformed approval; check that both nodes run the same version", peer.Name)
}
