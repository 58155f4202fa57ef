// Package server is a node's HTTP API. Each operation is declared once, with its route, its rights and its
// types, in the file of its subject. The OpenAPI file and the API's reference are generated from those
// declarations by package openapi.
//
// The server finds the operation and the caller, checks the one against the other, and only then lets the
// operation see the request. An operation is closed to agents, to confined agents, to peers and to guests
// until its declaration opens it.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/attention"
	"dshnode/node/client"
	"dshnode/node/doctor"
	"dshnode/node/files"
	"dshnode/node/guard"
	"dshnode/node/home"
	"dshnode/node/introduce"
	"dshnode/node/lost"
	"dshnode/node/metrics"
	"dshnode/node/overview"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/node/web/door"
	"dshnode/node/workers"
	"dshnode/room"
	"dshnode/weave"
)

// lastAnswers is how long a stopped node waits for callers to read what it has written.
const lastAnswers = time.Second

// Parts are what the operations act on.
type Parts struct {
	Home      *home.Home
	Store     *store.Store
	Files     *files.Store
	Weave     *weave.Weave
	Rooms     *room.Rooms
	Bridge    *bridge.Bridge
	Engines   *engine.Switch
	Approvals *approval.Book
	Desk      *approval.Desk
	Inbox     *attention.Inbox
	Guard     *guard.Guard
	Workers   *workers.Workers
	Losses    *lost.Book
	Doctor    doctor.Doctor
	Metrics   *metrics.Counters
	Door      *door.Door // nil if the page is off
	Status    func(api.Caller) api.Status
	// Down stops the node, and returns once its home is free.
	Down func() error
	// Drain has the node stop by itself once its running turns have ended.
	Drain func() (api.Drain, error)
	Log   zerolog.Logger
}

// Server serves one node's API to its socket, to callers inside the process, to the peers that manage it, and to guests.
type Server struct {
	parts      Parts
	life       context.Context // ends when the node begins to stop
	mux        *http.ServeMux
	http       *http.Server
	guests     *http.Server
	allowances allowances
	pipes      *pipes
	reads      recentReads
	remainders remainders
	board      *overview.Board
	introducer *introduce.Introducer
	serving    sync.WaitGroup
	// working is held for reading by each operation, but never while a request is read or an answer
	// written: a stalled caller can't hold up the node's stop. Drain takes it for good.
	working sync.RWMutex
}

// New returns the server of a node that runs until life ends. It answers peers once the weave runs.
func New(life context.Context, parts Parts) *Server {
	s := &Server{parts: parts, life: life, mux: http.NewServeMux(), pipes: newPipes(life)}
	s.board = overview.New(life, overview.Config{Store: parts.Store, Sessions: parts.Bridge, Rooms: parts.Rooms, Peers: parts.Weave, Ask: s.askOverview})
	s.introducer = introduce.New(introduce.Config{Store: parts.Store, Weave: parts.Weave, MayManage: s.mayManage})
	// It has no timeouts: only the user can connect, and may keep a connection idle in any case.
	s.http = &http.Server{
		Handler:     s,
		BaseContext: func(net.Listener) context.Context { return life },
		ErrorLog:    slog.NewLogLogger(zerolog.NewSlogHandler(parts.Log), slog.LevelError),
	}
	s.guests, s.allowances.byGuest = s.newGuestServer(), map[string]*allowance{}
	methods := map[string][]string{}
	for _, op := range Operations() {
		s.mux.HandleFunc(op.Route, func(w http.ResponseWriter, r *http.Request) {
			if err := s.serve(op, w, r); err != nil {
				s.logFailure(op, err)
				respondError(w, err)
			}
		})
		method, pattern, _ := strings.Cut(op.Route, " ")
		methods[pattern] = append(methods[pattern], method)
	}
	for pattern, allowed := range methods {
		s.mux.Handle(pattern, wrongMethod(strings.Join(allowed, ", ")))
	}
	s.mux.HandleFunc("/", unknownRoute)
	parts.Weave.Handle(methodManage, peercall.Serve(s.serveForwarded))
	parts.Weave.Handle(attention.MethodWatch, peercall.Serve(parts.Inbox.Share))
	parts.Weave.Handle(attention.MethodClear, peercall.Serve(parts.Inbox.Clear))
	parts.Weave.Handle(methodRest, peercall.Serve(s.serveRest))
	return s
}

