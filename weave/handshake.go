package weave

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"dshnode/node/store"
	"dshnode/weave/address"
	"dshnode/weave/calls"
	"dshnode/weave/p2p"
	"dshnode/weave/wire"
)

// openStream greets p on conn. A connection alone proves nothing, because a dial succeeds even when
// the other side's gater is about to close it.
func (g *greeter) openStream(ctx context.Context, p *remote, conn network.Conn) error {
	var theirs hello
	ours := g.helloTo(p, rand.Text())
	s, err := exchange(ctx, conn, callsProtocol, ours, &theirs)
	if err != nil {
		return explainStream(err)
	}
	theirs.Stream = ours.Stream
	st, err := g.accept(p, s, theirs)
	if err != nil {
		_ = s.Reset()
		return err
	}
	g.tellIfStale(p, ours)
	g.life.tasks.Go(func() { g.run(st) })
	return nil
}

// answerStream goes online before it answers, so whoever hears the answer is online on both sides.
func (g *greeter) answerStream(s network.Stream) {
	p := g.peers.get(s.Conn().RemotePeer().String())
	var theirs hello
	if p == nil || wire.ReadOpening(s, &theirs) != nil {
		return
	}
	st, err := g.accept(p, s, theirs)
	ours := g.helloTo(p, theirs.Stream)
	if err != nil {
		g.peers.failed(p.ctx, p, err)
		ours.Copy = errors.Is(err, errSecondCopy)
		writeLast(s, ours)
		return
	}
	if err := wire.WriteOpening(s, ours); err != nil {
		st.End(explainStream(err))
	}
	g.run(st)
}

// accept takes a stream on which p has said hello, and puts p online. The caller runs it.
func (g *greeter) accept(p *remote, s network.Stream, h hello) (*stream, error) {
	if err := g.check(&h); err != nil {
		if v, _ := g.peers.view(p); errors.As(err, new(incompatibleError)) && v.Version != h.Version {
			g.peers.tryEdit(p, func(_ *store.Tx, r *record) { r.Version = h.Version })
		}
		return nil, err
	}
	if h.Pairing != g.peers.pairingWith(p) {
		return nil, errOtherPairing
	}
	if err := g.peers.refuseCopy(p, h); err != nil {
		return nil, err
	}
	if len(g.peers.list()) > 1 { // with one peer there is nobody to ask, or to ask about
		g.finder.StartDHT()
	}
	st := &stream{peer: p, boot: h.Boot, id: h.Stream, source: address.SourceFor(s.Conn().RemoteMultiaddr())}
	st.Stream = p.calls.NewStream(s, calls.Events{
		News:     func(body []byte) error { return g.takeNews(p, body) },
		Unpaired: func() { g.unpairedBy(p) },
		Ended:    func(why error) { g.peers.dropStream(st, why) },
	})
	g.peers.tryEdit(p, func(tx *store.Tx, r *record) {
		r.learn(tx, h)
		r.Granted = h.Grants
		if s.Conn().Stat().Direction == network.DirOutbound && st.Via() != address.Relay {
			r.Reached = s.Conn().RemoteMultiaddr().String()
		}
	})
	if err := g.peers.addStream(st, h); err != nil {
		return nil, err
	}
	return st, nil
}

// run runs a stream until it ends, and then clears up after it.
func (g *greeter) run(st *stream) {
	st.Run()
	// Spare connections have probably died with this one. A young one may be the peer's redial.
	for _, conn := range g.host.Swarm.ConnsToPeer(st.peer.id) {
		if conn == st.Conn() || time.Since(conn.Stat().Opened) > helloTimeout {
			closeUnused(g.life, conn)
		}
	}
	g.peers.saveLastSeen(st.peer)
}

// exchange opens a stream on conn, sends one frame and reads the one that answers it.
func exchange(ctx context.Context, conn network.Conn, id protocol.ID, ask, answer any) (network.Stream, error) {
	greeted := false
	s, err := negotiate(ctx, conn, id, func(s network.Stream) error {
		greeted = true
		if err := wire.WriteOpening(s, ask); err != nil {
			return err
		}
		return wire.ReadOpening(s, answer)
	})
	if err != nil && !greeted && ctx.Err() == nil {
		err = turnedAway(err)
	}
	return s, err
}

// negotiate opens a stream, agrees on a protocol and runs greet, if there is one, in the time of
// a handshake. The host's NewStream is of no use here: it waits for identify, and may choose a dead connection.
func negotiate(ctx context.Context, conn network.Conn, id protocol.ID, greet func(network.Stream) error) (network.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	s, err := conn.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	return s, p2p.Greet(ctx, s, func() error {
		if err := s.SetProtocol(id); err != nil {
			return err
		}
		if err := multistream.SelectProtoOrFail(id, s); err != nil || greet == nil {
			return err
		}
		return greet(s)
	})
}

// writeLast writes v and waits for the other side to hang up, since ending the stream first could lose it.
func writeLast(s network.Stream, v any) {
	if wire.WriteOpening(s, v) == nil {
		_, _ = io.CopyN(io.Discard, s, wire.MaxOpening)
	}
}
