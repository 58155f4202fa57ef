package weave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/weave/bulk"
	"dshnode/weave/calls"
	"dshnode/weave/wire"
)

const (
	// maxFetches bounds the fetches from one peer. More wait for their turn.
	maxFetches = 8
	// maxServed bounds those by one peer. It is higher, since a fetch ends at the receiver first.
	maxServed = 2 * maxFetches
)

// HandleFetch sets the source of a method. Each fetch runs on a goroutine of its own.
func (w *Weave) HandleFetch(method string, s peercall.Source) {
	w.sources.mu.Lock()
	defer w.sources.mu.Unlock()
	w.sources.byMethod[method] = s
}

// Methods returns every call and fetch that this node answers, in no order.
func (w *Weave) Methods() []string {
	w.sources.mu.RLock()
	defer w.sources.mu.RUnlock()
	return slices.AppendSeq(w.server.Methods(), maps.Keys(w.sources.byMethod))
}

// Fetch writes all that a peer's source gives to into. Like Call, it waits for a peer that is connecting, and fails at
// once for one that is offline.
//
// Its bytes don't count in api.Peer.Moved, or a long transfer would hide a call that hangs.
func (w *Weave) Fetch(ctx context.Context, peerID, method string, req any, size int64, into io.Writer) error {
	body, err := wire.Marshal(req)
	p := w.peers.get(peerID)
	switch {
	case err != nil:
		return fmt.Errorf("encode the request: %w", err)
	case len(method) > math.MaxUint8 || len(body) > wire.MaxOpening:
		return api.Errorf(api.Invalid, "a fetch's method or request is too long")
	case p == nil:
		return w.peers.errNoPeer(peerID)
	}
	if err := p.fetches.Acquire(ctx, 1); err != nil {
		return p.calls.NotReached(err)
	}
	defer p.fetches.Release(1)
	st, err := w.peers.awaitStream(ctx, p)
	if err != nil {
		return err
	}
	ctx, cancel := st.during(ctx)
	defer cancel()
	request := &wire.Frame{Kind: wire.KindCall, Method: method, Body: body}
	s := w.fetchOverTCP(ctx, st, request, size)
	overTCP := s != nil
	if !overTCP {
		s, err = negotiate(ctx, st.Conn(), fetchProtocol, func(s network.Stream) error { return request.Write(unblocked{s, w.peers, p}) })
	}
	if err != nil {
		return p.calls.NotReached(cmp.Or(context.Cause(ctx), calls.Explain(err)))
	}
	err = bulk.Receive(ctx, unblocked{s, w.peers, p}, into)
	if errors.As(err, new(bulk.BrokenError)) {
		if overTCP && ctx.Err() == nil {
			st.tcpFailed.Store(true)
		}
		v, _ := w.peers.view(p)
		return fmt.Errorf("%w: %w", api.Errorf(api.Unanswered, "the transfer from %s broke off", v.Name), cmp.Or(context.Cause(ctx), calls.Explain(err)))
	}
	return err
}

// during returns a context that also ends with the stream or the pairing. A fetch runs beside a stream of calls, and
// relies on its hello and its heartbeats.
func (st *stream) during(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stopStream := context.AfterFunc(st.Context(), func() { cancel(context.Cause(st.Context())) })
	stopPeer := context.AfterFunc(st.peer.ctx, func() { cancel(calls.ErrLost) })
	return ctx, func() { stopStream(); stopPeer(); cancel(nil) }
}

// unblocked is a stream that can't be written while its peer is blocked. Both ends of a fetch write, so that ends it.
type unblocked struct {
	network.MuxedStream
	peers *roster
	p     *remote
}

func (s unblocked) Write(b []byte) (int, error) {
	if s.peers.blocked(s.p.key) {
		_ = s.Reset()
		return 0, calls.ErrBlocked
	}
	return s.MuxedStream.Write(b)
}

// sources answers peers' fetches.
type sources struct {
	name  string // of this node
	log   zerolog.Logger
	peers *roster

	mu       sync.RWMutex
	byMethod map[string]peercall.Source
}

// answer turns a fetch away by ending its stream, which the peer takes for a failure that may pass.
func (ss *sources) answer(s network.Stream) {
	p := ss.peers.get(s.Conn().RemotePeer().String())
	if p == nil || !p.served.TryAcquire(1) {
		return
	}
	defer p.served.Release(1)
	request, err := wire.Read(s, wire.MaxOpening)
	if err != nil || request.Kind != wire.KindCall || s.SetWriteDeadline(time.Time{}) != nil {
		return
	}
	st := ss.awaitHello(p, s.Conn())
	if st == nil {
		return
	}
	ctx, cancel := st.during(p.ctx)
	defer cancel()
	defer func() {
		if r := recover(); r != nil { // as with a call, it fails one request and not the node
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
		if code := api.CodeOf(err); code == api.Internal || code == api.Corrupt {
			ss.log.Error().Err(err).Str("peer", p.key).Str("method", request.Method).Msg("a peer's fetch failed")
		}
	}()
	err = bulk.Send(ctx, unblocked{s, ss.peers, p}, func(ctx context.Context) (io.ReadCloser, error) { return ss.open(ctx, p, request) })
}

// awaitHello returns the stream of calls for a fetch on conn, or nil. A peer that has answered this node's hello may fetch before
// that answer has been taken in.
func (ss *sources) awaitHello(p *remote, conn network.Conn) *stream {
	ctx, cancel := context.WithTimeout(p.ctx, helloTimeout)
	defer cancel()
	changes := ss.peers.store.Watch(api.Change{Topic: api.TopicPeer, ID: p.key})
	defer changes.Close()
	for {
		ss.peers.mu.RLock()
		streams := slices.Clone(p.streams)
		ss.peers.mu.RUnlock()
		for _, st := range slices.Backward(streams) {
			if st.carriesFetches(conn) {
				return st
			}
		}
		if changes.Wait(ctx) != nil {
			return nil
		}
	}
}

func (ss *sources) open(ctx context.Context, p *remote, request wire.Frame) (io.ReadCloser, error) {
	from, paired := ss.peers.view(p)
	ss.mu.RLock()
	source := ss.byMethod[request.Method]
	ss.mu.RUnlock()
	switch {
	case !paired:
		return nil, api.NotPaired(ss.peers.self, from.Ref())
	case source == nil:
		return nil, api.Errorf(api.Incompatible, "%s doesn't know the fetch %q; upgrade dshnode there", ss.name, request.Method)
	}
	return source(ctx, from, func(req any) error {
		if cbor.Unmarshal(request.Body, req) != nil {
			return api.Errorf(api.Invalid, "the request for %s is malformed, or holds text that is not UTF-8", request.Method)
		}
		return nil
	})
}
