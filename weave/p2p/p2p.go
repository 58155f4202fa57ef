// Package p2p is the node's libp2p host: its transports, limits and listeners, and the addresses at which
// it can be reached. It knows nothing of peers; the gater that it is given decides who may connect.
//
// It promises that the host looks up no name, and tells a stranger nothing. The host is put together
// from libp2p's parts, because libp2p's root package would link WebRTC, WebTransport and WebSocket.
package p2p

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/transport"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/rs/zerolog"

	"dshnode/weave/address"
)

// tcpDelay is QUIC's head start. It is long enough that TCP or a relay means QUIC is blocked, not
// merely slow.
const tcpDelay = time.Second

// The swarm dials eight of a peer's addresses at a time, and has no option for more. Eight that
// stay silent would keep it from ever trying TCP or the relay.
func init() { swarm.DefaultPerPeerRateLimit = 4 * address.Max }

// Config is what a Host is made from.
type Config struct {
	Key   crypto.PrivKey
	Gater connmgr.ConnectionGater
	Log   zerolog.Logger
	// DHTProtocol is given few streams, because the DHT reads messages of up to 4 MiB without counting
	// them as memory.
	DHTProtocol protocol.ID
	// Guests have limits of their own: for each key that IsGuest accepts, and for all streams of GuestProtocol.
	GuestProtocol protocol.ID
	IsGuest       func(peer.ID) bool

	Public      []ma.Multiaddr // where others can reach this node, from ParsePublic
	PortMapping bool           // ask the router to forward the port
}

// Host is a libp2p host with QUIC, TCP and circuits through a relay, and no protocol of its own.
type Host struct {
	*basichost.BasicHost
	Swarm *swarm.Swarm

	cfg     Config
	sockets *quicreuse.ConnManager
	tcp     transport.Transport
	bound   netip.AddrPort

	mu     sync.Mutex
	mapper basichost.NATManager // nil unless ports are mapped
}

// New makes a host that listens on no port until Bind.
func New(cfg Config) (*Host, error) {
	resources, err := newResourceManager(cfg)
	if err != nil {
		return nil, fmt.Errorf("set the network's limits: %w", err)
	}
	h := &Host{cfg: cfg}
	if err := h.assemble(resources); err != nil {
		_ = resources.Close()
		return nil, fmt.Errorf("start the network: %w", err)
	}
	h.Start()
	// The hello says all that identify would, and only to peers. Closing the service stops its
	// pushes, which go to whoever is connected.
	h.RemoveStreamHandler(identify.ID)
	h.RemoveStreamHandler(identify.IDPush)
	if err := errors.Join(h.IDService().Close(), h.addTransports(resources)); err != nil {
		_ = h.Close()
		return nil, fmt.Errorf("start the network: %w", err)
	}
	return h, nil
}

// assemble makes the swarm and the host around it. There is no connection manager, since libp2p's trims
// idle connections and every one of ours is wanted.
func (h *Host) assemble(resources network.ResourceManager) (err error) {
	id, err := peer.IDFromPrivateKey(h.cfg.Key)
	if err != nil {
		return err
	}
	book, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = book.Close()
		}
	}()
	if err := errors.Join(book.AddPrivKey(id, h.cfg.Key), book.AddPubKey(id, h.cfg.Key.GetPublic())); err != nil {
		return err
	}
	bus := eventbus.NewBus()
	h.Swarm, err = swarm.NewSwarm(id, book, bus,
		swarm.WithDialRanker(quicFirst),
		swarm.WithConnectionGater(h.cfg.Gater),
		swarm.WithMultiaddrResolver(noNames{}),
		swarm.WithResourceManager(resources),
		// Dials to a peer that is switched off would be taken as proof that UDP or IPv6 is broken.
		swarm.WithUDPBlackHoleSuccessCounter(nil),
		swarm.WithIPv6BlackHoleSuccessCounter(nil),
	)
	if err != nil {
		return err
	}
	if h.BasicHost, err = basichost.NewHost(h.Swarm, &basichost.HostOpts{EventBus: bus, UserAgent: "dshnode"}); err != nil {
		_ = h.Swarm.Close()
	}
	return err
}

// Close ends every connection and frees the port.
func (h *Host) Close() error {
	err := h.Swarm.Close() // before the sockets that its QUIC connections use
	if h.sockets != nil {
		err = errors.Join(err, h.sockets.Close())
	}
	return errors.Join(err, h.BasicHost.Close())
}

// noNames looks nothing up. The swarm resolves an address before it asks the gater, so a host name
// from a peer's hole punch would otherwise have this node contact a third party.
type noNames struct{}

func (noNames) ResolveDNSAddr(context.Context, peer.ID, ma.Multiaddr, int, int) ([]ma.Multiaddr, error) {
	return nil, errors.ErrUnsupported
}

func (noNames) ResolveDNSComponent(context.Context, ma.Multiaddr, int) ([]ma.Multiaddr, error) {
	return nil, errors.ErrUnsupported
}

func quicFirst(addrs []ma.Multiaddr) []network.AddrDelay {
	ranked := make([]network.AddrDelay, len(addrs))
	for i, addr := range addrs {
		ranked[i].Addr = addr
		if address.Via(addr) != address.QUIC {
			ranked[i].Delay = tcpDelay
		}
	}
	return ranked
}
