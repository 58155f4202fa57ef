package weave

import (
	"context"
	"slices"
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

const (
	// strangerStay is how long a node may stay connected without pairing.
	strangerStay = 15 * time.Second
	// Together these leave half of the resource manager's room for new streams to peers.
	maxStrangers       = 64 // connections
	maxStrangersPerIP  = 16
	maxStrangerStreams = 8 // on one connection
)

// gater refuses strangers at the handshake, which is the first moment that their key is known.
type gater struct{ w *Weave }

func (g gater) InterceptSecured(dir network.Direction, id peer.ID, _ network.ConnMultiaddrs) bool {
	return g.InterceptPeerDial(id) && (dir == network.DirOutbound || g.w.paired(id) || g.w.ticketOpen())
}

// InterceptAddrDial goes through no relay but a peer, and only over a direct link to it.
func (g gater) InterceptAddrDial(_ peer.ID, addr ma.Multiaddr) bool {
	if relay := relayOf(addr); relay != "" {
		l := g.w.linkTo(relay)
		return dialable(addr) && l != nil && l.via != viaRelay
	}
	return dialable(addr)
}

// InterceptAccept takes circuits only from the relay in use. A reservation can't be withdrawn.
func (g gater) InterceptAccept(conn network.ConnMultiaddrs) bool {
	relay := relayOf(conn.RemoteMultiaddr())
	return relay == "" || g.w.usesRelay(relay)
}

func (g gater) InterceptPeerDial(id peer.ID) bool {
	return !g.w.blocked(id.String()) && !g.w.unconfirmed(id.String())
}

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
		switch {
		case w.paired(s.Conn().RemotePeer()):
			forPeers(s)
		case len(s.Conn().GetStreams()) > maxStrangerStreams:
			_ = s.ResetWithError(network.StreamRateLimited)
		default:
			forStrangers(s)
		}
	})
	w.swarm().Notify(&network.NotifyBundle{ConnectedF: func(_ network.Network, conn network.Conn) {
		if w.paired(conn.RemotePeer()) {
			w.noticeDirect(conn)
			return
		}
		w.thinStrangers(conn)
		time.AfterFunc(strangerStay, func() {
			if !w.paired(conn.RemotePeer()) {
				_ = conn.CloseWithError(network.ConnGated)
			}
		})
	}})
}

// thinStrangers makes room for a newcomer by closing the oldest strangers. Pairing takes a moment,
// so refusing the newest instead would let idle strangers keep out the holder of a ticket.
func (w *Weave) thinStrangers(newcomer network.Conn) {
	strangers := slices.DeleteFunc(w.swarm().Conns(), func(conn network.Conn) bool {
		return conn.Stat().Direction == network.DirOutbound || w.paired(conn.RemotePeer())
	})
	slices.SortFunc(strangers, func(a, b network.Conn) int { return b.Stat().Opened.Compare(a.Stat().Opened) })
	from, kept, neighbours := ipOf(newcomer.RemoteMultiaddr()), 0, 0
	for _, conn := range strangers {
		neighbour := ipOf(conn.RemoteMultiaddr()) == from
		if neighbour {
			neighbours++
		}
		if kept == maxStrangers || neighbour && neighbours > maxStrangersPerIP {
			// Closing waits for notifications such as the one that this runs in.
			go func() { _ = conn.CloseWithError(network.ConnRateLimited) }()
		} else {
			kept++
		}
	}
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

// exchange opens a stream on conn, sends one frame and reads the one that answers it.
func exchange(ctx context.Context, conn network.Conn, id protocol.ID, ask, answer any) (network.Stream, error) {
	greeted := false
	s, err := openStream(ctx, conn, id, func(s network.Stream) error {
		greeted = true
		if err := writeOpening(s, ask); err != nil {
			return err
		}
		return readOpening(s, answer)
	})
	if err != nil && !greeted && ctx.Err() == nil {
		err = turnedAway(err)
	}
	return s, err
}

// openStream agrees on a protocol and runs greet, if there is one, in the time of a handshake. The
// host's NewStream is of no use here: it waits for identify, and may choose a dead connection.
func openStream(ctx context.Context, conn network.Conn, id protocol.ID, greet func(network.Stream) error) (_ network.Stream, err error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	s, err := conn.NewStream(ctx)
	if err != nil {
		return nil, err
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
	if err := multistream.SelectProtoOrFail(id, s); err != nil || greet == nil {
		return s, err
	}
	return s, greet(s)
}
