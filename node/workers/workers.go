// Package workers lets an agent, the lead, start sessions that work for it, and stop them.
//
// No worker starts without the person's consent, by an approval or a rule, and none starts twice. Its session and its place
// in the room are stored together. A request that the person has allowed is carried out even if its caller has gone, and
// so is the offer of its task, which may have to wait for the room's owner.
package workers

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge"
	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/work"
	"dshnode/room"
)

// A plan is in at most one of these tables, under its lead and its request.
const (
	asked   = store.Key("n/worker/asked/")   // its approval is open
	allowed = store.Key("n/worker/allowed/") // the worker is yet to be made
	joining = store.Key("n/worker/joining/") // the room's owner is yet to take the worker in
)

// Config is what Workers needs.
type Config struct {
	Store       *store.Store
	Approvals   *approval.Book
	Bridge      *bridge.Bridge
	Rooms       *room.Rooms
	Home        string
	Env         []string      // git's
	ApprovalTTL time.Duration // how long a request waits for its answer
	Log         zerolog.Logger
}

// Workers starts and stops a node's workers.
type Workers struct {
	cfg    Config
	asking lines       // by lead: one request at a time, so that a new rule also answers those that were waiting
	making lines       // by lead: one worktree at a time, so that a repeat makes no second one
	due    work.Signal // raised when there is something new for Run
}

// New returns workers that hear how their approvals end. Call Recover, and then Run.
func New(cfg Config) *Workers {
	ws := &Workers{cfg: cfg, due: work.NewSignal()}
	cfg.Approvals.Handle(handler, ws.answered)
	return ws
}

// Recover withdraws the questions that were open when the node last stopped, which ended the calls that waited for them.
func (ws *Workers) Recover() error {
	open, err := ws.plans(asked)
	for _, p := range open {
		if err == nil {
			err = ws.cfg.Store.Update(func(tx *store.Tx) error { ws.cfg.Approvals.Cancel(tx, p.Approval); return nil })
		}
	}
	if api.CodeOf(err) == api.DiskFull { // they can still be answered
		return nil
	}
	return err
}

// DropPlans deletes as many of the unfinished requests as fit into tx, and reports whether that was all.
func DropPlans(tx *store.Tx) bool {
	return tx.DeleteAll(asked) && tx.DeleteAll(allowed) && tx.DeleteAll(joining)
}

// ForgetSession deletes what a deleted lead has asked for, and reports whether it has finished. A worker that is joining is still
// followed, but gets no task. The open requests go with their approvals.
func ForgetSession(tx *store.Tx, lead string) bool {
	for _, p := range store.All[Plan](tx, joining.Str(lead)) {
		dropTask(tx, p.Worker)
	}
	return tx.DeleteAll(allowed.Str(lead))
}

// dropTask forgets the task of a worker that is joining, so that it is not offered and nobody is told of that.
func dropTask(tx *store.Tx, worker catalog.Session) {
	key := joining + keyOf(worker.Lead, worker.Request)
	if p, _ := store.Get[Plan](tx, key); p.Worker.ID == worker.ID {
		p.Task = ""
		tx.Put(key, p)
	}
}

func (ws *Workers) plans(table store.Key) ([]Plan, error) {
	return store.Read(ws.cfg.Store, func(tx *store.Tx) ([]Plan, error) { return store.All[Plan](tx, table), nil })
}

// lines lets one caller at a time through for each key.
type lines struct{ busy sync.Map }

func (l *lines) enter(ctx context.Context, key string) (leave func(), _ error) {
	mine := make(chan struct{})
	for {
		other, taken := l.busy.LoadOrStore(key, mine)
		if !taken {
			return func() { l.busy.Delete(key); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
