package guest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"

	"dshnode/node/api"
	"dshnode/node/work"
	"dshnode/weave/address"
)

const (
	// headStart is what QUIC has over TCP, and the owner's own addresses over its relay's. It spares a nearby owner the other
	// handshakes, and is all that a dead address costs.
	headStart = 75 * time.Millisecond
	// dialTimeout is how long an absent owner takes to show. A route that has answered has routeTimeout in all.
	dialTimeout  = 4 * time.Second
	routeTimeout = 15 * time.Second
	// A node that hangs up may be stopping, or be a relay that is just being told of a new pass. So it is asked
	// again, at pauses that double up to maxDropPause.
	maxDropPause = 800 * time.Millisecond
)

// route is one way to the owner.
type route struct {
	addr    ma.Multiaddr
	relayed bool // addr is the relay's
	delay   time.Duration
}

func (p Pass) routes() (routes []route) {
	for i, addr := range slices.Concat(p.owner.Addrs, p.relay.Addrs) {
		r := route{addr: addr, relayed: i >= len(p.owner.Addrs)}
		if r.relayed {
			r.delay += headStart
		}
		if address.Via(addr) == address.TCP {
			r.delay += headStart
		}
		routes = append(routes, r)
	}
	return routes
}

// link is a connection on which the owner has accepted the pass.
type link struct {
	owner network.MuxedConn
	relay network.MuxedConn // that carries it, or nil
}

func (l *link) close() {
	if l == nil {
		return
	}
	for _, conn := range []network.MuxedConn{l.owner, l.relay} {
		if conn != nil {
			_ = conn.Close()
		}
	}
}

// outcome is where a route led: to a link, or to an error.
type outcome struct {
	route route
	link  *link
	err   error
}

// race tries all routes together. It returns the first link or decisive refusal, or else the failure that says most.
func (c *Conn) race(ctx context.Context, routes []route) outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome)
	for _, r := range routes {
		c.tries.Go(func() {
			l, err := c.insist(ctx, r)
			select {
			case outcomes <- outcome{r, l, err}:
			case <-ctx.Done():
				l.close()
			}
		})
	}
	best := outcome{err: errSilent}
	for range routes {
		select {
		case got := <-outcomes:
			if got.err == nil || decisive(got.err) {
				return got
			}
			if weight(got.err) >= weight(best.err) {
				best = got
			}
		case <-ctx.Done():
			return outcome{err: ctx.Err()}
		}
	}
	return best
}

// insist follows a route, and again if the other end hangs up with no reason.
func (c *Conn) insist(ctx context.Context, r route) (*link, error) {
	for wait, pause := r.delay, firstPause; work.Sleep(ctx, wait); wait, pause = work.Jitter(pause), 2*pause {
		l := &link{}
		err := c.follow(ctx, r, l)
		if err == nil {
			return l, nil
		}
		l.close()
		if hungUp := errors.Is(err, errDropped) || errors.Is(err, errRelayShut) || errors.Is(err, errShut); !hungUp || pause > maxDropPause {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// follow fills l with the connections of a route, as far as it gets.
func (c *Conn) follow(ctx context.Context, r route, l *link) (err error) {
	ctx, cancel := context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	dialing, stop := context.WithTimeout(ctx, dialTimeout)
	defer stop()
	if r.relayed {
		if l.relay, err = c.dialer.Dial(dialing, c.pass.relay.ID, r.addr); err != nil {
			return classifyDial(err)
		}
		if l.owner, err = c.cross(ctx, l.relay); err != nil {
			return err
		}
	} else if l.owner, err = c.dialer.Dial(dialing, c.pass.owner.ID, r.addr); err != nil {
		return classifyDial(err)
	}
	s, err := open(ctx, l.owner, Opening{To: c.pass.Owner, Check: true})
	if err != nil {
		return classify(err, errShut)
	}
	_ = s.Reset()
	return nil
}

// cross has the relay connect this guest to the owner.
func (c *Conn) cross(ctx context.Context, relay network.MuxedConn) (network.MuxedConn, error) {
	hop, err := open(ctx, relay, Opening{To: c.pass.Owner})
	if err != nil {
		// Of a relay's own words, only those that it has from the owner end the search.
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code != api.Revoked && refusal.Code != api.Busy {
			return nil, errRelayShut
		}
		return nil, classify(err, errRelayShut)
	}
	conn, err := c.dialer.Through(ctx, hop, c.pass.owner.ID)
	if err != nil && isFull(err) {
		return nil, errFull
	} else if err != nil {
		return nil, errRelayCut
	}
	return conn, nil
}
