package weave

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dshnode/node/api"
)

const (
	probeTimeout = time.Second
	// copyMemory outlasts several redials of a refused copy, so that the warning is steady.
	copyMemory = 30 * time.Second
)

// Probe tries a peer now: it dials one that has no link, and then times a round trip. The peer is
// returned even with an error.
func (w *Weave) Probe(ctx context.Context, peerID string) (api.Peer, time.Duration, error) {
	p := w.remote(peerID)
	if p == nil {
		return api.Peer{}, 0, errNoPeer(peerID)
	}
	w.dialNow(p)
	for {
		l, err := w.awaitLink(ctx, p)
		start := time.Now()
		if err == nil {
			err = l.ping(ctx, helloTimeout)
		}
		took := time.Since(start)
		switch v, _ := w.view(p); {
		case err == nil:
			return v, took, nil
		case !errors.Is(err, errUnsent):
			return v, 0, err
		}
	}
}

// ping is answered by the peer's reader, so no limit on calls can refuse it.
func (l *link) ping(ctx context.Context, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	_, err := l.call(ctx, &frame{kind: kindPing, body: make([]byte, beatPadding)})
	return err
}

// endIfDead spares a link that is merely busy, on which other bytes come before the answer.
func (l *link) endIfDead(why error) {
	before := l.heard.Load()
	if err := l.ping(l.w.ctx, probeTimeout); err != nil && api.CodeOf(err) != api.Busy && l.heard.Load() == before {
		l.abandon(why)
	}
}

// abandon ends a link whose connection is dead. That is closed first, or the redial could be handed it.
func (l *link) abandon(why error) {
	l.endOnce.Do(func() {
		_ = l.stream.Conn().Close()
		l.leave(why)
	})
}

// refuseCopy tells a second live copy of a home from a restart, after which the earlier run is silent.
func (w *Weave) refuseCopy(p *remote, h hello) error {
	if h.Copy {
		return errIsCopy
	}
	w.mu.RLock()
	older := p.best()
	w.mu.RUnlock()
	if older == nil || older.boot == h.Boot || older.ping(p.ctx, probeTimeout) != nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(p.copySeen) > copyMemory {
		w.cfg.Log.Warn().Str("peer", p.key).Str("name", p.record.Name).Msg("refused a second running copy of a peer's home")
	}
	p.copySeen = time.Now()
	w.cfg.Store.Notify(api.TopicPeer, p.key)
	return errSecondCopy
}

// Warnings lists what is wrong with the network and needs a person.
func (w *Weave) Warnings() (warnings []string) {
	if r := w.Relay(); r.Uses != nil && r.State != api.Online && r.State != api.Connecting {
		warnings = append(warnings, fmt.Sprintf("the relay %s is lost, so some peers may not reach this node: %s", r.Uses.Name, r.Detail))
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, p := range w.peers {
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
