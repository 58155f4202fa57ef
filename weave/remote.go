package weave

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"dshnode/node/api"
	"dshnode/weave/address"
	"dshnode/weave/calls"
)

// remote is a peer in memory, from pairing to unpairing.
type remote struct {
	id      peer.ID
	key     string          // id, as text
	ctx     context.Context // ends on unpairing
	cancel  context.CancelFunc
	calls   *calls.Peer
	redials *rate.Limiter // how often discovery may cut a dial short

	fetches, served *semaphore.Weighted // this node's from it, and its from this node

	// Guarded by roster.mu.
	record      record
	unpaired    bool      // set as soon as an update forgets it, and cleared if that fails
	streams     []*stream // oldest first; not empty exactly when the state is online
	state       api.Reach
	lastError   string
	interrupt   context.CancelFunc // ends the dial or pause that the dialer is in
	redialNow   bool               // the dialer's next pause starts again from the shortest
	found       []ma.Multiaddr     // by discovery since its last hello, newest first
	ended       []string           // the ids of the last streams that ended
	reservation reservation        // this node's, if the peer is its relay
	copySeen    time.Time          // when a second copy of its home was last refused
}

// stream is a stream of calls, with what the hellos that opened it said.
type stream struct {
	*calls.Stream
	peer   *remote
	boot   string     // of the peer's run
	id     string     // chosen by the side that opened it
	source netip.Addr // this host's address on the route that it was opened over

	tcpFailed atomic.Bool // so large fetches stay on its connection too
}

// view needs roster.mu.
func (p *remote) view() api.Peer {
	r := p.record
	r.LastSeen = p.lastSeen(r)
	v := r.view()
	v.State, v.LastError, v.Moved = p.state, cmp.Or(v.LastError, p.lastError), p.calls.Progressed()
	if st := p.best(); st != nil {
		v.Via = st.Via()
	}
	return v
}

func (p *remote) lastSeen(r record) time.Time {
	if heard := p.calls.Heard(); !heard.IsZero() {
		return heard
	}
	return r.LastSeen
}

// best returns the stream that new calls take: the newest direct one, or else the newest, or nil. It
// needs roster.mu.
func (p *remote) best() (best *stream) {
	for _, st := range p.streams {
		if best == nil || best.Via() == address.Relay || st.Via() != address.Relay {
			best = st
		}
	}
	return best
}

// addrs returns every address at which p may be. It needs roster.mu.
func (p *remote) addrs() []ma.Multiaddr {
	known := slices.Concat(address.Parse(p.record.Addrs), address.Parse([]string{p.record.Reached}))
	return ma.Unique(append(known, p.found...))
}
