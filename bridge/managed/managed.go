// Package managed runs the sessions that the node itself runs: it chooses their engines, opens and closes their
// agents, and gives them their turns.
//
// A session has one turn at a time, in the order of its inbox. A turn is stored as running before it starts, and
// runs again only when a person retries it. Memory holds only the open agents and the order of the waiting sessions.
package managed

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge/catalog"
	"dshnode/bridge/copies"
	"dshnode/bridge/direct"
	"dshnode/bridge/inbox"
	"dshnode/bridge/internal/durable"
	"dshnode/bridge/rule"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/work"
)

// Config is what the managed sessions need of the rest of the bridge.
type Config struct {
	Store     *store.Store
	Writer    *durable.Writer
	Approvals *approval.Book
	Inboxes   *inbox.Inboxes
	Copies    *copies.Store
	Direct    *direct.Sends
	Trust     *trust.Checker
	Rules     *rule.Book
	Engines   *Engines
	Rooms     Rooms
	Peers     interface {
		Peer(id string) (api.Peer, bool)
	}
	Self api.NodeRef
	// Readable returns which of its copies a session's running turn may read, as Copies.Show takes it.
	Readable func(tx *store.Tx, session string) string
	// SurveyCheckouts is called when a session is found in another checkout than its record says.
	SurveyCheckouts func(context.Context)
	// Limited pauses a session whose engine has met a usage limit.
	Limited func(tx *store.Tx, session string, p api.Pause)
	// Exhausted is told when a session and its workers have spent their tokens, and which of them spent the last.
	Exhausted func(tx *store.Tx, payer, spender string)

	KeepAnswers    bool          // post no model's final answer
	MaxTurns       int           // turns that run at once, across the node
	MaxIdleAgents  int           // agents that stay open between turns
	ApprovalTTL    time.Duration // how long a permission prompt waits for its answer
	IdleTimeout    time.Duration // how long an agent stays open with nothing to do
	SilenceTimeout time.Duration // how long a turn or a resume may show no sign of life

	Log zerolog.Logger
}

// Rooms is where the turns that a room woke send their answers.
type Rooms interface {
	// Answer posts a model's final answer to the question of its wake. If the error is api.Final, it has written nothing.
	Answer(tx *store.Tx, to api.Wake, key, text string) error
	// Reply posts a command's output. If the error is api.Final, it has written nothing.
	Reply(tx *store.Tx, to api.Wake, key, text string) error
	// Conclude ends the task that woke a turn. If the error is api.Final, it has written nothing.
	Conclude(tx *store.Tx, to api.Wake, key string, done bool, text string) error
}

// Sessions is a node's managed sessions. It is their inbox.Runner.
type Sessions struct {
	cfg       Config
	scheduler *scheduler
	limited   work.Signal // raised when a limit pauses a session
	prompts   sync.Map    // a session's id → the *permissions of its running turn
}

// New returns the managed sessions that are in the store. Call Recover, and then Run.
func New(cfg Config) *Sessions {
	ms := &Sessions{cfg: cfg, scheduler: newScheduler(cfg), limited: work.NewSignal()}
	cfg.Approvals.Handle(permissionHandler, ms.permissionDecided)
	return ms
}

// Recover marks the turns that were running when the node last stopped as interrupted, and lines up
// the sessions that have messages waiting. A full disk doesn't stop it: the marks are then written
// as soon as there is room.
func (ms *Sessions) Recover() error {
	var cut []string
	err := ms.cfg.Store.View(func(tx *store.Tx) error {
		for s := range catalog.From(tx, "") {
			if s.Attached() {
				continue
			}
			a := catalog.ActivityOf(tx, s.ID)
			if a.Resetting {
				ms.scheduler.requestReset(s.ID)
			}
			running := a.Running != 0
			if running {
				cut = append(cut, s.ID)
			}
			if running || inbox.Of(s.ID).Len(tx) > 0 {
				ms.scheduler.request(s.ID)
			}
		}
		return nil
	})
	for _, id := range cut {
		if err == nil {
			err = ms.cfg.Store.Update(func(tx *store.Tx) error { return ms.cfg.Inboxes.Finish(tx, id, nodeStopped()) })
		}
	}
	if api.CodeOf(err) == api.DiskFull {
		return nil
	}
	return err
}

// Run runs turns until ctx ends. Then it interrupts those that are running, closes every agent and returns.
func (ms *Sessions) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { ms.endLimits(ctx) })
	ms.scheduler.run(ctx, ms.work, ms.finishReset, ms.closeAgent)
	for _, id := range ms.scheduler.withAgents() {
		wg.Go(func() { ms.closeAgent(id) })
	}
	wg.Wait()
}

// Wake implements inbox.Runner. It lines the session up for a turn.
func (ms *Sessions) Wake(session string) { ms.scheduler.request(session) }

// WhyWaiting implements inbox.Runner.
func (ms *Sessions) WhyWaiting(tx *store.Tx, session string, behind bool) string {
	switch {
	case behind || catalog.ActivityOf(tx, session).Running != 0:
		return "queued behind the session's earlier messages; `dshnode session cancel` on its node ends a turn that hangs"
	case ms.scheduler.crowded(session):
		return ms.whyCrowded()
	}
	return ""
}

func (ms *Sessions) whyCrowded() string {
	return fmt.Sprintf("waiting for another session's turn to end: its node runs %d at once", ms.cfg.MaxTurns)
}

// WaitsForPlace reports whether a session that has work must wait for another's turn to end.
func (ms *Sessions) WaitsForPlace(d *inbox.Delivery) bool {
	if d.State == api.Running {
		return d.Detail == ms.whyCrowded()
	}
	return ms.scheduler.crowded(d.To)
}

// State returns how a session stands that is not archived.
func (ms *Sessions) State(tx *store.Tx, s catalog.Session) api.SessionState {
	switch {
	case catalog.ActivityOf(tx, s.ID).Running != 0:
		return api.SessionRunning
	case ms.scheduler.agent(s.ID) != nil:
		return api.SessionIdle
	case inbox.Of(s.ID).Len(tx) > 0 && ms.cfg.Inboxes.WhyOnHold(tx, s.ID) == "":
		return api.SessionWaking
	}
	return api.SessionOffline
}

// Cancel stops a session's running turn, once tx is committed.
func (ms *Sessions) Cancel(tx *store.Tx, s catalog.Session) error {
	ms.Halt(tx, s.ID, inbox.Halt{Why: "a person cancelled the turn", By: api.StoppedByPerson})
	return nil
}

// AbandonResume stops a resume that nobody waits for. Call it inside an update that sees no turn
// running. It acts at once, because by the commit a later message's turn may have begun; if the
// update fails, the session merely resumes again.
func (ms *Sessions) AbandonResume(id string) { ms.scheduler.stop(id, errCancelled) }

// span writes a duration as people do: 2m, not 2m0s.
func span(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}
