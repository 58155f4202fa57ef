package weave

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multistream"

	"dshnode/weave/address"
	"dshnode/weave/lobby"
	"dshnode/weave/p2p"
)

// These ids never change. The version is in the hello, where a mismatch can be explained.
const (
	pairProtocol  protocol.ID = "/dshnode/pair"
	callsProtocol protocol.ID = "/dshnode/link" // a hello each way, and then calls
	fetchProtocol protocol.ID = "/dshnode/fetch"
)

const (
	// strangerStay is how long a node may stay connected without pairing.
	strangerStay = 15 * time.Second
	// Together these leave half of the resource manager's room for new streams, for peers to use.
	maxStrangers       = 64 // connections
	maxStrangersPerIP  = 16
	maxStrangerStreams = 8 // on one connection
)

// gate keeps strangers out. It refuses them at the handshake, which is the first moment that their key
// is known. While a ticket is open it lets a few connect, and reach pairing alone. A guest's key is known,
// and reaches the lobby alone.
type gate struct {
	life    *lifetime
	peers   *roster
	tickets *ticketBook
	lobby   *lobby.Lobby
}

// isGuest is never true of a peer, so that nobody can demote one by listing its id as a guest's.
func (g *gate) isGuest(id peer.ID) bool { return g.lobby.Knows(id) && !g.peers.paired(id) }

func (g *gate) InterceptSecured(dir network.Direction, id peer.ID, _ network.ConnMultiaddrs) bool {
	return g.InterceptPeerDial(id) && (dir == network.DirOutbound || g.peers.paired(id) || g.lobby.Knows(id) || g.tickets.openTo(id.String()))
}

// InterceptAddrDial goes through no relay but a peer, and only over a direct stream to it.
func (g *gate) InterceptAddrDial(_ peer.ID, addr ma.Multiaddr) bool {
	if relay := address.RelayOf(addr); relay != "" {
		st := g.peers.streamTo(relay)
		return address.Dialable(addr) && st != nil && st.Via() != address.Relay
	}
	return address.Dialable(addr)
}

// InterceptAccept takes circuits only from the relay in use. A reservation can't be withdrawn.
func (g *gate) InterceptAccept(conn network.ConnMultiaddrs) bool {
	relay := address.RelayOf(conn.RemoteMultiaddr())
	return relay == "" || g.peers.usesRelay(relay)
}

func (g *gate) InterceptPeerDial(id peer.ID) bool {
	return !g.peers.blocked(id.String()) && !g.peers.unconfirmed(id.String())
}

func (*gate) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }

// guard stands in front of the host's own table of protocols, so that a stranger reaches
// pairing and nothing else, whatever libp2p or a later feature registers there.
func (g *gate) guard(h *p2p.Host, answerPairing, answerCalls, answerFetch network.StreamHandler) {
	h.SetStreamHandler(pairProtocol, g.admit(answerPairing))
	h.SetStreamHandler(callsProtocol, g.admit(answerCalls))
	h.SetStreamHandler(fetchProtocol, g.admit(answerFetch))
	forPeers, forStrangers := h.Swarm.StreamHandler(), g.admit(onlyPairing(answerPairing))
	h.Swarm.SetStreamHandler(func(s network.Stream) {
		switch {
		case g.peers.paired(s.Conn().RemotePeer()):
			forPeers(s)
		case g.lobby.Knows(s.Conn().RemotePeer()):
			if !g.run(s, g.lobby.Answer) {
				_ = s.Reset()
			}
		case len(s.Conn().GetStreams()) > maxStrangerStreams:
			_ = s.ResetWithError(network.StreamRateLimited)
		default:
			forStrangers(s)
		}
	})
	h.Swarm.Notify(&network.NotifyBundle{ConnectedF: func(_ network.Network, conn network.Conn) {
		if g.peers.paired(conn.RemotePeer()) {
			g.peers.noticeDirect(conn)
			return
		}
		if conn.Stat().Direction == network.DirInbound && g.lobby.Seat(conn) {
			return
		}
		g.evictStrangers(conn, h.Swarm.Conns())
		time.AfterFunc(strangerStay, func() {
			if !g.peers.paired(conn.RemotePeer()) {
				_ = conn.CloseWithError(network.ConnGated)
			}
		})
	}, DisconnectedF: func(_ network.Network, conn network.Conn) { g.lobby.Leave(conn) }})
}

// evictStrangers makes room for a newcomer by closing the oldest strangers. Pairing takes a moment,
// so refusing the newest instead would let idle strangers keep out the holder of a ticket.
func (g *gate) evictStrangers(newcomer network.Conn, all []network.Conn) {
	strangers := slices.DeleteFunc(all, func(conn network.Conn) bool {
		return conn.Stat().Direction == network.DirOutbound || g.peers.paired(conn.RemotePeer()) || g.lobby.Seated(conn)
	})
	slices.SortFunc(strangers, func(a, b network.Conn) int { return b.Stat().Opened.Compare(a.Stat().Opened) })
	from, kept, neighbours := address.IP(newcomer.RemoteMultiaddr()), 0, 0
	for _, conn := range strangers {
		neighbour := address.IP(conn.RemoteMultiaddr()) == from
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

// onlyPairing offers a stream no protocol but pairing.
func onlyPairing(answer network.StreamHandler) network.StreamHandler {
	return func(s network.Stream) {
		only := multistream.NewMultistreamMuxer[protocol.ID]()
		only.AddHandler(pairProtocol, nil)
		if _, _, err := only.Negotiate(s); err == nil && s.SetProtocol(pairProtocol) == nil {
			answer(s)
		}
	}
}

// admit runs a handler with the time of a handshake. The stream ends when it returns.
func (g *gate) admit(handle network.StreamHandler) network.StreamHandler {
	return func(s network.Stream) {
		defer func() { _ = s.Reset() }()
		g.run(s, func(s network.Stream) {
			if s.SetDeadline(time.Now().Add(helloTimeout)) == nil {
				handle(s)
			}
		})
	}
}

// run makes a stream wait until Run, and makes Close wait for its handler. It reports whether that ran.
func (g *gate) run(s network.Stream, handle network.StreamHandler) bool {
	select {
	case <-g.life.started:
	case <-g.life.ctx.Done():
	}
	if g.peers.blocked(s.Conn().RemotePeer().String()) || !g.life.enter() {
		return false
	}
	defer g.life.tasks.Done()
	handle(s)
	return true
}
