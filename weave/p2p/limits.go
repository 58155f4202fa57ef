package p2p

import (
	"net/netip"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	"github.com/libp2p/go-libp2p/x/rate"
)

// guestStreams bounds those of all guests together. Each starts with a window of 256 KiB, so they can reserve a quarter of
// the memory, and windows grow only while less than 60% of it is in use.
const guestStreams = 1024

// guestLimiter has wider limits for a guest's key than for a peer's, since any number of jobs share it.
type guestLimiter struct {
	rcmgr.Limiter
	isGuest func(peer.ID) bool // may be nil
}

// GetPeerLimits leaves a guest's connections to the gater, which can say why it refuses one.
func (l guestLimiter) GetPeerLimits(id peer.ID) rcmgr.Limit {
	if l.isGuest == nil || !l.isGuest(id) {
		return l.Limiter.GetPeerLimits(id)
	}
	limits := rcmgr.ResourceLimits{Streams: guestStreams / 2, Memory: 256 << 20}
	return limits.Build(l.GetSystemLimits())
}

// newResourceManager sets limits that are the same on every machine. Those for one IP address are
// far above libp2p's, since many peers may share a router and our own redials count against them.
func newResourceManager(cfg Config) (network.ResourceManager, error) {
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
		Protocol: map[protocol.ID]rcmgr.ResourceLimits{
			identify.ID:       {Streams: rcmgr.BlockAllLimit},
			cfg.GuestProtocol: {Streams: guestStreams},
		},
		ProtocolPeer: map[protocol.ID]rcmgr.ResourceLimits{cfg.DHTProtocol: {StreamsInbound: 4}},
	}
	perIP := rate.Limit{RPS: 16, Burst: connsPerIP}
	return rcmgr.NewResourceManager(guestLimiter{rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)), cfg.IsGuest},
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
