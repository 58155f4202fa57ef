package weave

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"dshnode/node/api"
	"dshnode/node/work"
	"dshnode/weave/address"
	"dshnode/weave/calls"
)

// maxStreams bounds the streams to one peer. Nodes that dial each other at the same moment simply keep
// both streams, so they have nothing to agree on, and no call is cut off by a tie-break. A relayed
// stream stays beside the direct one that follows it, for the same reason and as a spare.
const maxStreams = 4

// addStream puts a peer online with a new stream, and ends the streams that h shows to be dead.
func (rs *roster) addStream(st *stream, h hello) error {
	p := st.peer
	rs.mu.Lock()
	if p.unpaired {
		rs.mu.Unlock()
		return calls.ErrUnpaired
	}
	if err := p.record.whyCutOff(); err != nil { // its connection passed the gate before it was suspended
		rs.mu.Unlock()
		return err
	}
	// A stream to an earlier run of the peer is dead, and so is one that the peer has given up, though
	// neither may look so for seconds.
	var stale []*stream
	for i, old := range p.streams {
		if old.boot != h.Boot || slices.Contains(h.Ended, old.id) || i <= len(p.streams)-maxStreams {
			stale = append(stale, old)
		}
	}
	p.streams, p.found = append(p.streams, st), nil
	rs.setState(p, api.Online, "")
	rs.streamsChanged(p)
	if st.Via() != address.Relay {
		rs.redial(func(other *remote) bool { return ma.Contains(other.addrs(), address.Circuit(p.id)) })
	}
	rs.mu.Unlock()

	for _, old := range stale {
		old.End(calls.ErrLost)
	}
	return nil
}

// dropStream takes an ended stream from its peer. If that was the last, a peer that has gone silent or said
// goodbye is offline; after any other loss it is connecting, until one dial has failed.
func (rs *roster) dropStream(st *stream, why error) {
	p := st.peer
	rs.mu.Lock()
	defer rs.mu.Unlock()
	p.streams = slices.DeleteFunc(p.streams, func(other *stream) bool { return other == st })
	p.ended = append(p.ended[max(0, len(p.ended)+1-maxStreams):], st.id)
	switch {
	case len(p.streams) > 0:
		rs.store.Notify(api.TopicPeer, p.key) // via may have changed
	// A relay ends the circuit of a silent peer at about the time that this node would.
	case errors.Is(why, calls.ErrLost) && st.SilentFor() < calls.SilenceLimit-calls.BeatEvery, errors.Is(why, errNetworkChanged):
		rs.setState(p, api.Connecting, why.Error())
	default:
		rs.setState(p, api.Offline, why.Error())
	}
	if len(p.streams) == 0 {
		p.reservation = reservation{}
	}
	rs.streamsChanged(p)
}

// streamsChanged wakes the dialer, and whatever else depends on p's streams. It needs roster.mu.
func (rs *roster) streamsChanged(p *remote) {
	p.interrupt()
	rs.onStreams(p)
}

// streamTo returns the best stream to a peer, or nil.
func (rs *roster) streamTo(id peer.ID) *stream {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	if p := rs.byID[id.String()]; p != nil && !p.unpaired {
		return p.best()
	}
	return nil
}

func (rs *roster) streams() (streams []*stream) {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	for _, p := range rs.byID {
		streams = append(streams, p.streams...)
	}
	return streams
}

// redial has the chosen peers dialled anew, if they have no direct stream. Their states stay as
// they are until that has an outcome. It needs roster.mu.
func (rs *roster) redial(chosen func(*remote) bool) {
	for _, p := range rs.byID {
		if st := p.best(); (st == nil || st.Via() == address.Relay) && chosen(p) {
			p.redialNow = true
			p.interrupt()
		}
	}
}

// failed records why a stream could not be made, unless there is another or round was interrupted.
func (rs *roster) failed(round context.Context, p *remote, why error) {
	state := api.Offline
	if errors.As(why, new(incompatibleError)) {
		state = api.PeerIncompatible
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if errors.Is(why, errRefused) || errors.Is(why, errOtherPairing) {
		why = rs.withIntroduction(why, api.NodeRef{ID: p.key, Name: p.record.Name}.Word())
	}
	if round.Err() == nil && p.state != api.Online && (p.state != state || p.lastError != why.Error()) {
		rs.setState(p, state, why.Error())
	}
}

// dialNow cuts short the pause before the next dial, if p has no stream.
func (rs *roster) dialNow(p *remote) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if p.state != api.Online {
		rs.setState(p, api.Connecting, p.lastError)
		p.interrupt()
	}
}

// setState needs roster.mu, so whoever is notified can read only the new state.
func (rs *roster) setState(p *remote, state api.Reach, lastError string) {
	if p.state != state && !rs.life.isStopping() && !p.unpaired {
		rs.log.Info().Str("peer", p.key).Str("name", p.record.Name).Str("reason", lastError).Msg("peer is " + string(state))
	}
	p.state, p.lastError = state, lastError
	rs.store.Notify(api.TopicPeer, p.key)
}

// awaitStream returns the stream that calls to p should take. It waits only while p is connecting.
func (rs *roster) awaitStream(ctx context.Context, p *remote) (*stream, error) {
	if st, err := rs.currentStream(p); st != nil || err != nil {
		return st, err
	}
	changes := rs.store.Watch(api.Change{Topic: api.TopicPeer, ID: p.key})
	defer changes.Close()
	for {
		if st, err := rs.currentStream(p); st != nil || err != nil {
			return st, err
		}
		select {
		case <-changes.C:
		case <-p.ctx.Done():
		case <-ctx.Done():
			return nil, p.calls.NotReached(ctx.Err())
		}
	}
}

// currentStream returns neither a stream nor an error while p is connecting.
func (rs *roster) currentStream(p *remote) (*stream, error) {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	switch {
	case rs.life.isStopping():
		return nil, errStopping()
	case p.unpaired:
		return nil, rs.errNoPeer(p.key)
	case p.state == api.Online, p.state == api.Connecting:
		return p.best(), nil
	}
	return nil, api.Errorf(api.Unreachable, "%s is %s: %s", p.record.Name, p.state, p.lastError)
}

// awaitConnected returns a peer once it is no longer connecting, or as it is when ctx ends.
func (rs *roster) awaitConnected(ctx context.Context, id string) (api.Peer, error) {
	if p := rs.get(id); p != nil {
		_, _ = rs.awaitStream(ctx, p)
	}
	if v, ok := rs.peer(id); ok {
		return v, nil
	}
	return api.Peer{}, rs.errNoPeer(id)
}

// dialWith runs keepConnected for each peer, from now on for new ones too.
func (rs *roster) dialWith(keepConnected func(*remote)) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.keepConnected = keepConnected
	for _, p := range rs.byID {
		rs.startDialing(p, 0)
	}
}

// startDialing does nothing before Run. It needs roster.mu.
func (rs *roster) startDialing(p *remote, firstDial time.Duration) {
	if keepConnected := rs.keepConnected; keepConnected != nil {
		wait, cancel := context.WithCancel(p.ctx)
		p.interrupt = cancel
		rs.life.spawn(func() {
			work.Sleep(wait, firstDial)
			cancel()
			keepConnected(p)
		})
	}
}
