package weave

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/multiformats/go-multistream"
	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/weave/address"
)

const renewEvery = 10 * time.Minute

var (
	errNotServing   = errors.New("it doesn't serve as a relay; run `dshnode relay serve` there")
	errRelayRelayed = errors.New("it is itself reached through a relay; choose a peer that can be reached directly")
)

// reservation is the outcome of the last request for a place at a relay. It says nothing about any
// other run of the relay.
type reservation struct {
	boot string
	err  error
}

// relayClient keeps this node's reservation at the peer that it uses as its relay.
type relayClient struct {
	store *store.Store
	log   zerolog.Logger
	peers *roster
	host  onlineHost
	renew work.Signal // the relay in use, or the stream to it, has changed
}

// UseRelay has a peer relay for this node, and returns once it does. If it won't, nothing changes.
// With "" none is used. The choice lasts across restarts.
func (w *Weave) UseRelay(ctx context.Context, ref string) (api.Relay, error) {
	var chosen string
	if ref != "" {
		p, err := w.peers.findRemote(ref)
		if err != nil {
			return api.Relay{}, w.peers.ifNoPeer(err, ref)
		}
		w.peers.dialNow(p)
		st, err := w.peers.awaitStream(ctx, p)
		if err != nil {
			return api.Relay{}, err
		}
		if err := w.relayClient.reserve(ctx, st); err != nil {
			code := api.Unreachable
			if errors.Is(err, errNotServing) || errors.Is(err, errRelayRelayed) {
				code = api.Conflict
			}
			v, _ := w.peers.view(p)
			return api.Relay{}, api.Errorf(code, "%s can't be this node's relay: %v", v.Name, err)
		}
		chosen = p.key
		defer w.relayClient.renew.Raise()
	}
	if err := w.peers.chooseRelay(chosen); err != nil {
		return api.Relay{}, err
	}
	w.relist.Raise()
	w.greeter.tellPeers()
	for _, conn := range w.host.Swarm.Conns() {
		if address.IsRelayed(conn) && conn.Stat().Direction == network.DirInbound && !w.peers.usesRelay(address.RelayOf(conn.RemoteMultiaddr())) {
			_ = conn.Close()
		}
	}
	return w.Relay(), nil
}

// Relay says whether this node serves as a relay, and which it uses.
func (w *Weave) Relay() api.Relay {
	r := api.Relay{Serving: w.relayServer.on.Load()}
	w.peers.mu.RLock()
	defer w.peers.mu.RUnlock()
	p := w.peers.relayInUse()
	if p == nil {
		return r
	}
	r.Uses = &api.NodeRef{ID: p.key, Name: p.record.Name}
	switch st := p.best(); {
	case st == nil:
		r.State, r.Detail = p.state, p.lastError
	case p.reservation.boot != st.boot:
		r.State = api.Connecting
	case p.reservation.err != nil:
		r.State, r.Detail = api.Offline, p.reservation.err.Error()
	default:
		r.State = api.Online
	}
	return r
}

// reserve asks the peer at the other end of st for a reservation, and records the outcome.
func (c *relayClient) reserve(ctx context.Context, st *stream) error {
	err := errRelayRelayed
	if st.Via() != address.Relay {
		_, err = client.Reserve(ctx, c.host, peer.AddrInfo{ID: st.peer.id})
		if errors.As(err, new(multistream.ErrNotSupported[protocol.ID])) {
			err = errNotServing
		} else if err != nil {
			c.log.Debug().Err(err).Str("peer", st.peer.key).Msg("no place at the relay")
			err = errors.New("it gave this node no place; it may be full, or the connection failed")
		}
	}
	c.peers.mu.Lock()
	defer c.peers.mu.Unlock()
	p := st.peer
	gained := err == nil && p.reservation != reservation{boot: st.boot}
	if len(p.streams) > 0 {
		p.reservation = reservation{st.boot, err}
	}
	if gained { // peers that could not dial in can now, but would wait out a pause first
		c.peers.redial(func(other *remote) bool { return other.state == api.Offline })
	}
	c.store.Notify(api.TopicPeer, p.key)
	return err
}

// keepReserved renews the reservation at the relay in use whenever the stream to it changes. libp2p's
// AutoRelay can't be told of a new relay, and advertises none that has a private address.
func (c *relayClient) keepReserved(ctx context.Context) {
	for ctx.Err() == nil {
		var st *stream
		c.peers.mu.RLock()
		if p := c.peers.relayInUse(); p != nil {
			st = p.best()
		}
		c.peers.mu.RUnlock()
		pause := renewEvery
		if st != nil {
			if err := c.reserve(ctx, st); err != nil && !errors.Is(err, errNotServing) { // a relay says when it starts
				pause = work.Jitter(maxPause)
			}
		}
		c.renew.WaitFor(ctx, pause)
	}
}

// chooseRelay marks the peer's own record, so that unpairing from a relay also stops its use.
func (rs *roster) chooseRelay(chosen string) error {
	return rs.store.Update(func(tx *store.Tx) error {
		if _, ok := store.Get[record](tx, peerRows.Str(chosen)); chosen != "" && !ok {
			return rs.errNoPeer(chosen)
		}
		for _, r := range store.All[record](tx, peerRows) {
			if r.Relay != (r.ID == chosen) {
				id, err := peer.Decode(r.ID)
				if err != nil {
					return fmt.Errorf("read the id of %s: %w", r.Name, err)
				}
				r.Relay = !r.Relay
				rs.put(tx, id, r, 0)
			}
		}
		return nil
	})
}

// relayInUse returns the peer that this node uses as its relay, or nil. It needs roster.mu.
func (rs *roster) relayInUse() *remote {
	for _, p := range rs.byID {
		if p.record.Relay && !p.unpaired {
			return p
		}
	}
	return nil
}

func (rs *roster) usesRelay(id peer.ID) bool {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	p := rs.relayInUse()
	return p != nil && p.id == id
}
