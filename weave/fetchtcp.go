package weave

import (
	"context"
	"net/netip"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/multiformats/go-multistream"

	"dshnode/weave/address"
	"dshnode/weave/wire"
)

// On a local network QUIC is bound by the processor and not by the line, and TCP is about twice as fast. So a large fetch from
// nearby tries a TCP connection of its own.
const (
	largeFetch  = 32 << 20
	tcpPatience = 500 * time.Millisecond
)

// fetchOverTCP sends a request on a new connection, which ends with ctx. It returns nil if the fetch is to run on the
// connection of st instead.
func (w *Weave) fetchOverTCP(ctx context.Context, st *stream, request *wire.Frame, size int64) network.MuxedStream {
	at, err := netip.ParseAddrPort(address.HostPort(st.Conn().RemoteMultiaddr()))
	nearby := err == nil && (at.Addr().IsPrivate() || at.Addr().IsLoopback())
	if size < largeFetch || !nearby || st.Via() != address.QUIC || st.tcpFailed.Load() {
		return nil
	}
	dialing, cancel := context.WithTimeout(ctx, tcpPatience)
	defer cancel()
	conn, err := w.host.DialTCP(dialing, st.peer.id, address.TCPAt(at))
	if err != nil {
		st.tcpFailed.Store(ctx.Err() == nil)
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	keep := context.AfterFunc(dialing, func() { _ = conn.Close() })
	s, err := conn.OpenStream(dialing)
	if err != nil || multistream.SelectProtoOrFail(fetchProtocol, s) != nil || request.Write(unblocked{s, w.peers, st.peer}) != nil || !keep() {
		st.tcpFailed.Store(ctx.Err() == nil)
		return nil
	}
	return s
}

// carriesFetches reports whether a fetch that came on conn may rely on this stream of calls.
func (st *stream) carriesFetches(conn network.Conn) bool {
	return st.Conn() == conn || st.Via() == address.QUIC && address.Via(conn.RemoteMultiaddr()) == address.TCP
}
