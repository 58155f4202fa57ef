package calls

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/weave/wire"
)

// Server has a node's handlers, and runs them for all of its peers.
type Server struct {
	name    string
	log     zerolog.Logger
	running sync.WaitGroup

	mu       sync.RWMutex
	handlers map[string]peercall.Handler
}

// NewServer returns a server with no handlers. Its refusals call the node by name.
func NewServer(name string, log zerolog.Logger) *Server {
	return &Server{name: name, log: log, handlers: map[string]peercall.Handler{}}
}

// Handle sets the handler of a method. Each call runs on a goroutine of its own.
func (srv *Server) Handle(method string, h peercall.Handler) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.handlers[method] = h
}

// Methods returns the methods that have a handler, in no order.
func (srv *Server) Methods() []string {
	srv.mu.RLock()
	defer srv.mu.RUnlock()
	return slices.Collect(maps.Keys(srv.handlers))
}

// Wait returns once every handler has. Call it after every stream's Run has returned.
func (srv *Server) Wait() { srv.running.Wait() }

// handle runs a call. As in net/http, a handler's panic fails one request and not the node.
func (srv *Server) handle(ctx context.Context, trust Trust, call wire.Frame) (body []byte, err error) {
	from, paired := trust.View()
	srv.mu.RLock()
	handler := srv.handlers[call.Method]
	srv.mu.RUnlock()
	switch {
	case !paired:
		return nil, api.NotPaired(api.NodeRef{Name: srv.name}, from.Ref())
	case handler == nil:
		return nil, api.Errorf(api.Incompatible, "%s doesn't know the call %q; upgrade dshnode there", srv.name, call.Method)
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
		if code := api.CodeOf(err); code == api.Internal || code == api.Corrupt {
			srv.log.Error().Err(err).Str("peer", from.ID).Str("method", call.Method).Msg("a peer's call failed")
		}
	}()
	resp, err := handler(ctx, from, func(req any) error {
		if cbor.Unmarshal(call.Body, req) != nil {
			return api.Errorf(api.Invalid, "the request for %s is malformed, or holds text that is not UTF-8", call.Method)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return encodeBody("answer", resp)
}

// serve starts a peer's call, or refuses it at once. An error ends the stream.
func (s *Stream) serve(call wire.Frame) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	release, ok := s.peer.admit(call)
	if !ok {
		s.refuse(call.ID, errBusy())
		return nil
	}
	ctx, cancel := context.WithCancel(s.peer.ctx)
	s.mu.Lock()
	_, repeated := s.serving[call.ID]
	if !repeated {
		s.serving[call.ID] = cancel
	}
	s.mu.Unlock()
	if repeated {
		cancel()
		release()
		return fmt.Errorf("%w: two calls with one id", wire.ErrGarbled)
	}

	s.peer.server.running.Go(func() {
		body, err := s.peer.server.handle(ctx, s.peer.trust, call)
		s.mu.Lock()
		delete(s.serving, call.ID)
		s.mu.Unlock()
		cancel()
		// The slot is free before the answer leaves, or the caller's next call could find it taken.
		release()
		if err == nil && !s.tryPush(&wire.Frame{Kind: wire.KindAnswer, ID: call.ID, Body: body}) {
			err = api.Errorf(api.Unanswered, "the answer was dropped, because %d MiB were already waiting to be sent; ask again", MaxBacklog>>20)
		}
		if err != nil {
			s.refuse(call.ID, err)
		}
	})
	return nil
}

// admit charges a call to the peer's limits, which all of its streams share.
func (p *Peer) admit(call wire.Frame) (release func(), ok bool) {
	size := call.Weight()
	if !p.callsIn.TryAcquire(1) {
		return nil, false
	}
	if !p.bytesIn.TryAcquire(size) {
		p.callsIn.Release(1)
		return nil, false
	}
	return func() { p.bytesIn.Release(size); p.callsIn.Release(1) }, true
}

func (s *Stream) refuse(id uint64, why error) {
	body, _ := wire.Marshal(wire.ErrorFor(why)) // two strings always encode
	s.push(&wire.Frame{Kind: wire.KindError, ID: id, Body: body})
}

func (s *Stream) cancelServing(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel, ok := s.serving[id]; ok {
		cancel()
	}
}
