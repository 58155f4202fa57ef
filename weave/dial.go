package weave

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/rs/zerolog"

	"dshnode/node/work"
	"dshnode/weave/address"
	"dshnode/weave/calls"
	"dshnode/weave/p2p"
)

const (
	dialTimeout = 4 * time.Second
	firstPause  = 200 * time.Millisecond
	maxPause    = 5 * time.Second
	// A peer that restarts may be unable to dial this node, and must wait to be dialled. So a dial that
	// went unanswered is soon repeated, for as long after the peer was heard as a restart is likely.
	eagerPause   = time.Second
	eagerFor     = 10 * time.Minute
	minDialGap   = 100 * time.Millisecond
	maxTries     = 10 // connections in one attempt, with the dead ones that the swarm still holds
	maxRefusals  = 4
	refusalPause = 200 * time.Millisecond
	// saveSeenEvery bounds how stale a peer's lastSeen is after a crash.
	saveSeenEvery = 10 * time.Minute
)

// dialer makes the connections to peers, and to the issuers of tickets.
type dialer struct {
	log     zerolog.Logger
	life    *lifetime
	peers   *roster
	host    *p2p.Host
	greeter *greeter
	// whileRelayed works towards a direct stream with a peer, until its context ends.
	whileRelayed func(context.Context, *remote)
}

// keepConnected dials p whenever it has no stream. Both sides do so, since either may be the only one that
// can. Whatever changes p's streams interrupts the round, and the next one starts from the new facts.
func (d *dialer) keepConnected(p *remote) {
	var (
		pause    time.Duration
		lastDial time.Time
	)
	for p.ctx.Err() == nil {
		// Without a floor, a peer that accepts streams and drops them would make both nodes spin.
		work.Sleep(p.ctx, minDialGap-time.Since(lastDial))
		round, cancel := context.WithCancel(p.ctx)
		d.peers.mu.Lock()
		p.interrupt = cancel
		best := p.best()
		if best != nil || p.redialNow {
			pause, p.redialNow = 0, false
		}
		d.peers.mu.Unlock()

		if best != nil {
			if best.Via() == address.Relay {
				d.whileRelayed(round, p)
			}
			for work.Sleep(round, saveSeenEvery) {
				d.peers.saveLastSeen(p)
			}
		} else {
			lastDial = time.Now()
			if err := d.attempt(round, p); err != nil {
				d.peers.failed(round, p, err)
				pause = min(max(2*pause, firstPause), maxPause)
				if time.Since(lastDial) >= dialTimeout && time.Since(p.calls.Heard()) < eagerFor {
					pause = min(pause, eagerPause)
				}
				work.Sleep(round, work.Jitter(pause))
			}
		}
		cancel()
	}
}

// attempt dials p and says hello.
//
// It tries again at once if the connection closed under its hello, as one does that the peer
// was already dropping: that says nothing about whether the peer is there. A peer has turned this
// node away only if new connections keep ending so. One from before may have died with an earlier run,
// and a peer that is clearing away that run's connections may close a few new ones too.
func (d *dialer) attempt(round context.Context, p *remote) (err error) {
	d.peers.mu.RLock()
	addrs := p.addrs()
	d.peers.mu.RUnlock()
	// The swarm renews each address that it tries, and so would never forget an outdated one.
	book := d.host.Peerstore()
	book.SetAddrs(p.id, address.Without(book.Addrs(p.id), addrs), 0)
	for tries, refusals := 0, 0; tries < maxTries && refusals < maxRefusals; tries++ {
		if refusals > 1 && !work.Sleep(round, refusalPause) {
			return calls.ErrLost
		}
		var conn network.Conn
		began := time.Now()
		if conn, err = d.dial(round, p.id, addrs); err != nil || round.Err() != nil {
			return err
		}
		// The hello outlives the round. Were it dropped for the peer's own stream, two nodes that
		// dial at once could each drop the stream that the other had kept.
		if err = d.greeter.openStream(p.ctx, p, conn); err != nil {
			closeUnused(d.life, conn)
		}
		if !errors.Is(err, calls.ErrLost) && !errors.Is(err, errRefused) {
			break
		}
		if conn.Stat().Opened.Before(began) {
			err = calls.ErrLost
		} else {
			refusals++
		}
	}
	return err
}

// dial returns a connection, which may be one that is already there, or an error in plain words.
func (d *dialer) dial(ctx context.Context, id peer.ID, addrs []ma.Multiaddr) (network.Conn, error) {
	if err := d.peers.whyCutOff(id.String()); err != nil {
		return nil, err
	}
	if d.peers.blocked(id.String()) {
		return nil, calls.ErrBlocked
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	d.host.Peerstore().AddAddrs(id, addrs, peerstore.TempAddrTTL)
	// The swarm's backoff grows to minutes, and would outlive the outage.
	d.host.Swarm.Backoff().Clear(id)
	conn, err := d.host.Swarm.DialPeer(ctx, id)
	if err != nil {
		d.log.Debug().Err(err).Stringer("peer", id).Msg("dial failed")
		return nil, d.peers.explainDial(err, addrs)
	}
	return conn, nil
}

// closeUnused closes conn unless it carries calls or a pairing. The swarm hands out any connection
// that it has, dead or alive, rather than dial a new one.
func closeUnused(life *lifetime, conn network.Conn) {
	stopping := life.isStopping() // then Close ends it, with a goodbye
	if !stopping && !slices.ContainsFunc(conn.GetStreams(), func(s network.Stream) bool {
		return s.Protocol() == callsProtocol || s.Protocol() == pairProtocol
	}) {
		_ = conn.Close()
	}
}

// Reconnect drops any connection with a peer and dials it now.
func (w *Weave) Reconnect(peerID string) {
	p := w.peers.get(peerID)
	if p == nil {
		return
	}
	w.peers.mu.RLock()
	streams := slices.Clone(p.streams)
	w.peers.mu.RUnlock()
	conns := w.host.Swarm.ConnsToPeer(p.id)
	for _, st := range streams {
		st.End(calls.ErrLost)
	}
	for _, conn := range conns {
		_ = conn.Close()
	}
	w.peers.dialNow(p)
}
