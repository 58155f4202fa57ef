// Package attached owns the sessions that live in other programs, such as Claude Code or DSH.
//
// A program attaches each of its conversations, and keeps the session open with a presence: a connection on which
// it hears of mail. It then claims that mail, in place of the turn that the node would run. The hand-over is synced
// before the program sees the mail, so no message is given twice.
//
// A conversation is its user's, and nothing of it is ever posted. Where a program tells of the end of its turn, a
// message that got no answer earns one reminder, and is then done.
//
// Presences are in memory. All else is in the store.
package attached

import (
	"cmp"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/internal/durable"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

// Config is what the attached sessions need of the rest of the bridge.
type Config struct {
	Self        string // the node's id
	Store       *store.Store
	Writer      *durable.Writer
	Approvals   *approval.Book
	ApprovalTTL time.Duration
	Inboxes     *inbox.Inboxes
	Trust       *trust.Checker
	Rooms       Rooms
	// Archive archives a session or brings it back, as a person's command does.
	Archive func(tx *store.Tx, s catalog.Session, archived bool)
	// Describe returns a session as the API shows it.
	Describe func(*store.Tx, catalog.Session) api.Session
	Log      zerolog.Logger
}

// Rooms is what attached sessions tell and ask the node's rooms.
type Rooms interface {
	// Closed is told when an attached session's program goes, or returns.
	Closed(tx *store.Tx, session string, closed bool)
	// OwesReport reports whether a task is open and the session's, with no report of its own on the way.
	OwesReport(tx *store.Tx, room, task, session string) (owes, known bool)
}

// Sessions is a node's attached sessions. It is their inbox.Runner.
type Sessions struct {
	cfg       Config
	presences *presences
	explain   durable.Job // explainWaiting, for a session
}

// New returns the attached sessions that are in the store. Call Recover, and then Run.
func New(cfg Config) *Sessions {
	as := &Sessions{cfg: cfg, presences: newPresences()}
	as.explain = cfg.Writer.Define("explain", as.explainWaiting)
	cfg.Approvals.Handle(unconfineHandler, as.unconfiningDecided)
	return as
}

// Recover gives the sessions that were open when the node stopped some time for their programs to reconnect.
// Their turns have gone on without the node, and so are not interrupted.
func (as *Sessions) Recover() error {
	return as.cfg.Store.View(func(tx *store.Tx) error {
		for s := range catalog.From(tx, "") {
			if s.Attached() && !s.Closed {
				as.presences.expect(s.ID)
			}
		}
		return nil
	})
}

// Wake implements inbox.Runner. It tells the session's program that there is mail to claim.
func (as *Sessions) Wake(session string) { as.presences.tellOfMail(session) }

// State returns how a session stands that is not archived.
func (*Sessions) State(tx *store.Tx, s catalog.Session) api.SessionState {
	running, reported := catalog.ActivityOf(tx, s.ID).Running, statusOf(tx, s.ID).State
	switch {
	case s.Closed:
		return api.SessionClosed
	case running != 0 && inbox.MustLoad(tx, running).State == api.Running:
		return api.SessionRunning
	case running != 0 && reported == api.SessionOffline:
		return api.SessionWaking
	}
	return cmp.Or(reported, api.SessionIdle)
}

// find finds a session for the requests that only its program makes.
func find(tx *store.Tx, ref string) (catalog.Session, error) {
	s, err := catalog.Find(tx, ref)
	if err == nil && !s.Attached() {
		err = api.Errorf(api.Conflict, "the node runs the session %q itself; this is only for attached sessions", s.Title)
	}
	return s, err
}
