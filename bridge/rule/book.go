package rule

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	rules = store.Key("b/rule/") // session, id → api.StandingRule, without its title and capability

	maxRules = 1000 // of one session
)

// Config is what a Book needs.
type Config struct {
	Store *store.Store
	Self  api.NodeRef
	// PassOpen reports whether a guest is still in its room. Once it is not, its rules hold in unconfined turns alone.
	PassOpen func(tx *store.Tx, room, guest string) bool
	// Audit is told of each change of a rule, in its transaction. It may be nil.
	Audit func(*store.Tx, api.AuditEntry)
}

// Book keeps the rules that the person has given to sessions.
type Book struct{ cfg Config }

// NewBook returns the rules that are in the store.
func NewBook(cfg Config) *Book { return &Book{cfg} }

// Scope is the confined turns in which a rule holds. Every rule holds in unconfined ones, whose scope is zero.
type Scope struct {
	Node api.NodeRef
	Room api.RoomRef
	// Guest says that the turn works for a guest, which Node then is. With no Node, no rule holds.
	Guest bool
}

// StartWorker is api.ActionWorker in words. No engine can ask for that action.
const StartWorker = "start a worker"

// Capability says an action in words that a room may see. One that we don't know counts as Other.
func Capability(action engine.Action) (engine.Action, string) {
	switch action {
	case engine.Read:
		return action, "read files outside its workspace"
	case engine.Write:
		return action, "write files"
	case engine.Execute:
		return action, "run a command"
	case engine.Fetch:
		return action, "reach the network"
	default:
		return engine.Other, "use another tool"
	}
}

// Patterns returns the patterns that hold for an action in a session's turn of scope s.
func (*Book) Patterns(tx *store.Tx, session string, action engine.Action, s Scope) (patterns []string) {
	for _, r := range store.All[api.StandingRule](tx, rules.Str(session)) {
		if r.Action == string(action) && (s == Scope{} || r.Node.ID == s.Node.ID && r.Room.ID == s.Room.ID && r.Guest == s.Guest) {
			patterns = append(patterns, r.Pattern)
		}
	}
	return patterns
}

// Add stores a rule for each of the patterns with which a person has answered the approval a.
func (b *Book) Add(tx *store.Tx, a approval.Record, patterns []string, s Scope) error {
	if len(store.All[api.StandingRule](tx, rules.Str(a.Session)))+len(patterns) > maxRules {
		return api.Errorf(api.Limit, "a session can have %d rules; see `dshnode approval rules`, and revoke some", maxRules)
	}
	for _, pattern := range patterns {
		r := api.StandingRule{Session: a.Session, Action: a.Action, Pattern: pattern}
		remove(tx, r) // the same rule for unconfined turns alone is a part of this one
		r.Node, r.Room, r.Guest = s.Node, s.Room, s.Guest
		if a.Decider != "" && a.Decider != b.cfg.Self.ID {
			r.GivenBy, r.GivenAt = api.NodeRef{ID: a.Decider, Name: a.DecidedBy}, time.Now().UTC()
		}
		r = put(tx, r)
		b.audit(tx, "rule made", api.NodeRef{ID: a.Decider, Name: a.DecidedBy}, r)
	}
	return nil
}

// List returns every session's rules, by title.
func (b *Book) List() ([]api.StandingRule, error) {
	return store.Read(b.cfg.Store, func(tx *store.Tx) ([]api.StandingRule, error) {
		all := []api.StandingRule{}
		for _, r := range store.All[api.StandingRule](tx, rules) {
			if r.Guest && !b.cfg.PassOpen(tx, r.Room.ID, r.Node.ID) {
				r.Node, r.Room, r.Guest = api.NodeRef{}, api.RoomRef{}, false
			}
			all = append(all, describe(tx, r))
		}
		slices.SortStableFunc(all, func(x, y api.StandingRule) int {
			return cmp.Or(strings.Compare(x.Title, y.Title), strings.Compare(x.Action, y.Action), strings.Compare(x.Pattern, y.Pattern))
		})
		return all, nil
	})
}

