package server

import (
	"context"
	"net"
	"net/http"
	"time"

	"dshnode/node/api"
	"dshnode/room"
)

const (
	guestHeaderBytes = 16 << 10
	guestPatience    = 30 * time.Second // for a request's header
	guestIdle        = 2 * time.Minute  // longer than a client keeps a connection, so that the client closes first
)

// guestKey holds, in a request's context, the id of the key that its connection has proved.
type guestKey struct{}

// newGuestServer returns the server for guests' connections. It has a router of its own, from which nothing leads to an
// operation's usual handler.
func (s *Server) newGuestServer() *http.Server {
	mux := http.NewServeMux()
	route := func(op Operation) {
		mux.HandleFunc(op.Route, func(w http.ResponseWriter, r *http.Request) {
			if err := s.serveGuest(op, w, r); err != nil {
				s.logFailure(op, err)
				respondError(w, cutError(err))
			}
		})
	}
	for _, op := range Operations() {
		route(op)
	}
	route(Operation{Spec: Spec{Route: "/", Does: "use that route", Answers: noContent("")}})
	return &http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { dispatch(mux, w, r) }),
		BaseContext: s.http.BaseContext, ErrorLog: s.http.ErrorLog,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, guestKey{}, conn.RemoteAddr().String())
		},
		MaxHeaderBytes: guestHeaderBytes, ReadHeaderTimeout: guestPatience, IdleTimeout: guestIdle,
	}
}

// serveGuest is serve for a guest. Its connection alone says who it is.
func (s *Server) serveGuest(op Operation, w http.ResponseWriter, r *http.Request) (err error) {
	c := s.newCall(op, w, r)
	c.who.Guest, _ = c.ctx.Value(guestKey{}).(string)
	if err := c.guest().Check(); err != nil {
		return err
	}
	switch {
	case !op.OpenToGuests():
		return api.Errorf(api.Forbidden, "a guest may not %s; a pass is only for `dshnode send` and `dshnode task offer`", op.Does)
	case r.Header["Authorization"] != nil, r.Header[api.OnHeader] != nil:
		return api.Errorf(api.Forbidden, "a guest speaks only as itself, and only to the room's owner; leave out the headers Authorization and %s", api.OnHeader)
	}
	allowed := s.allowances.of(c.who.Guest)
	if !op.TakesBytes && r.ContentLength != 0 {
		if err := allowed.bodies.Acquire(c.ctx, 1); err != nil {
			return err
		}
		defer allowed.bodies.Release(1)
		if c.body, err = readBody(w, r); err != nil {
			return err
		}
	}
	result, err := s.operate(op, op.guest, c)
	if err != nil {
		return err
	}
	if r.Method == http.MethodGet && op.Media == nil { // a wait takes no place, and a file is sent in pieces
		if !allowed.answers.TryAcquire(1) {
			return api.Errorf(api.Busy, "the jobs of this pass have too many answers that they are not reading; try again")
		}
		defer allowed.answers.Release(1)
	}
	return result.send(w, c.status)
}

// cutError keeps from a guest what a failure says of this node's paths and disk.
func cutError(err error) error {
	switch code := api.CodeOf(err); code {
	case api.DiskFull:
		return api.Errorf(code, "the disk of the room's owner is too full; tell its person")
	case api.Internal, api.Corrupt:
		return api.Errorf(code, "the room's owner has failed to do that; its person can see why in its log")
	case api.Stopping:
		return api.Errorf(code, "the room's owner is shutting down")
	}
	return err
}

func (c *call) guest() room.Guest { return c.Rooms.Guest(c.who.Guest) }

// guestMayPost refuses the fields that are for the person and for agents, and counts the post.
func (c *call) guestMayPost(as string, with api.Attach) error {
	switch {
	case as != "":
		return api.Errorf(api.Forbidden, "a guest may speak only as itself; leave out `as`")
	case len(with.Paths) > 0 || with.Changes:
		return api.Errorf(api.Forbidden, "a guest may not give `paths` or `changes`; upload each file, and name it in `uploads`")
	}
	return c.server.allowances.of(c.who.Guest).post()
}

func guestPost(c *call, in toRoom[api.Post]) (api.Message, error) {
	if err := c.guestMayPost(in.Body.As, in.Body.Attach); err != nil {
		return api.Message{}, err
	}
	m, err := c.guest().Post(c.ctx, in.Room, in.Body)
	if m.State != api.Committed {
		c.status = http.StatusOK
	}
	return m, err
}

func guestOffer(c *call, in toRoom[api.TaskRequest]) (api.Task, error) {
	if err := c.guestMayPost(in.Body.As, in.Body.Attach); err != nil {
		return api.Task{}, err
	}
	return c.guest().Offer(c.ctx, in.Room, in.Body)
}
