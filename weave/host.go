package weave

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	tls "github.com/libp2p/go-libp2p/p2p/security/tls"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
)

// tcpDelay is QUIC's head start. It is long enough that TCP or a relay means QUIC is blocked, not
// merely slow.
const tcpDelay = time.Second

// The swarm dials eight of a peer's addresses at a time, and has no option for more. Eight that
// stay silent would keep it from ever trying TCP or the relay.
func init() { swarm.DefaultPerPeerRateLimit = 4 * maxAddrs }

func newHost(key crypto.PrivKey, gate connmgr.ConnectionGater) (host.Host, error) {
	resources, err := newResourceManager()
	if err != nil {
		return nil, fmt.Errorf("set the network's limits: %w", err)
	}
	h, err := libp2p.New(
		libp2p.Identity(key),
		libp2p.UserAgent("dshnode"),
		libp2p.NoListenAddrs,
		libp2p.Transport(quic.NewTransport),
		// With SO_REUSEPORT a second node could bind the same port, and take half of the connections.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Security(tls.ID, tls.New),
		libp2p.SwarmOpts(swarm.WithDialRanker(quicFirst)),
		libp2p.ConnectionGater(gate),
		libp2p.MultiaddrResolver(noNames{}),
		libp2p.ResourceManager(resources),
		// The default manager trims idle connections, and every one of ours is wanted.
		libp2p.ConnectionManager(connmgr.NullConnMgr{}),
		// Dials to a peer that is switched off would be taken as proof that UDP or IPv6 is broken.
		libp2p.UDPBlackHoleSuccessCounter(nil),
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		libp2p.EnableRelay(),
		libp2p.DisableIdentifyAddressDiscovery(),
		libp2p.DisableMetrics(),
		libp2p.Ping(false),
	)
	if err != nil {
		return nil, fmt.Errorf("start the network: %w", err)
	}
	// The hello says all that identify would, and only to peers. Closing the service stops its
	// pushes, which go to whoever is connected.
	h.RemoveStreamHandler(identify.ID)
	h.RemoveStreamHandler(identify.IDPush)
	return h, identifier(h).Close()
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

func identifier(h host.Host) identify.IDService {
	return h.(interface{ IDService() identify.IDService }).IDService()
}

// linkedHost is the host as libp2p's relay, DHT and hole puncher see it. It never dials, and opens
// streams only beside a live link, so none of them can reach a stranger or pick a dead connection.
type linkedHost struct {
	host.Host
	w *Weave
}

func (w *Weave) linked() linkedHost { return linkedHost{w.host, w} }

func (h linkedHost) Connect(_ context.Context, to peer.AddrInfo) error {
	if h.w.linkTo(to.ID) == nil {
		return network.ErrNoConn
	}
	return nil
}

func (h linkedHost) NewStream(ctx context.Context, id peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	l := h.w.linkTo(id)
	if l == nil {
		return nil, network.ErrNoConn
	}
	return openStream(ctx, l.stream.Conn(), protocols[0], nil)
}

// newResourceManager sets limits that are the same on every machine. Those for one IP address are
// far above libp2p's, since many peers may share a router and our own redials count against them.
func newResourceManager() (network.ResourceManager, error) {
	const (
		connsPerIP = 128
		v4Prefix   = 32
		v6Prefix   = 56
	)
	limits := rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{Conns: 4096, ConnsInbound: 2048, Streams: 16384, Memory: 1 << 30},
		Transient:   rcmgr.ResourceLimits{ConnsInbound: 256, StreamsInbound: 1024},
		PeerDefault: rcmgr.ResourceLimits{Conns: 32, Streams: 128, Memory: 64 << 20},
		// Even closed, identify questions whoever connects and stores the answer. It has no off switch.
		Protocol: map[protocol.ID]rcmgr.ResourceLimits{identify.ID: {Streams: rcmgr.BlockAllLimit}},
		// The DHT reads messages of up to 4 MiB without counting them as memory.
		ProtocolPeer: map[protocol.ID]rcmgr.ResourceLimits{dhtProtocol: {StreamsInbound: 4}},
	}
	perIP := rate.Limit{RPS: 16, Burst: connsPerIP}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: v4Prefix, ConnCount: connsPerIP}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: v6Prefix, ConnCount: connsPerIP}},
		),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			NetworkPrefixLimits: []rate.PrefixLimit{ // no limit on loopback
				{Prefix: netip.MustParsePrefix("127.0.0.0/8")},
				{Prefix: netip.MustParsePrefix("::1/128")},
			},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: v4Prefix, Limit: perIP}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: v6Prefix, Limit: perIP}},
				GracePeriod:      time.Minute,
			},
		}),
	)
}

func quicFirst(addrs []ma.Multiaddr) []network.AddrDelay {
	ranked := make([]network.AddrDelay, len(addrs))
	for i, addr := range addrs {
		ranked[i].Addr = addr
		if via(addr) != viaQUIC {
			ranked[i].Delay = tcpDelay
		}
	}
	return ranked
}

func (w *Weave) swarm() *swarm.Swarm { return w.host.Network().(*swarm.Swarm) }