// Start takes connections on the socket, from Client and from guests. If either of the first two fails while the node runs, it calls stop.
func (s *Server) Start(socket net.Listener, stop func()) {
	s.serving.Go(func() { _ = s.guests.Serve(s.parts.Weave.Guests()) }) // that listener fails only by closing with the network
	for _, l := range []net.Listener{socket, s.pipes} {
		s.serving.Go(func() {
			if err := s.http.Serve(l); s.life.Err() == nil {
				s.parts.Log.Error().Err(err).Msg("the API no longer takes connections, so the node stops")
				stop()
			}
		})
	}
}

// Client returns a client inside this process, which meets the same rules as one on the socket.
func (s *Server) Client(token string) *client.Client { return client.Over(s.pipes.dial, token) }

// Drain waits for the operations in hand, whose contexts have ended, and refuses all later ones.
func (s *Server) Drain() { s.working.Lock() }

// Close ends the connections. The listeners have been closed by then.
func (s *Server) Close() {
	_ = s.guests.Close() // their connections have gone with the network
	s.serving.Wait()
	s.board.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), lastAnswers)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // its error would be a listener's, and there is none
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { dispatch(s.mux, w, r) }

func dispatch(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	escaped := r.URL.EscapedPath()
	if path.Clean(escaped) != escaped || !strings.HasPrefix(escaped, "/") {
		unknownRoute(w, r) // the router would redirect it, and answer in HTML
		return
	}
	if r.URL.RawPath != "" {
		r = padLoneSlashes(r, escaped)
	}
	mux.ServeHTTP(w, r)
}

// padLoneSlashes lets a thing be named "/". The router takes that segment for the end of a path,
// even when it is escaped, but a name matches with spaces around it too.
func padLoneSlashes(r *http.Request, escaped string) *http.Request {
	segments := strings.Split(escaped, "/")
	for i, segment := range segments {
		if strings.EqualFold(segment, "%2F") {
			segments[i] += "%20"
		}
	}
	r = r.Clone(r.Context())
	r.URL.RawPath = strings.Join(segments, "/")
	r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // it was valid, and still is
	return r
}

func (s *Server) newCall(op Operation, w http.ResponseWriter, r *http.Request) *call {
	return &call{Parts: &s.parts, server: s, request: r, ctx: r.Context(), status: op.Answers[0].Status, connection: http.NewResponseController(w)}
}

func (s *Server) serve(op Operation, w http.ResponseWriter, r *http.Request) (err error) {
	c := s.newCall(op, w, r)
	if c.who, err = c.authenticate(); err != nil {
		return err
	}
	if err := c.authorize(op); err != nil {
		return err
	}
	if !op.TakesBytes {
		if c.body, err = readBody(w, r); err != nil {
			return err
		}
	}
	handle, err := c.chooseNode(op)
	if err != nil {
		return err
	}
	if handle, err = c.confine(op, handle); err != nil {
		return err
	}
	result, err := s.operate(op, handle, c)
	if err != nil {
		return err
	}
	return result.send(w, c.status)
}

func (s *Server) operate(op Operation, handle handler, c *call) (answer, error) {
	if op.Output == reflect.TypeFor[stream]() {
		return handle(c)
	}
	if s.life.Err() != nil || !s.working.TryRLock() {
		return nil, errStopping()
	}
	defer s.working.RUnlock()
	result, err := handle(c)
	if s.life.Err() != nil && (c.waits || errors.Is(err, context.Canceled)) {
		err = errStopping() // a wait that was cut short must not look like one that saw nothing
	}
	if !c.who.IsAgent() {
		err = bridge.TellApart(err)
	}
	return result, err
}

func (s *Server) logFailure(op Operation, err error) {
	if code := api.CodeOf(err); code == api.Internal || code == api.Corrupt {
		s.parts.Log.Error().Err(err).Str("route", op.Route).Msg("a request failed")
	}
}

func errStopping() error { return api.Errorf(api.Stopping, "the node is shutting down") }

func unknownRoute(w http.ResponseWriter, r *http.Request) {
	respondError(w, api.Errorf(api.NotFound, "the API has no route %q; GET /v1/openapi.yaml lists its routes",
		usertext.Excerpt(r.URL.EscapedPath(), api.MaxName)))
}

func wrongMethod(allowed string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", allowed)
		respondError(w, withStatus{
			api.Errorf(api.Invalid, "this route takes %s, and not %s", allowed, usertext.Excerpt(r.Method, api.MaxName)),
			http.StatusMethodNotAllowed,
		})
	}
}
