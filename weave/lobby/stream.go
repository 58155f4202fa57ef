package lobby

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"dshnode/node/api"
	"dshnode/weave/guest"
	"dshnode/weave/p2p"
	"dshnode/weave/wire"
)

const (
	maxStreams     = 8 // on a connection with a seat; one without has a single stream
	openingTimeout = 10 * time.Second
	// stallLimit is how long a relay waits for a guest to read. What it holds meanwhile uses up the window
	// of the owner's connection, which peers' circuits share.
	stallLimit = 20 * time.Second
)

// Answer takes a stream of a key that the lobby knows, and offers it no protocol but the guests'.
func (l *Lobby) Answer(s network.Stream) {
	limit := 1
	if l.Seated(s.Conn()) {
		limit = maxStreams
	}
	// Until a stream has a protocol it takes room that peers need for theirs, so it gets the only possible one at once.
	if inbound(s.Conn()) > limit || s.SetProtocol(guest.Protocol) != nil {
		_ = s.ResetWithError(network.StreamRateLimited)
		return
	}
	switch to, ok := l.greet(s); {
	case !ok:
		_ = s.Reset()
	case to == l.cfg.Self:
		l.listener.hand(s)
	default:
		l.cfg.Carry(impatient{s})
	}
}

// inbound counts the streams that a guest has opened. libp2p's identify opens one of its own for a moment.
func inbound(conn network.Conn) (n int) {
	for _, s := range conn.GetStreams() {
		if s.Stat().Direction == network.DirInbound {
			n++
		}
	}
	return n
}

// greet answers a stream's opening, and reports whether the stream goes on, and to which owner.
func (l *Lobby) greet(s network.Stream) (to peer.ID, ok bool) {
	only := multistream.NewMultistreamMuxer[protocol.ID]()
	only.AddHandler(guest.Protocol, nil)
	if s.SetDeadline(time.Now().Add(openingTimeout)) != nil {
		return "", false
	}
	var opening guest.Opening
	if _, _, err := only.Negotiate(s); err != nil || wire.ReadOpening(s, &opening) != nil {
		return "", false
	}
	to, _ = peer.Decode(opening.To[:min(len(opening.To), maxGuestID)]) // no id has no guests
	var answer guest.Answer
	if err := l.judge(s.Conn(), opening, to); err != nil {
		answer.Error = wire.ErrorFor(err)
	}
	if wire.WriteOpening(s, answer) != nil {
		return "", false
	}
	if answer.Error != nil || opening.Check {
		_, _ = io.CopyN(io.Discard, s, wire.MaxOpening) // ending the stream before the guest does could lose the answer
		return "", false
	}
	return to, s.SetDeadline(time.Time{}) == nil
}

func (l *Lobby) judge(conn network.Conn, opening guest.Opening, to peer.ID) error {
	switch {
	case opening.Version != guest.Version:
		return api.Errorf(api.Incompatible, "the room's owner speaks version %d of the guests' protocol, and this program version %d; run the same version of dshnode on both",
			guest.Version, opening.Version)
	case to == l.cfg.Self && l.listener.ctx.Err() != nil:
		return api.Errorf(api.Unreachable, "the room's owner is shutting down; try again once its node is running")
	}
	return l.allow(conn, to)
}

// impatient fails a write that the other end doesn't take.
type impatient struct{ network.Stream }

func (s impatient) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(stallLimit)); err != nil {
		return 0, err
	}
	return s.Stream.Write(p)
}

// Listener returns the streams of this node's own guests. The remote address of each is its guest's id.
func (l *Lobby) Listener() net.Listener { return l.listener }

type listener struct {
	self    peer.ID
	streams chan network.Stream
	ctx     context.Context // ends on Close
	cancel  context.CancelFunc
}

func newListener(self peer.ID) *listener {
	ctx, cancel := context.WithCancel(context.Background())
	return &listener{self: self, streams: make(chan network.Stream), ctx: ctx, cancel: cancel}
}

func (l *listener) hand(s network.Stream) {
	select {
	case l.streams <- s:
		return
	case <-l.ctx.Done():
	case <-time.After(openingTimeout):
	}
	_ = s.Reset()
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case s := <-l.streams:
		return p2p.StreamConn{MuxedStream: s, Local: l.self, Remote: s.Conn().RemotePeer()}, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error { l.cancel(); return nil }

func (l *listener) Addr() net.Addr { return p2p.Addr(l.self) }
