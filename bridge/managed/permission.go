package managed

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/rule"
	"dshnode/bridge/trust"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const permissionHandler = "bridge.permission"

// permissions turns one turn's permission prompts into approvals. It asks one at a time, so that an
// agent can't flood a person, and so that a new rule also answers those that were waiting.
type permissions struct {
	sessions *Sessions
	wake     api.Wake
	monitor  *monitor
	asking   chan struct{} // full while a prompt is open
	turn     context.Context
	endTurn  context.CancelFunc
	reasons  sync.Map // engine.Permission → the words with which it was last denied
}

func newPermissions(ctx context.Context, ms *Sessions, w api.Wake, m *monitor) *permissions {
	turn, endTurn := context.WithCancel(ctx)
	return &permissions{sessions: ms, wake: w, monitor: m, asking: make(chan struct{}, 1), turn: turn, endTurn: endTurn}
}

// close withdraws an open prompt and waits for that. Any later prompt is refused.
func (ps *permissions) close() {
	ps.endTurn()
	ps.asking <- struct{}{}
}

// ask implements engine.Turn.Ask.
func (ps *permissions) ask(caller context.Context, p engine.Permission) bool {
	ctx, cancel := context.WithCancel(ps.turn)
	defer cancel()
	defer context.AfterFunc(caller, cancel)()
	select {
	case ps.asking <- struct{}{}:
		defer func() { <-ps.asking }()
	case <-ctx.Done():
		return false
	}
	wanted := func() bool {
		if halted, _ := store.Read(ps.sessions.cfg.Store, ps.halted); halted {
			<-ctx.Done() // which is imminent; a refusal before it would leave the model a moment to act on
		}
		return ctx.Err() == nil && caller.Err() == nil
	}
	if !wanted() {
		return false
	}
	allowed, outcome := ps.decide(ctx, p)
	if !wanted() && allowed {
		allowed, outcome = false, "withdrawn"
	}
	_, words := rule.Capability(p.Action)
	ps.monitor.record(api.EntryNotice, "", fmt.Sprintf("permission to %s: %s", words, outcome))
	return allowed
}

// halted reports whether somebody has decided to stop the turn.
func (ps *permissions) halted(tx *store.Tx) (bool, error) {
	d := inbox.Running(tx, ps.wake.Session)
	return d != nil && d.Halt != nil, nil
}

// reason implements engine.Turn.Reason.
func (ps *permissions) reason(p engine.Permission) string {
	stored, _ := ps.reasons.Load(p)
	words, _ := stored.(string)
	return words
}

// checkRules says whether the session's rules allow a request and, if not, which rule would.
func (ps *permissions) checkRules(p engine.Permission) (allowed bool, offer string) {
	ms := ps.sessions
	var s catalog.Session
	patterns, err := store.Read(ms.cfg.Store, func(tx *store.Tx) ([]string, error) {
		s, _ = catalog.Load(tx, ps.wake.Session)
		return ms.cfg.Rules.Patterns(tx, s.ID, p.Action, ms.scopeOf(tx, s.ID)), nil
	})
	if err != nil {
		return false, ""
	}
	described := ms.cfg.Engines.describe(s)
	return rule.Covers(described, patterns, p), rule.Offer(described, p)
}

// decide answers a request by a rule, or else asks the person. outcome is for the transcript.
func (ps *permissions) decide(ctx context.Context, p engine.Permission) (allowed bool, outcome string) {
	ps.reasons.Delete(p)
	known := p
	var words string
	known.Action, words = rule.Capability(p.Action)
	ruled, offer := ps.checkRules(known)
	switch {
	case ruled:
		return true, "allowed by a rule"
	case len(p.Detail) > api.MaxText:
		// Nobody can agree to what they have seen only a part of.
		return false, "denied unasked, because the request is longer than the 256 KiB that an approval can show"
	}
	detail := p.Detail
	if p.Tool != "" {
		detail = usertext.Excerpt(usertext.Inert(p.Tool), api.MaxDetail) + ": " + detail
	}
	subject := usertext.Excerpt(p.Subject, api.MaxText)
	if p.Caution != "" {
		detail, subject = p.Caution+"\n"+detail, ""
	}
	id, err := ps.open(api.Approval{Action: string(known.Action), Capability: words, Detail: strings.ToValidUTF8(detail, "\uFFFD"), Rule: offer}, subject)
	if err != nil {
		return false, "denied, because the question could not be stored: " + err.Error()
	}
	answer := ps.await(ctx, id, words)
	ps.withdraw()
	switch {
	case answer.Reason != "":
		ps.reasons.Store(p, answer.Reason)
		return false, fmt.Sprintf("denied by %s: %s", answer.DecidedBy, answer.Reason)
	case answer.DecidedBy != "":
		return answer.State == api.ApprovalAllowed, fmt.Sprintf("%s by %s", answer.State, answer.DecidedBy)
	case answer.State == api.ApprovalExpired:
		return false, "denied, because nobody answered within " + span(ps.sessions.cfg.ApprovalTTL)
	}
	return false, "withdrawn"
}

