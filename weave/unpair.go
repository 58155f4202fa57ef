package weave

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/weave/calls"
)

// farewellTimeout bounds each of Remove's waits: for a stream, and for the peer to take the news.
const farewellTimeout = 2 * time.Second

// OnUnpair adds a step to the transaction that forgets a peer. If it fails, the peer stays. by is the
// one of the two nodes that asked.
func (w *Weave) OnUnpair(fn func(tx *store.Tx, peer api.Peer, by api.NodeRef) error) {
	w.peers.mu.Lock()
	defer w.peers.mu.Unlock()
	w.peers.onUnpair = append(w.peers.onUnpair, fn)
}

// Remove unpairs, and ends the peer's calls. A peer that can be reached is told, and unpairs too.
func (w *Weave) Remove(ctx context.Context, ref string) (api.Peer, error) {
	p, err := w.peers.findRemote(ref)
	if err != nil {
		return api.Peer{}, err
	}
	connecting, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	st, _ := w.peers.awaitStream(connecting, p)

	removed, err := w.peers.forget(p, w.Self())
	if err != nil {
		return api.Peer{}, err
	}
	if st != nil {
		st.SendUnpair()
		select {
		case <-st.Context().Done():
		case <-ctx.Done():
		case <-time.After(farewellTimeout):
		}
	}
	w.greeter.disconnect(p)
	removed.State, removed.Via = api.Offline, ""
	return removed, nil
}

// updatePairing runs an update that pairs with a node. With end, it first ends the pairing that this
// node still has with that one, if any, just as Remove would.
func (w *Weave) updatePairing(id peer.ID, update func(tx *store.Tx, end func() error) error) error {
	f := forgetting{peers: w.peers, by: w.Self()}
	err := w.cfg.Store.Update(func(tx *store.Tx) error {
		return update(tx, func() error {
			if !tx.Has(peerRows.Str(id.String())) {
				return nil
			}
			p := w.peers.get(id.String())
			if p == nil || !w.peers.paired(id) { // an update that shares this one's sync has only just stored it
				return api.Errorf(api.Busy, "the two nodes are already pairing; see `dshnode peer list`, and try again")
			}
			_, err := f.forget(tx, p)
			return err
		})
	})
	f.settle(err)
	if err == nil && f.marked != nil {
		w.peers.mu.RLock()
		streams, wasRelay := slices.Clone(f.marked.streams), f.marked.record.Relay
		w.peers.mu.RUnlock()
		for _, st := range streams { // but not the connection, which carries the new pairing
			st.End(calls.ErrUnpaired)
		}
		if wasRelay {
			w.greeter.tellPeers()
		}
	}
	return err
}

// unpairedBy follows the peer's own Remove, which takes the end of the connection as its answer.
func (g *greeter) unpairedBy(p *remote) {
	asker, _ := g.peers.view(p)
	if _, err := g.peers.forget(p, asker.Ref()); err != nil && api.CodeOf(err) != api.NotFound {
		g.peers.log.Error().Err(err).Str("peer", p.key).Msg("a peer has unpaired, but could not be forgotten")
	}
	g.disconnect(p)
}

// disconnect closes the connections of a node that is no longer a peer. If it was the relay, the others
// are told the addresses that are left.
func (g *greeter) disconnect(p *remote) {
	_ = g.host.Swarm.ClosePeer(p.id)
	g.host.Peerstore().ClearAddrs(p.id)
	g.peers.mu.RLock()
	wasRelay := p.record.Relay
	g.peers.mu.RUnlock()
	if wasRelay {
		g.tellPeers()
	}
}

func (rs *roster) forget(p *remote, by api.NodeRef) (gone api.Peer, err error) {
	f := forgetting{peers: rs, by: by}
	err = rs.store.Update(func(tx *store.Tx) (err error) { gone, err = f.forget(tx, p); return err })
	f.settle(err)
	return gone, err
}

// forgetting keeps memory in step with one update that may forget a peer.
type forgetting struct {
	peers  *roster
	by     api.NodeRef
	marked *remote // the peer, once it is marked as unpaired
}

func (f *forgetting) forget(tx *store.Tx, p *remote) (api.Peer, error) {
	rs := f.peers
	rs.mu.RLock()
	v, already, steps := p.view(), p.unpaired, rs.onUnpair
	rs.mu.RUnlock()
	if already {
		return v, rs.errNoPeer(p.key)
	}
	tx.Delete(peerRows.Str(p.key))
	for _, step := range steps {
		if err := step(tx, v, f.by); err != nil {
			return v, err
		}
	}
	// A later update may share this one's sync, and must not find the peer in memory either.
	rs.setUnpaired(p, true)
	f.marked = p
	tx.OnCommit(func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		delete(rs.byID, p.key)
		p.cancel()
	})
	tx.Notify(api.TopicPeer, p.key)
	return v, nil
}

// settle takes the update's outcome, and brings the peer back if that failed.
func (f *forgetting) settle(err error) {
	switch p := f.marked; {
	case p == nil:
	case err == nil:
		gone, _ := f.peers.view(p)
		f.peers.log.Info().Str("peer", p.key).Str("name", gone.Name).Msg("unpaired")
	default:
		f.peers.setUnpaired(p, false)
		f.peers.store.Notify(api.TopicPeer, p.key)
	}
}

func (rs *roster) setUnpaired(p *remote, unpaired bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	p.unpaired = unpaired
}
