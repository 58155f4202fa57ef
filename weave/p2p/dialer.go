package p2p

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/util"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"dshnode/weave/address"
)

const maxHopMessage = 4 << 10

// ErrRelayFull is a relay's refusal of a circuit for lack of room.
var ErrRelayFull = errors.New("the relay has no room for another circuit")

// HushQUIC keeps quic-go's note about small UDP buffers off standard error. The only switch is the whole process's.
func HushQUIC() { _ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true") }

// Dialer has a Host's transports and nothing else. It can't be dialled, answers no stream and announces nothing.
type Dialer struct {
	sockets   *quicreuse.ConnManager
	quic, tcp transport.Transport
	upgrade   transport.Upgrader
}

// NewDialer opens no socket until Dial.
func NewDialer(key crypto.PrivKey) (d *Dialer, err error) {
	d = &Dialer{}
	if d.upgrade, err = newUpgrader(key, nil, nil); err != nil {
		return nil, err
	}
	if d.tcp, err = tcp.NewTCPTransport(d.upgrade, nil, nil, tcp.DisableReuseport()); err != nil {
		return nil, err
	}
	// Unlike a node's these are not derived from the key, or those who share it could reset each other's connections.
	var (
		reset quic.StatelessResetKey
		token quic.TokenGeneratorKey
	)
	_, _ = rand.Read(reset[:]) // never fails
	_, _ = rand.Read(token[:])
	if d.sockets, err = quicreuse.NewConnManager(reset, token); err != nil {
		return nil, err
	}
	if d.quic, err = libp2pquic.NewTransport(key, d.sockets, nil, nil, nil); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close frees the sockets. Close the connections first.
func (d *Dialer) Close() error { return d.sockets.Close() }

// Dial connects to a node at a QUIC or TCP address, and checks that it is that node.
func (d *Dialer) Dial(ctx context.Context, id peer.ID, addr ma.Multiaddr) (network.MuxedConn, error) {
	if address.Via(addr) == address.QUIC {
		return d.quic.Dial(ctx, addr, id)
	}
	return d.tcp.Dial(ctx, addr, id)
}

// Through connects to a node over hop, a stream that a relay's service is reading. After an error, the caller ends hop.
func (d *Dialer) Through(ctx context.Context, hop network.MuxedStream, id peer.ID) (network.MuxedConn, error) {
	defer context.AfterFunc(ctx, func() { _ = hop.Reset() })()
	ask := circuit.HopMessage{Type: circuit.HopMessage_CONNECT.Enum(), Peer: util.PeerInfoToPeerV2(peer.AddrInfo{ID: id})}
	if err := util.NewDelimitedWriter(hop).WriteMsg(&ask); err != nil {
		return nil, err
	}
	var answer circuit.HopMessage
	reader := util.NewDelimitedReader(hop, maxHopMessage)
	defer reader.Close()
	switch err := reader.ReadMsg(&answer); {
	case err != nil:
		return nil, err
	case answer.GetStatus() == circuit.Status_RESOURCE_LIMIT_EXCEEDED:
		return nil, ErrRelayFull
	case answer.GetStatus() != circuit.Status_OK:
		return nil, fmt.Errorf("the relay answered %v", answer.GetStatus())
	}
	return d.upgrade.Upgrade(ctx, d.tcp, circuitConn{StreamConn{MuxedStream: hop, Remote: id}}, network.DirOutbound, id, &network.NullScope{})
}

// circuitConn is what the upgrader takes.
type circuitConn struct{ StreamConn }

func (circuitConn) LocalMultiaddr() ma.Multiaddr  { return ma.StringCast("/p2p-circuit") }
func (circuitConn) RemoteMultiaddr() ma.Multiaddr { return ma.StringCast("/p2p-circuit") }
