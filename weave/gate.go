package weave

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multistream"
)

// These ids never change. The version is in the hello, where a mismatch can be explained.
const (
	pairProtocol protocol.ID = "/dshnode/pair"
	linkProtocol protocol.ID = "/dshnode/link"
)

// strangerStay is how long a node may stay connected without pairing.
const strangerStay = 15 * time.Second

// gater refuses strangers at the handshake, which is the first moment that their key is known.
type gater struct{ w *Weave }

func (g gater) InterceptSecured(dir network.Direction, id peer.ID, _ network.ConnMultiaddrs) bool {
	return !g.w.blocked(id.String()) && (dir == network.DirOutbound || g.w.paired(id) || g.w.ticketOpen())
}

func (g gater) InterceptPeerDial(id peer.ID) bool                             { return !g.w.blocked(id.String()) }
func (gater) InterceptAddrDial(peer.ID, ma.Multiaddr) bool                    { return true }
func (gater) InterceptAccept(network.ConnMultiaddrs) bool                     { return true }
func (gater) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }

func (w *Weave) blocked(id string) bool { return w.cfg.Blocked != nil && w.cfg.Blocked(id) }

func (w *Weave) paired(id peer.ID) bool {
	_, ok := w.Peer(id.String())
	return ok
}

// guardStreams stands in front of the host's own table of protocols, so that a stranger reaches
// pairing and nothing else, whatever libp2p or a later feature registers there.
func (w *Weave) guardStreams() {
	w.host.SetStreamHandler(pairProtocol, w.tracked(w.answerPairing))
	w.host.SetStreamHandler(linkProtocol, w.tracked(w.answerLink))
	forPeers, forStrangers := w.swarm().StreamHandler(), w.tracked(w.answerStranger)
	w.swarm().SetStreamHandler(func(s network.Stream) {
		if w.paired(s.Conn().RemotePeer()) {
			forPeers(s)
		} else {
			forStrangers(s)
		}
	})
	w.swarm().Notify(&network.NotifyBundle{ConnectedF: func(_ network.Network, conn network.Conn) {
		if w.paired(conn.RemotePeer()) {
			return
		}
		time.AfterFunc(strangerStay, func() {
			if !w.paired(conn.RemotePeer()) {
				_ = conn.CloseWithError(network.ConnGated)
			}
		})
	}})
}

func (w *Weave) answerStranger(s network.Stream) {
	only := multistream.NewMultistreamMuxer[protocol.ID]()
	only.AddHandler(pairProtocol, nil)
	if _, _, err := only.Negotiate(s); err == nil && s.SetProtocol(pairProtocol) == nil {
		w.answerPairing(s)
	}
}

// tracked holds a stream until Run, gives it the time of a handshake, and makes Close wait for its
// handler. The stream ends when the handler returns.
func (w *Weave) tracked(handle network.StreamHandler) network.StreamHandler {
	return func(s network.Stream) {
		defer func() { _ = s.Reset() }()
		select {
		case <-w.started:
		case <-w.ctx.Done():
		}
		w.mu.RLock()
		stopping := w.stopping
		if !stopping {
			w.tasks.Add(1)
			defer w.tasks.Done()
		}
		w.mu.RUnlock()
		if !stopping && !w.blocked(s.Conn().RemotePeer().String()) && s.SetDeadline(time.Now().Add(helloTimeout)) == nil {
			handle(s)
		}
	}
}

// exchange opens a stream on conn, sends one frame and reads the one that answers it. The host's
// NewStream is of no use here: it waits for identify, and may choose a dead connection.
func exchange(ctx context.Context, conn network.Conn, id protocol.ID, ask, answer any) (_ network.Stream, err error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	s, err := conn.NewStream(ctx)
	if err != nil {
		return nil, turnedAway(err)
	}
	stop := context.AfterFunc(ctx, func() { _ = s.Reset() })
	defer func() {
		if !stop() {
			err = ctx.Err()
		}
		if err != nil {
			_ = s.Reset()
		}
	}()
	if err := s.SetProtocol(id); err != nil {
		return nil, err
	}
	if err := multistream.SelectProtoOrFail(id, s); err != nil {
		return nil, turnedAway(err)
	}
	if err := writeOpening(s, ask); err != nil {
		return nil, err
	}
	return s, readOpening(s, answer)
}
