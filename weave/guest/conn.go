package guest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"dshnode/node/api"
	"dshnode/node/work"
	"dshnode/weave/p2p"
)

const (
	// A job that finds every place taken waits for one, so that any number of them can start at once.
	placeTimeout  = 5 * time.Minute
	firstPause    = 100 * time.Millisecond
	maxPlacePause = 10 * time.Second
	// streamTimeout is long because an opening may queue behind an upload on a slow line.
	streamTimeout = 30 * time.Second
)

// Conn is one job's connection to the owner of its pass's room.
type Conn struct {
	pass   Pass
	self   peer.ID
	dialer *p2p.Dialer
	ctx    context.Context // ends on Close
	cancel context.CancelFunc
	close  func() error

	turn  *semaphore.Weighted // guards link, and is held while a new one is made
	link  *link               // nil if there is none
	tries sync.WaitGroup      // added to only with the turn
}

// Connect returns once the owner has accepted the pass. It fails with api.Revoked for a pass that has ended, with
// api.Unreachable if the owner is away, and with api.Busy if it has waited five minutes for a place. ctx bounds only this call.
func Connect(ctx context.Context, p Pass) (*Conn, error) {
	if p.key == nil {
		return nil, api.Errorf(api.Invalid, "there is no pass to connect with")
	}
	self, err := peer.IDFromPrivateKey(p.key)
	if err != nil {
		return nil, err
	}
	p2p.HushQUIC()
	dialer, err := p2p.NewDialer(p.key)
	if err != nil {
		return nil, fmt.Errorf("start the network: %w", err)
	}
	c := &Conn{pass: p, self: self, dialer: dialer, turn: semaphore.NewWeighted(1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.close = sync.OnceValue(c.shutDown)
	if _, err := c.current(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// Dial opens one HTTP connection to the owner's API. If the owner has hung up since, it connects again first, and fails as
// Connect does. After an error nothing has been sent.
func (c *Conn) Dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	for pause, began := firstPause, time.Now(); ; pause = min(2*pause, maxPlacePause) {
		l, err := c.current(ctx)
		if err != nil {
			return nil, err
		}
		opening, stop := context.WithTimeout(ctx, streamTimeout)
		s, err := open(opening, l.owner, Opening{To: c.pass.Owner})
		stop()
		if err == nil {
			return p2p.StreamConn{MuxedStream: s, Local: c.self, Remote: c.pass.owner.ID}, nil
		}
		why := classify(err, errLost)
		again := errors.Is(why, errFull) && time.Since(began) < placeTimeout || errors.Is(why, errLost) && pause <= maxDropPause
		if !again {
			return nil, c.explain(ctx, why)
		}
		work.Sleep(ctx, work.Jitter(pause))
	}
}

// current returns the link, and makes a new one if it has closed.
func (c *Conn) current(ctx context.Context) (_ *link, err error) {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.turn.Release(1)
	if c.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	if c.link == nil || c.link.owner.IsClosed() {
		c.link.close()
		if c.link, err = c.awaitPlace(ctx); err != nil {
			return nil, c.explain(ctx, err)
		}
	}
	return c.link, nil
}

// awaitPlace connects. While the owner is full it asks by one route only, since each handshake counts against the
// limits for this address, which peers may share.
func (c *Conn) awaitPlace(ctx context.Context) (*link, error) {
	got := c.race(ctx, c.pass.routes())
	for pause, began := firstPause, time.Now(); errors.Is(got.err, errFull) && time.Since(began) < placeTimeout; pause = min(2*pause, maxPlacePause) {
		work.Sleep(ctx, work.Jitter(pause))
		switch got = c.race(ctx, []route{got.route}); {
		case errors.Is(got.err, errDropped): // over TCP, that is how the limits for an address refuse
			got.err = errFull
		case got.err != nil && !decisive(got.err):
			got = c.race(ctx, c.pass.routes())
		}
	}
	return got.link, got.err
}

// Close ends every connection that Dial has returned, and frees the job's place. It may be called more than once.
func (c *Conn) Close() error { return c.close() }

func (c *Conn) shutDown() error {
	c.cancel()
	_ = c.turn.Acquire(context.Background(), 1) // can't fail
	defer c.turn.Release(1)
	c.tries.Wait()
	c.link.close()
	return c.dialer.Close()
}
