package workers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dshnode/bridge/catalog"
	"dshnode/bridge/rule"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

const handler = "node.worker"

// Start starts a worker for a lead once a rule or the person allows it, however long that takes. A repeat waits for
// the same approval, and returns the same worker.
func (ws *Workers) Start(ctx context.Context, lead string, n api.NewWorker) (api.Worker, error) {
	leave, err := ws.asking.enter(ctx, lead)
	if err != nil {
		return api.Worker{}, err
	}
	defer leave()
	p, detail, err := ws.Plan(ctx, lead, n)
	if err != nil {
		return api.Worker{}, err
	}
	answer, err := ws.cfg.Bridge.Managed.Ask(ctx, lead, rule.StartWorker, func(tx *store.Tx) (string, error) { return ws.ask(tx, p, detail) })
	if err == nil && answer.ID != "" && answer.State != api.ApprovalAllowed {
		err = ws.cfg.Store.View(func(tx *store.Tx) error {
			if p.granted(tx) { // by a rule that came with another approval
				return nil
			}
			return refusal(answer)
		})
	}
	if err != nil {
		return api.Worker{}, err
	}
	carryOut := ws.Make
	if answer.ID != "" {
		carryOut = ws.makeAllowed
	}
	if err := carryOut(ctx, p); err != nil {
		return api.Worker{}, err
	}
	return ws.show(ctx, p)
}

func refusal(a approval.Record) error {
	switch {
	case a.Reason != "":
		return api.Errorf(api.Forbidden, "the person at %s denied the worker, and said: %s", a.DecidedBy, a.Reason)
	case a.State == api.ApprovalDenied:
		return api.Errorf(api.Forbidden, "the person at %s denied the worker", a.DecidedBy)
	case a.State == api.ApprovalExpired:
		return api.Errorf(api.Forbidden, "nobody allowed the worker in time")
	}
	return api.Errorf(api.Forbidden, "the request for the worker was withdrawn before anybody answered it")
}

// granted reports whether the request has been allowed already.
func (p Plan) granted(tx *store.Tx) bool {
	_, started := p.started(tx)
	return started || tx.Has(allowed+p.key())
}

// ask returns the id of the approval that a plan waits for, or "" if it needs none.
func (ws *Workers) ask(tx *store.Tx, p Plan, detail string) (_ string, err error) {
	if before, open := store.Get[Plan](tx, asked+p.key()); open || p.granted(tx) {
		return before.Approval, nil
	}
	lead, _ := catalog.Load(tx, p.Worker.Lead)
	if p.rulable() && slices.Contains(ws.cfg.Bridge.Rules.Patterns(tx, lead.ID, api.ActionWorker, rule.Scope{}), p.pattern()) {
		ws.cfg.Bridge.Note(tx, lead.ID, fmt.Sprintf("permission to %s: allowed by a rule", rule.StartWorker))
		return "", nil
	}
	if len(slices.Collect(store.Keys(tx, store.Range{Prefix: asked.Str(lead.ID)}))) >= api.MaxWorkers {
		return "", api.Errorf(api.Limit, "this session already has %d requests for workers waiting for its person, who must answer some first", api.MaxWorkers)
	}
	q := api.Approval{
		Kind: api.AskPermission, Action: api.ActionWorker, Capability: rule.StartWorker, Detail: detail,
		Session: lead.ID, Requester: lead.Title, Workspace: lead.Workspace, Room: p.Room.ID,
	}
	if p.rulable() {
		q.Rule = shownPattern(p.pattern(), p.Room.Name)
	}
	p.Approval, err = ws.cfg.Approvals.Ask(tx, approval.Record{Approval: q, Handler: handler, Subject: p.Worker.Request}, ws.cfg.ApprovalTTL)
	tx.Put(asked+p.key(), p)
	return p.Approval, err
}

// rulable reports whether a rule may allow it. Only a person adds a session to a shared room, or acts on a stranger's words.
func (p Plan) rulable() bool { return !p.Shared && len(p.Worker.Inherited.Origins) == 0 }

// pattern is the stored form of the one rule that covers the plan. It has the room's id, which no rename changes.
func (p Plan) pattern() string { return fmt.Sprintf("preset %q in %s", p.preset(), p.Room.ID) }

func cutRoom(pattern string) (start, room string) {
	at := strings.LastIndex(pattern, " ") + 1
	return pattern[:at], pattern[at:]
}

func shownPattern(pattern, roomName string) string {
	start, room := cutRoom(pattern)
	return fmt.Sprintf("%sroom %q (%s)", start, roomName, room)
}

// ShowRule puts the room's present name into a rule for workers, and returns any other as it is.
func (ws *Workers) ShowRule(r api.StandingRule) api.StandingRule {
	if r.Action == api.ActionWorker {
		_, id := cutRoom(r.Pattern)
		if room, err := ws.cfg.Rooms.Show(api.Caller{}, id); err == nil {
			r.Pattern = shownPattern(r.Pattern, room.Name)
		}
	}
	return r
}

// answered runs in the transaction that ends the approval.
func (ws *Workers) answered(tx *store.Tx, a approval.Record) error {
	key := keyOf(a.Session, a.Subject)
	p, _ := store.Get[Plan](tx, asked+key)
	tx.Delete(asked + key)
	if a.State != api.ApprovalAllowed {
		return nil
	}
	if err := ws.possible(tx, p); err != nil {
		return api.Errorf(api.Conflict, "it can't be done now, so deny it: %v", err)
	}
	ws.allow(tx, p)
	if a.Rule == "" {
		return nil
	}
	if !p.rulable() || a.Rule != shownPattern(p.pattern(), p.Room.Name) {
		return api.Errorf(api.Invalid, "a rule for workers can only be the one that is offered, so nothing was allowed; "+
			"allow it always, or with no rule")
	}
	for _, other := range store.All[Plan](tx, asked.Str(a.Session)) { // whose calls have given up waiting
		if other.rulable() && other.pattern() == p.pattern() {
			ws.cfg.Approvals.Cancel(tx, other.Approval)
			ws.allow(tx, other)
		}
	}
	return ws.cfg.Bridge.Rules.Add(tx, a, []string{p.pattern()}, rule.Scope{})
}

func (ws *Workers) allow(tx *store.Tx, p Plan) {
	p.Approval = ""
	tx.Put(allowed+p.key(), p)
	tx.OnCommit(ws.due.Raise)
}
