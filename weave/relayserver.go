package weave

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"

	"dshnode/node/store"
	"dshnode/weave/lobby"
)

const (
	maxReservations = 1024
	relayBuffer     = 16 << 10
	maxCircuits     = 96 // to or from one peer; each is one of that peer's streams
	// reservationTTL is long because a node refuses a reservation that its own clock says is over. The
	// relay drops one as soon as its holder disconnects.
	reservationTTL = 7 * 24 * time.Hour
)

// relayServer is this node's relay for its peers.
type relayServer struct {
	store *store.Store
	host  onlineHost
	lobby *lobby.Lobby
	on    atomic.Bool
	hop   atomic.Pointer[network.StreamHandler] // the service's, or nil

	mu      sync.Mutex // held across the store, so that the row and the service change in one order
	service *relay.Relay
	closed  bool
}

// ServeRelay makes this node a relay for its peers, or stops that and ends their circuits. It lasts
// across restarts.
func (w *Weave) ServeRelay(on bool) error {
	if err := w.relayServer.set(on); err != nil {
		return err
	}
	w.greeter.tellPeers()
	return nil
}

// set stores whether the node serves, and applies it.
func (r *relayServer) set(on bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errStopping()
	}
	if err := r.store.Update(func(tx *store.Tx) error { tx.Put(relayRow, on); return nil }); err != nil {
		return err
	}
	return r.apply(on)
}

// resume applies what is stored.
func (r *relayServer) resume() error {
	on, err := store.Read(r.store, func(tx *store.Tx) (bool, error) {
		on, _ := store.Get[bool](tx, relayRow)
		return on, nil
	})
	if err != nil {
		return err
	}
	return r.apply(on)
}

func (r *relayServer) apply(on bool) (err error) {
	switch {
	case on && r.service == nil:
		r.service, err = relay.New(hopHost{r.host, &r.hop},
			relay.WithResources(relay.Resources{
				ReservationTTL: reservationTTL, MaxCircuits: maxCircuits, BufferSize: relayBuffer,
				MaxReservations: maxReservations, MaxReservationsPerIP: maxReservations, MaxReservationsPerASN: maxReservations,
			}),
			relay.WithInfiniteLimits(), relay.WithACL(peersOnly{r.host.peers, r.lobby}))
		if err != nil {
			return fmt.Errorf("start the relay: %w", err)
		}
	case !on && r.service != nil:
		_ = r.service.Close() // never fails, and leaves open circuits running
		r.service = nil
		r.hop.Store(nil)
		r.lobby.DropListings(func(peer.ID) bool { return true })
		for _, conn := range r.host.Network().Conns() {
			for _, s := range conn.GetStreams() {
				if s.Protocol() == circuit.ProtoIDv2Hop && s.Stat().Direction == network.DirInbound {
					_ = s.Reset()
				}
			}
		}
	}
	r.on.Store(on)
	return nil
}

func (r *relayServer) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.service != nil {
		_ = r.service.Close() // never fails
	}
}

// carry gives the service a guest's stream, which never sees the host's table of protocols.
func (r *relayServer) carry(s network.Stream) {
	if hop := r.hop.Load(); hop != nil {
		(*hop)(s)
	} else {
		_ = s.Reset()
	}
}

// hopHost keeps the service's one handler, which it doesn't export.
type hopHost struct {
	onlineHost
	hop *atomic.Pointer[network.StreamHandler]
}

func (h hopHost) SetStreamHandler(id protocol.ID, handler network.StreamHandler) {
	h.hop.Store(&handler)
	h.onlineHost.SetStreamHandler(id, handler)
}

// peersOnly lets a circuit join two of the relay's own peers, who need not be paired with each other, or a guest to the
// peer that has listed it.
type peersOnly struct {
	peers *roster
	lobby *lobby.Lobby
}

func (a peersOnly) AllowReserve(id peer.ID, _ ma.Multiaddr) bool { return a.peers.paired(id) }

func (a peersOnly) AllowConnect(from peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	return a.peers.paired(to) && (a.peers.paired(from) || a.lobby.Carries(from, to))
}
