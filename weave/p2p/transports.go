package p2p

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"

	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"
)

// addTransports gives the swarm QUIC, and TCP and circuits with TLS and yamux over them.
func (h *Host) addTransports(resources network.ResourceManager) error {
	key, gater := h.cfg.Key, h.cfg.Gater
	upgrade, err := newUpgrader(key, resources, gater)
	if err != nil {
		return err
	}
	// With SO_REUSEPORT a second node could bind the same port, and take half of the connections.
	overTCP, err := tcp.NewTCPTransport(upgrade, resources, nil, tcp.DisableReuseport())
	if err != nil {
		return err
	}
	h.tcp = overTCP
	if h.sockets, err = newQUICSockets(key, resources); err != nil {
		return err
	}
	overQUIC, err := libp2pquic.NewTransport(key, h.sockets, nil, gater, resources)
	if err != nil {
		return err
	}
	return errors.Join(h.Swarm.AddTransport(overQUIC), h.Swarm.AddTransport(overTCP), client.AddTransport(h.BasicHost, upgrade))
}

// newUpgrader puts TLS and yamux over a plain connection. resources and gater may be nil.
func newUpgrader(key crypto.PrivKey, resources network.ResourceManager, gater connmgr.ConnectionGater) (transport.Upgrader, error) {
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	security, err := libp2ptls.New(libp2ptls.ID, key, muxers)
	if err != nil {
		return nil, err
	}
	return upgrader.New([]sec.SecureTransport{security}, muxers, nil, resources, gater)
}

// DialTCP makes a connection that is the caller's alone. The swarm would answer with the one that it has.
func (h *Host) DialTCP(ctx context.Context, id peer.ID, addr ma.Multiaddr) (network.MuxedConn, error) {
	return h.tcp.Dial(ctx, addr, id)
}

// newQUICSockets derives QUIC's keys from the node's, so that after a restart it can reset the
// connections of its earlier run, and its peers needn't wait for their silence. The labels are
// libp2p's, and must not change for that to work across an upgrade.
func newQUICSockets(key crypto.PrivKey, resources network.ResourceManager) (*quicreuse.ConnManager, error) {
	raw, err := key.Raw()
	if err != nil {
		return nil, err
	}
	reset, err := hkdf.Key(sha256.New, raw, nil, "libp2p quic stateless reset key", len(quic.StatelessResetKey{}))
	if err != nil {
		return nil, err
	}
	token, err := hkdf.Key(sha256.New, raw, nil, "libp2p quic token generator key", len(quic.TokenGeneratorKey{}))
	if err != nil {
		return nil, err
	}
	return quicreuse.NewConnManager(quic.StatelessResetKey(reset), quic.TokenGeneratorKey(token),
		quicreuse.VerifySourceAddress(resources.VerifySourceAddress),
		quicreuse.ConnContext(countHandshakes(resources)))
}

// countHandshakes charges an inbound QUIC connection to the limits from its first packet. Without it
// only finished handshakes would count, and unfinished ones would have no bound.
func countHandshakes(resources network.ResourceManager) func(context.Context, *quic.ClientInfo) (context.Context, error) {
	return func(ctx context.Context, dialer *quic.ClientInfo) (context.Context, error) {
		from, _ := quicreuse.ToQuicMultiaddr(dialer.RemoteAddr, quic.Version1) // with none, the limits for one IP don't apply
		scope, err := resources.OpenConnection(network.DirInbound, false, from)
		if err != nil {
			return ctx, err
		}
		context.AfterFunc(ctx, scope.Done)
		return network.WithConnManagementScope(ctx, scope), nil
	}
}
