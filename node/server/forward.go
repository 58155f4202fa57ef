package server

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshnode/node/api"
	"dshnode/node/audit"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const methodManage = "node.manage"

// forwarded is a person's API request on its way to the peer that is to run it. It has no headers, so
// it can carry no token and name no further peer.
type forwarded struct {
	Method string `json:"method"`
	Target string `json:"target"` // the path and the query
	Body   []byte `json:"body,omitempty"`
}

// managerKey holds, in a request's context, the api.Peer whose request it is.
type managerKey struct{}

// chooseNode decides which node runs a call, and returns the handler to run here.
func (c *call) chooseNode(op Operation) (_ handler, err error) {
	if from, ok := c.ctx.Value(managerKey{}).(api.Peer); ok {
		if !op.Managed || c.request.URL.Query().Get("peer") != "" {
			return nil, errNotManaged(op)
		}
		c.manager, c.who.Manager = &from, from.Ref()
		return op.handle, c.auditManager(op)
	}
	named, ok := c.request.Header[api.OnHeader]
	switch {
	case !ok:
		return op.handle, nil
	case c.who.IsAgent():
		return nil, api.Errorf(api.Forbidden, "an agent may not manage another node; ask this node's person to do it")
	case !op.RunsOnPeer():
		return nil, errNotManaged(op)
	}
	ref, err := url.PathUnescape(named[0])
	if err != nil || ref == "" || len(named) > 1 {
		return nil, api.Errorf(api.Invalid, "the header %s must be one peer's id or name, percent-encoded", api.OnHeader)
	}
	c.on, err = c.Weave.FindPeer(ref)
	return op.onPeer, err
}

func errNotManaged(op Operation) error {
	return api.Errorf(api.Forbidden, "no grant lets another node %s in this way; do it on that machine", op.Does)
}

// forward has the peer that a call names run it as it is.
func forward(c *call) (answer, error) {
	c.waits = c.request.URL.Query().Has("wait")
	raw, err := runOn[jsontext.Value](c, c.on.Ref(), c.request.URL.RequestURI(), c.body)
	if len(raw) == 0 {
		return none{}, err
	}
	return jsonAnswer[jsontext.Value]{raw}, err
}

// runOn runs c on a peer, with this target and body, and gives c the status of the answer.
func runOn[T any](c *call, peer api.NodeRef, target string, body []byte) (result T, _ error) {
	r, err := c.askPeer(peer, forwarded{c.request.Method, target, body})
	if api.CodeOf(err) == api.Unanswered && c.request.Method != http.MethodGet {
		return result, fmt.Errorf("%w; the request may or may not have been done", err)
	} else if err != nil {
		return result, err
	}
	var refusal api.ErrorBody
	switch {
	case r.Status == http.StatusNoContent:
		return result, nil
	case r.Status >= http.StatusOK && r.Status <= http.StatusAccepted && json.Unmarshal(r.Body, &result) == nil:
		c.status = r.Status
		return result, nil
	case json.Unmarshal(r.Body, &refusal) == nil && refusal.Error != nil:
		code := refusal.Error.Code
		if code == api.Stopping { // which would say that it is this node that stops
			code = api.Unanswered
		}
		return result, peerError{api.Errorf(code, "on %s: %s", peer.Name, c.server.withNames(peer, usertext.Excerpt(refusal.Error.Message, maxRefusal)))}
	}
	return result, api.Errorf(api.Corrupt, "%s sent a malformed answer; check that both nodes run the same version", peer.Name)
}

const maxRefusal = 4 << 10

// peerError is the answer of a peer that has run a request.
type peerError struct{ error }

func (e peerError) Unwrap() error { return e.error }

// serveForwarded runs a peer's request through the API's own routes.
func (s *Server) serveForwarded(ctx context.Context, from api.Peer, e forwarded) (peerAnswer, error) {
	if err := s.mayManage(from); err != nil {
		return peerAnswer{}, err
	}
	r, err := http.NewRequestWithContext(context.WithValue(ctx, managerKey{}, from), e.Method, e.Target, bytes.NewReader(e.Body))
	if err != nil || !strings.HasPrefix(e.Target, "/") {
		return peerAnswer{}, api.Errorf(api.Invalid, "the forwarded request is malformed")
	}
	var result peerAnswer
	s.ServeHTTP(&result, r)
	if e.Method == http.MethodGet { // it may have waited, and the grant gone meanwhile
		if err := s.mayManage(from); err != nil {
			return peerAnswer{}, err
		}
	}
	return s.remainders.cut(from.ID, result), nil
}

// introducing matches a hint's command up to its first node, which is the one that wrote the hint.
var introducing = regexp.MustCompile(api.IntroduceCommand + ` \S+`)

// withNames makes the command in a peer's refusal one that works here. The peer has only the id of a node that it is not paired
// with, and may call itself by a name that this node has changed.
func (s *Server) withNames(from api.NodeRef, refusal string) string {
	if !introducing.MatchString(refusal) {
		return refusal
	}
	refusal = introducing.ReplaceAllStringFunc(refusal, func(command string) string {
		name := command[len(api.IntroduceCommand)+1:]
		if _, err := s.parts.Weave.FindPeer(name); err == nil || name == s.parts.Weave.Self().Name {
			return command
		}
		return api.IntroduceCommand + " " + from.ID
	})
	for _, p := range s.parts.Weave.Peers() {
		refusal = strings.ReplaceAll(refusal, p.ID, s.parts.Weave.WordFor(p))
	}
	return refusal
}

func (s *Server) mayManage(from api.Peer) error {
	return s.parts.Weave.CheckGrant(from, api.GrantManage)
}

// auditManager records a use of the grant before it is run, so that nothing is done unrecorded.
func (c *call) auditManager(op Operation) error {
	e := api.AuditEntry{Kind: api.AuditManage, Action: "used", By: c.manager.Ref().Party(), Detail: op.Does}
	if ref := c.request.PathValue("session"); ref != "" {
		if s, err := c.Bridge.Find(ref); err == nil {
			e.To = api.Party{ID: s.ID, Name: s.Title, Node: c.Weave.Self()}
		}
	} else if ref := c.request.PathValue("room"); ref != "" {
		if room, err := c.Rooms.Show(c.who, ref); err == nil {
			e.Ref = room.ID
			if m, err := naming.Match(room.Members, c.request.PathValue("member"), "member", ""); err == nil {
				e.To = m.Party()
			}
		}
	}
	record := func() error { return c.Store.Update(func(tx *store.Tx) error { audit.Append(tx, e); return nil }) }
	if c.request.Method == http.MethodGet {
		return c.server.reads.once(e, record)
	}
	return record()
}

// recentReads keeps a page or a followed log, which repeat one read for as long as they are open,
// from filling an audit log that is never trimmed.
type recentReads struct {
	mu    sync.Mutex
	since time.Time
	seen  map[api.AuditEntry]bool
}

// once calls record, unless that has succeeded for the same entry in the current minute.
func (r *recentReads) once(e api.AuditEntry, record func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > time.Minute {
		r.since, r.seen = time.Now(), map[api.AuditEntry]bool{}
	}
	if r.seen[e] {
		return nil
	}
	err := record()
	r.seen[e] = err == nil
	return err
}
