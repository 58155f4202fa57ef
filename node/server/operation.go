package server

import (
	"context"
	"net/http"
	"reflect"

	"dshnode/node/api"
	"dshnode/node/guard"
)

// Operations returns all that the API does.
func Operations() (all []Operation) {
	for _, s := range []struct {
		name       string
		operations []declaration
	}{
		{"The node", nodeOperations()}, {"Peers", peerOperations()}, {"The inbox", inboxOperations()}, {"Approvals", approvalOperations()},
		{"The page", pageOperations()},
		{"Sessions", sessionOperations()}, {"Workers", workerOperations()},
		{"Lost machines", lostOperations()},
		{"Steering", steeringOperations()}, {"Attached sessions", attachedOperations()}, {"Rooms", append(roomOperations(), aboutOperations()...)},
		{"Passes", passOperations()},
		{"Messages and tasks", messageOperations()}, {"Files", fileOperations()},
		{"Replies to direct sends", replyOperations()}, {"History", historyOperations()}, {"Across rooms", acrossOperations()},
	} {
		for _, declared := range s.operations {
			op := declared.operation()
			op.Subject = s.name
			all = append(all, op)
		}
	}
	return all
}

// Spec is what is said of an operation, beside its types.
type Spec struct {
	ID      string
	Route   string // the method and the path, as http.ServeMux takes them
	Callers Callers
	Does    string // completes "an agent may not", and names it in the audit log
	Doc     string
	Answers []Outcome // the ways in which it succeeds; the first, unless its handler says otherwise
	Media   []string  // of an answer that is not JSON
	// TakesBytes says that its body is a stream of any length, which it reads by itself.
	TakesBytes bool
}

// Outcome is a status of an operation, and what that means.
type Outcome struct {
	Status int
	Doc    string
}

func ok(doc string) []Outcome        { return []Outcome{{http.StatusOK, doc}} }
func created(doc string) []Outcome   { return []Outcome{{http.StatusCreated, doc}} }
func noContent(doc string) []Outcome { return []Outcome{{http.StatusNoContent, doc}} }

// Operation is one thing that the API does.
type Operation struct {
	Spec
	Subject string
	// Input is a struct whose fields are the request's parts: see Parameters. Output is the answer's type.
	Input, Output reflect.Type
	// Holds says that an agent may get the error `held` with the status 202.
	Holds bool
	// Managed opens it to the person of a peer that has the grant manage.
	Managed bool

	handle   handler
	confined handler // takes handle's place for a confined agent, who is otherwise refused
	onPeer   handler // takes its place when the request names a peer to run it
	guest    handler // takes its place for a guest, who is otherwise refused
}

// OpenToGuests reports whether the holder of a pass may use it.
func (op Operation) OpenToGuests() bool { return op.guest != nil }

// RunsOnPeer reports whether a request may name a peer to run it.
func (op Operation) RunsOnPeer() bool { return op.onPeer != nil }

// call is one request whose caller has the right to make it.
type call struct {
	*Parts
	server  *Server
	request *http.Request
	ctx     context.Context
	who     api.Caller
	agent   guard.Agent // if who is one
	manager *api.Peer   // whose request it is, if a peer has forwarded it
	on      api.Peer    // the peer that is to run it, if one was named
	body    []byte
	waits   bool // it has asked to wait for news
	status  int  // of a successful answer

	connection *http.ResponseController
}

type handler func(*call) (answer, error)

// handlerOf makes a handler of a typed function.
func handlerOf[In, Out any](fn func(*call, In) (Out, error)) handler {
	parameters := Parameters(reflect.TypeFor[In]())
	return func(c *call) (answer, error) {
		var in In
		if err := c.bind(reflect.ValueOf(&in).Elem(), parameters); err != nil {
			return nil, err
		}
		out, err := fn(c, in)
		if own, ok := any(out).(answer); ok {
			return own, err
		}
		return jsonAnswer[Out]{out}, err
	}
}

type declaration interface{ operation() Operation }

// declared is an operation while its declaration still has its types.
type declared[In, Out any] struct {
	Operation
	fn func(*call, In) (Out, error)
}

func declare[In, Out any](spec Spec, fn func(*call, In) (Out, error)) declared[In, Out] {
	return declared[In, Out]{Operation{Spec: spec, Input: reflect.TypeFor[In](), Output: reflect.TypeFor[Out](), handle: handlerOf(fn)}, fn}
}

func (d declared[In, Out]) operation() Operation { return d.Operation }

// ifConfined gives a confined agent another handler.
func (d declared[In, Out]) ifConfined(fn func(*call, In) (Out, error)) declared[In, Out] {
	d.confined = handlerOf(fn)
	return d
}

// ifGuest opens it to guests, with a handler of their own.
func (d declared[In, Out]) ifGuest(fn func(*call, In) (Out, error)) declared[In, Out] {
	d.guest = handlerOf(fn)
	return d
}

// evenIfConfined is for an operation that can tell a confined agent nothing about this node.
func (d declared[In, Out]) evenIfConfined() declared[In, Out] { return d.ifConfined(d.fn) }

// inOwnRoom lets a confined agent through if {room} is its one room, unless it works for a guest.
func (d declared[In, Out]) inOwnRoom() declared[In, Out] {
	inThread := d.inOwnThread().confined
	d.confined = func(c *call) (answer, error) {
		if c.who.Threads != "" {
			return nil, c.agent.Refuse(d.Does)
		}
		return inThread(c)
	}
	return d
}

// inOwnThread is inOwnRoom for an operation that keeps to the caller's Threads, and so is open to an agent that works for a
// guest too. A {message} outside of them is one that doesn't exist.
func (d declared[In, Out]) inOwnThread() declared[In, Out] {
	d.confined = func(c *call) (answer, error) {
		ref := c.request.PathValue("room")
		if !c.agent.InOwnRoom(&ref) {
			return nil, c.agent.Refuse("use that room")
		}
		c.request.SetPathValue("room", ref)
		if message := c.request.PathValue("message"); message != "" && c.who.Threads != "" {
			if _, err := c.Rooms.Message(c.ctx, c.who, ref, message); err != nil {
				return nil, err
			}
		}
		return d.handle(c)
	}
	return d
}

// orHeld lets a confined agent through unless hold returns a write, which then waits for the person.
// hold may narrow the input.
func (d declared[In, Out]) orHeld(hold func(*call, *In) (*guard.Write, error)) declared[In, Out] {
	d.Holds = true
	return d.ifConfined(func(c *call, in In) (out Out, _ error) {
		switch write, err := hold(c, &in); {
		case err != nil:
			return out, err
		case write != nil:
			return out, c.agent.Hold(c.ctx, *write)
		}
		return d.fn(c, in)
	})
}

// managed lets the person run it on a peer that has given this node the grant manage, and the other way round.
func (d declared[In, Out]) managed() declared[In, Out] {
	d.Managed, d.onPeer = true, forward
	return d
}

// forPeer gives a request that names a peer its own handler, in place of forwarding it as it is.
func (d declared[In, Out]) forPeer(fn func(*call, In) (Out, error)) declared[In, Out] {
	d.onPeer = handlerOf(fn)
	return d
}
