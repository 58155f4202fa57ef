// Package lobby is a node's end of passes. It knows the keys of this node's guests, and of those for whom a peer has
// listed to it as a relay, and it takes their streams.
//
// It promises that a guest's stream reaches the listener only while its pass is open, and a relay's service only on its way
// to the owner that has listed it; that its connections end with its pass; and that guests leave room for peers.
// docs/protocol.md describes the wire.
package lobby

import (
	"context"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/work"
)

// recheckEvery bounds how late a pass's connections end after the clock has jumped.
const recheckEvery = time.Minute

// Config is what a Lobby is made from.
type Config struct {
	Self    peer.ID
	Changed func()                // this node's own passes have changed
	Carry   network.StreamHandler // gives a stream to this node's relay service
}

// Lobby is one node's guests.
type Lobby struct {
	cfg      Config
	listener *listener
	recheck  work.Signal // a pass may have ended

	mu     sync.Mutex                     // no other lock is taken under it
	passes map[peer.ID]map[peer.ID]record // by owner, which may be this node, and then by guest
	seats  map[network.Conn]*seat
}

// New returns a lobby that knows no key until Load.
func New(cfg Config) *Lobby {
	return &Lobby{
		cfg: cfg, listener: newListener(cfg.Self), recheck: work.NewSignal(),
		passes: map[peer.ID]map[peer.ID]record{cfg.Self: {}}, seats: map[network.Conn]*seat{},
	}
}

// Knows reports whether a key is a guest's. That includes one whose pass has ended, so that it can be told.
func (l *Lobby) Knows(id peer.ID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, guests := range l.passes {
		if _, ok := guests[id]; ok {
			return true
		}
	}
	return false
}

// Run closes the connections that have no further right to a seat, until ctx ends.
func (l *Lobby) Run(ctx context.Context) {
	var closing sync.WaitGroup // one whose other end doesn't read takes seconds
	defer closing.Wait()
	for ctx.Err() == nil {
		ended, pause := l.unseatEnded()
		for _, conn := range ended {
			closing.Go(func() { _ = conn.CloseWithError(network.ConnGated) })
		}
		l.recheck.WaitFor(ctx, pause)
	}
}
