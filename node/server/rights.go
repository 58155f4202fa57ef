package server

import (
	"net/http"
	"strings"

	"dshnode/node/api"
	"dshnode/node/naming"
)

// Callers says who may use an operation. The person may use every one.
type Callers int

// The callers.
const (
	// PersonOnly is the zero value, so that an operation is closed to agents until it is opened.
	PersonOnly Callers = iota
	// OwnSession also admits the agent that {session} names.
	OwnSession
	// Anyone admits agents too. The operation passes the caller on, and room and bridge then keep
	// an agent to its own rooms and messages.
	Anyone
)

// authenticate finds the caller. Only a request with no Authorization at all is the person's: a
// token that is empty or wrong must never widen an agent's rights.
func (c *call) authenticate() (api.Caller, error) {
	token, present := bearer(c.request)
	if !present {
		return api.Caller{}, nil
	}
	if token == "" {
		return api.Caller{}, withStatus{
			api.Errorf(api.Forbidden, "the Authorization header must be `Bearer` and a session's token"),
			http.StatusUnauthorized,
		}
	}
	who, err := c.Bridge.Authenticate(token)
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

func (c *call) authorize(op Operation) error {
	switch {
	case !c.who.IsAgent(), op.Callers == Anyone:
		return nil
	case op.Callers == OwnSession:
		// The operation then uses the id, so that a rename in between can't change whose it is.
		if c.isCaller(c.request.PathValue("session")) {
			c.request.SetPathValue("session", c.who.Session)
			return nil
		}
		return api.Errorf(api.Forbidden, "an agent may %s only for its own session, %s", op.Does, c.who.Session)
	}
	return api.Errorf(api.Forbidden, "an agent may not %s; ask this node's person to do it", op.Does)
}

// isCaller reports whether ref names the calling agent. A prefix of its id is not looked up, since that would tell it of other ids.
func (c *call) isCaller(ref string) bool {
	if naming.Shortens(ref, c.who.Session) {
		return true
	}
	s, err := c.Bridge.Find(ref)
	return err == nil && s.ID == c.who.Session
}

// confine returns the handler for a confined agent in place of the usual one.
func (c *call) confine(op Operation, usual handler) (_ handler, err error) {
	if !c.who.IsAgent() {
		return usual, nil
	}
	if c.agent, err = c.Guard.Agent(c.who.Session); err != nil || !c.agent.Confined() {
		return usual, err
	}
	if op.confined == nil {
		return nil, c.agent.Refuse(op.Does)
	}
	c.who = c.agent.Caller()
	return op.confined, nil
}

// speaker returns who a message is from: the caller or, if the person says so, the session as.
func (c *call) speaker(as string) (api.Caller, error) {
	if as == "" {
		return c.who, nil
	}
	if !c.who.IsAgent() {
		s, err := c.Bridge.Find(as)
		return api.Caller{Session: s.ID, OnBehalf: true}, err
	}
	if !c.isCaller(as) {
		return c.who, api.Errorf(api.Forbidden, "an agent may speak only as itself; leave out `as`")
	}
	return c.who, nil
}

// asItself checks and clears the `as` of a write that is to be held, which is done as the agent in any case.
func (c *call) asItself(as *string) error {
	_, err := c.speaker(*as)
	*as = ""
	return err
}