// GivenBy returns the rules that a peer's person has given. It leaves out their patterns, which may quote commands.
func (*Book) GivenBy(tx *store.Tx, peer string) (deeds []api.Deed) {
	for _, r := range store.All[api.StandingRule](tx, rules) {
		if r.GivenBy.ID == peer {
			r = describe(tx, r)
			deeds = append(deeds, api.Deed{Kind: api.DeedRule, ID: r.ID, Name: r.Title, Detail: r.Capability, At: r.GivenAt})
		}
	}
	return deeds
}

// Revoke ends a rule, for a running turn too.
func (b *Book) Revoke(id string) (api.StandingRule, error) {
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.StandingRule, error) {
		all := store.All[api.StandingRule](tx, rules)
		var ids []string
		for _, r := range all {
			ids = append(ids, r.ID)
		}
		whole, err := naming.CompleteID(slices.Values(ids), id, "rule", nil)
		if err != nil {
			return api.StandingRule{}, err
		}
		at := slices.Index(ids, cmp.Or(whole, usertext.Fold(id)))
		if at < 0 {
			return api.StandingRule{}, api.Errorf(api.NotFound, "there is no rule %q; see `dshnode approval rules`", usertext.Excerpt(id, api.MaxName))
		}
		remove(tx, all[at])
		b.audit(tx, "rule revoked", b.cfg.Self, all[at])
		return describe(tx, all[at]), nil
	})
}

// Forget deletes the rules of a deleted session, and reports whether it has finished.
func (*Book) Forget(tx *store.Tx, session string) bool {
	tx.Notify(api.TopicApproval, "")
	return tx.DeleteAll(rules.Str(session))
}

// Unscope makes the rules that held in a node's confined turns hold in unconfined ones alone.
func (*Book) Unscope(tx *store.Tx, node string) {
	for _, r := range store.All[api.StandingRule](tx, rules) {
		if r.Node.ID == node {
			remove(tx, r)
			put(tx, api.StandingRule{Session: r.Session, Action: r.Action, Pattern: r.Pattern, GivenBy: r.GivenBy, GivenAt: r.GivenAt})
		}
	}
}

// idOf is derived, so a rule that is given twice is one.
func idOf(r api.StandingRule) string {
	return api.RuleID.Derive(r.Session, r.Action, r.Pattern, r.Node.ID, r.Room.ID)
}

func put(tx *store.Tx, r api.StandingRule) api.StandingRule {
	r.ID = idOf(r)
	tx.Put(rules.Str(r.Session).Str(r.ID), r)
	tx.Notify(api.TopicApproval, r.ID)
	return r
}

func remove(tx *store.Tx, r api.StandingRule) {
	tx.Delete(rules.Str(r.Session).Str(idOf(r)))
	tx.Notify(api.TopicApproval, idOf(r))
}

// audit leaves out the pattern, which may quote a command.
func (b *Book) audit(tx *store.Tx, action string, by api.NodeRef, r api.StandingRule) {
	if r = describe(tx, r); b.cfg.Audit != nil {
		b.cfg.Audit(tx, api.AuditEntry{
			Kind: api.AuditApproval, Action: action, By: by.Party(), To: api.Party{ID: r.Session, Name: r.Title, Node: b.cfg.Self}, Ref: r.ID, Detail: r.Capability,
		})
	}
}

func describe(tx *store.Tx, r api.StandingRule) api.StandingRule {
	r.Title = catalog.TitleOf(tx, r.Session)
	if _, r.Capability = Capability(engine.Action(r.Action)); r.Action == api.ActionWorker {
		r.Capability = StartWorker
	}
	return r
}

// Repair deletes the rules of the sessions that damage has taken.
func Repair(s *store.Store, lostSessions []string) error {
	for _, id := range lostSessions {
		if err := s.Clear(rules.Str(id)); err != nil {
			return err
		}
	}
	return nil
}
