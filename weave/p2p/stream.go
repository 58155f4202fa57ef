package p2p

import (
	"context"
	"net"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// Greet runs the first exchange on a new stream, which it resets if that fails or ctx ends first.
func Greet(ctx context.Context, s network.MuxedStream, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = s.Reset() })
	err := exchange()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = s.Reset()
	}
	return err
}

// StreamConn is a stream as a net.Conn.
type StreamConn struct {
	network.MuxedStream
	Local, Remote peer.ID
}

// LocalAddr is the id of this end.
func (c StreamConn) LocalAddr() net.Addr { return Addr(c.Local) }

// RemoteAddr is the id that the other end has proved.
func (c StreamConn) RemoteAddr() net.Addr { return Addr(c.Remote) }

// Addr is an id as a net.Addr.
type Addr peer.ID

// Network is "libp2p".
func (Addr) Network() string { return "libp2p" }

func (a Addr) String() string { return peer.ID(a).String() }
