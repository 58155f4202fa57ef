package node

import (
	"net/http"
	"strings"

	"dshnode/node/api"
)

// right says which callers may use a route. The person may use every one.
type right int

const (
	// personOnly is the zero value, so that a route is closed to agents until it is opened.
	personOnly right = iota
	// ownSession also admits the agent that the route's {session} names.
	ownSession
	// anyCaller admits agents too. The operation passes the caller on, and room and bridge then keep
	// an agent to its own rooms and messages.
	anyCaller
)

// authenticate finds the caller. Only a request with no Authorization at all is the person's: a
// token that is empty or wrong must never widen an agent's rights.
func (n *Node) authenticate(r *http.Request) (api.Caller, error) {
	token, present := bearer(r)
	if !present {
		return api.Caller{}, nil
	}
	if token == "" {
		return api.Caller{}, withStatus{
			api.Errorf(api.Forbidden, "the Authorization header must be `Bearer` and a session's token"),
			http.StatusUnauthorized,
		}
	}
	who, err := n.bridge.Authenticate(token)
	if api.Final(err) {
		err = withStatus{err, http.StatusUnauthorized}
	}
	return who, err
}

// bearer returns an empty token for a header that is present and malformed.
func bearer(r *http.Request) (token string, present bool) {
	headers, present := r.Header["Authorization"]
	if len(headers) != 1 {
		return "", present
	}
	if scheme, token, _ := strings.Cut(headers[0], " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token), true
	}
	return "", true
}

func (n *Node) authorize(who api.Caller, rt route, r *http.Request) error {
	switch {
	case !who.IsAgent(), rt.right == anyCaller:
		return nil
	case rt.right == ownSession:
		// The operation then uses the id, so that a rename in between can't change whose it is.
		if s, err := n.bridge.Find(r.PathValue("session")); err == nil && s.ID == who.Session {
			r.SetPathValue("session", s.ID)
			return nil
		}
		return api.Errorf(api.Forbidden, "an agent may %s only for its own session, %s", rt.does, who.Session)
	}
	return api.Errorf(api.Forbidden, "an agent may not %s; ask this node's person to do it", rt.does)
}

// speaker returns who a message is from: the caller or, if the person says so, the session as.
func (n *Node) speaker(who api.Caller, as string) (api.Caller, error) {
	if as == "" {
		return who, nil
	}
	s, err := n.bridge.Find(as)
	if who.IsAgent() && (err != nil || s.ID != who.Session) {
		return who, api.Errorf(api.Forbidden, "an agent may speak only as itself; leave out `as`")
	}
	return api.Caller{Session: s.ID}, err
}
