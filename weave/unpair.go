package weave

import (
	"context"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// farewellTimeout bounds each of Remove's waits: for a link, and for the peer to take the news.
const farewellTimeout = 2 * time.Second

// OnUnpair adds a step to the transaction that forgets a peer. If it fails, the peer stays.
func (w *Weave) OnUnpair(fn func(tx *store.Tx, peer api.Peer) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onUnpair = append(w.onUnpair, fn)
}

// Remove unpairs, and ends the peer's calls. A peer that can be reached is told, and unpairs too.
func (w *Weave) Remove(ctx context.Context, ref string) (api.Peer, error) {
	p, err := w.findRemote(ref)
	if err != nil {
		return api.Peer{}, err
	}
	linking, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	l, _ := w.awaitLink(linking, p)

	removed, err := w.forget(p)
	if err != nil {
		return api.Peer{}, err
	}
	if l != nil {
		l.push(&frame{kind: kindUnpair})
		select {
		case <-l.ctx.Done():
		case <-ctx.Done():
		case <-time.After(farewellTimeout):
		}
	}
	w.expel(p)
	removed.State, removed.Via = api.Offline, ""
	return removed, nil
}

// unpairedBy follows the peer's own Remove, which takes the end of the connection as its answer.
func (w *Weave) unpairedBy(p *remote) {
	if _, err := w.forget(p); err != nil && api.CodeOf(err) != api.NotFound {
		w.cfg.Log.Error().Err(err).Str("peer", p.key).Msg("a peer has unpaired, but could not be forgotten")
	}
	w.expel(p)
}

func (w *Weave) expel(p *remote) {
	_ = w.swarm().ClosePeer(p.id)
	w.host.Peerstore().ClearAddrs(p.id)
	w.mu.RLock()
	wasRelay := p.record.Relay
	w.mu.RUnlock()
	if wasRelay {
		w.tellPeers()
	}
}

func (w *Weave) forget(p *remote) (api.Peer, error) {
	hidden := false
	gone, err := store.Write(w.cfg.Store, func(tx *store.Tx) (api.Peer, error) {
		w.mu.RLock()
		v, already, steps := p.view(), p.forgotten, w.onUnpair
		w.mu.RUnlock()
		if already {
			return v, errNoPeer(p.key)
		}
		tx.Delete(peerRows.Str(p.key))
		for _, step := range steps {
			if err := step(tx, v); err != nil {
				return v, err
			}
		}
		// A later update may share this one's sync, and must not find the peer in memory either.
		w.setForgotten(p, true)
		hidden = true
		tx.OnCommit(func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(w.peers, p.key)
			p.cancel()
		})
		tx.Notify(api.TopicPeer, p.key)
		return v, nil
	})
	switch {
	case err == nil:
		w.cfg.Log.Info().Str("peer", p.key).Str("name", gone.Name).Msg("unpaired")
	case hidden:
		w.setForgotten(p, false)
		w.cfg.Store.Notify(api.TopicPeer, p.key)
	}
	return gone, err
}

func (w *Weave) setForgotten(p *remote, forgotten bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p.forgotten = forgotten
}