// open stores the approval, and says in the detail of the delivery that the turn waits for it.
func (ps *permissions) open(q api.Approval, subject string) (string, error) {
	ms := ps.sessions
	return store.Write(ms.cfg.Store, func(tx *store.Tx) (string, error) {
		if halted, _ := ps.halted(tx); halted {
			return "", errors.New("the turn is being stopped")
		}
		s, _ := catalog.Load(tx, ps.wake.Session)
		q.Kind, q.Session, q.Requester, q.Workspace = api.AskPermission, s.ID, s.Title, s.Workspace
		scope := ms.scopeOf(tx, s.ID)
		if q.RuleFor, q.ForGuest = scope.Node.Name, scope.Guest; q.ForGuest && q.RuleFor == "" {
			q.Rule = "" // it would not cover the next request of this turn
		}
		if ps.wake.Room != nil {
			q.Room = ps.wake.Room.ID
		}
		id, err := ms.cfg.Approvals.Ask(tx, approval.Record{Approval: q, Handler: permissionHandler, Subject: subject}, ms.cfg.ApprovalTTL)
		if err == nil {
			ps.markAsking(tx, id, q.Capability)
		}
		return id, err
	})
}

func (ps *permissions) markAsking(tx *store.Tx, id, capability string) {
	ms, session := ps.sessions, ps.wake.Session
	catalog.ChangeActivity(tx, session, func(now *catalog.Activity) { now.Asking = id })
	ms.cfg.Inboxes.ExplainTurn(tx, session, fmt.Sprintf(
		"waiting for the person at %s to allow it to %s: `dshnode approval allow %s`", ms.cfg.Self.Name, capability, id))
}

// await waits for the answer, with the silence timeout paused and the turn's place given up.
func (ps *permissions) await(ctx context.Context, id, capability string) approval.Record {
	ms, session := ps.sessions, ps.wake.Session
	ps.monitor.record(api.EntryNotice, "", fmt.Sprintf("waiting for permission to %s; `dshnode approval allow %s` gives it", capability, id))
	ps.monitor.setWaiting(true)
	defer ps.monitor.setWaiting(false)
	ms.scheduler.releasePlace(session)
	answer, err := ms.cfg.Approvals.Wait(ctx, id)
	if err != nil {
		answer = approval.Record{}
	}
	ms.scheduler.regainPlace(ctx, session, func() {
		ms.cfg.Writer.Persist(ctx, func(tx *store.Tx) error { ms.cfg.Inboxes.ExplainTurn(tx, session, ms.whyCrowded()); return nil })
	})
	return answer
}

// withdraw ends the turn's question, answered or not.
func (ps *permissions) withdraw() {
	ms, session := ps.sessions, ps.wake.Session
	if ps.turn.Err() == nil { // or else Finish withdraws the question
		ms.cfg.Writer.Persist(ps.turn, func(tx *store.Tx) error {
			ms.cfg.Inboxes.WithdrawQuestion(tx, session)
			ms.cfg.Inboxes.ExplainTurn(tx, session, "")
			return nil
		})
	}
}

// scopeOf returns the scope of a session's running turn.
func (ms *Sessions) scopeOf(tx *store.Tx, session string) (s rule.Scope) {
	if within := trust.Confine(ms.Confiners(tx, session)); within != (api.Confinement{}) {
		w := inbox.MustLoad(tx, catalog.ActivityOf(tx, session).Running).Wake
		if s.Node = w.From.Node; w.Room != nil {
			s.Room = *w.Room
		}
		if within.Threads != "" { // whoever passed the work on
			s.Node, s.Guest = w.Thread.Guest, true
			if !ms.cfg.Trust.PassOpen(tx, s.Room.ID, s.Node.ID) { // what a stolen pass has left in the inbox must ask again
				s.Node = api.NodeRef{}
			}
		}
	}
	return s
}

// permissionDecided stores the rule that a person gave. It holds in confined turns only if the
// approval said so, since the turn may have become confined while it was open.
func (ms *Sessions) permissionDecided(tx *store.Tx, r approval.Record) error {
	if r.State != api.ApprovalAllowed || r.Rule == "" {
		return nil
	}
	patterns, err := rule.Split(engine.Action(r.Action), r.Rule)
	if err != nil {
		return err
	}
	// A rule that doesn't cover its own request is a mistake, in the pattern or in the approval's id.
	s, _ := catalog.Load(tx, r.Session)
	if !rule.Covers(ms.cfg.Engines.describe(s), patterns, engine.Permission{Action: engine.Action(r.Action), Subject: r.Subject}) {
		return api.Errorf(api.Invalid, "that rule would not cover this request, so nothing was allowed; start from the one that "+
			"`dshnode approval list` shows, or allow it with no rule")
	}
	var scope rule.Scope
	if r.RuleFor != "" {
		scope = ms.scopeOf(tx, r.Session)
	}
	if r.ForGuest && scope.Node.ID == "" {
		return api.Errorf(api.Invalid, "no rule can cover a guest's work once it has left its thread or its pass has ended, "+
			"so nothing was allowed; allow it with no rule")
	}
	return ms.cfg.Rules.Add(tx, r, patterns, scope)
}
