package weave

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/weave/calls"
)

const (
	probeTimeout = time.Second
	// copyMemory outlasts several redials of a refused copy, so that the warning is steady.
	copyMemory = 30 * time.Second
)

// Probe tries a peer now: it dials one that is not online, and then times a round trip. The peer is
// returned even with an error.
func (w *Weave) Probe(ctx context.Context, peerID string) (api.Peer, time.Duration, error) {
	p := w.peers.get(peerID)
	if p == nil {
		return api.Peer{}, 0, w.peers.errNoPeer(peerID)
	}
	w.peers.dialNow(p)
	for {
		st, err := w.peers.awaitStream(ctx, p)
		start := time.Now()
		if err == nil {
			err = st.Ping(ctx, helloTimeout)
		}
		took := time.Since(start)
		switch v, _ := w.peers.view(p); {
		case err == nil:
			return v, took, nil
		case !errors.Is(err, calls.ErrUnsent):
			return v, 0, err
		}
	}
}

// refuseCopy tells a second live copy of a home from a restart, after which the earlier run is silent.
func (rs *roster) refuseCopy(p *remote, h hello) error {
	if h.Copy {
		return errIsCopy
	}
	rs.mu.RLock()
	older := p.best()
	rs.mu.RUnlock()
	if older == nil || older.boot == h.Boot || older.Ping(p.ctx, probeTimeout) != nil {
		return nil
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if time.Since(p.copySeen) > copyMemory {
		rs.log.Warn().Str("peer", p.key).Str("name", p.record.Name).Msg("refused a second running copy of a peer's home")
	}
	p.copySeen = time.Now()
	rs.store.Notify(api.TopicPeer, p.key)
	return errSecondCopy
}

// Warnings lists what is wrong with the network and needs a person.
func (w *Weave) Warnings() (warnings []string) {
	if r := w.Relay(); r.Uses != nil && r.State != api.Online && r.State != api.Connecting {
		warnings = append(warnings, fmt.Sprintf("the relay %s is lost, so some peers may not reach this node: %s", r.Uses.Name, r.Detail))
	}
	w.peers.mu.RLock()
	defer w.peers.mu.RUnlock()
	for _, p := range w.peers.byID {
		switch {
		case time.Since(p.copySeen) < copyMemory:
			warnings = append(warnings, fmt.Sprintf("two copies of the home of %s are running, and the newer is refused; stop one of them", p.record.Name))
		case p.lastError == errIsCopy.Error():
			warnings = append(warnings, fmt.Sprintf("%s refuses this node: %v", p.record.Name, errIsCopy))
		}
	}
	slices.Sort(warnings)
	return warnings
}
