package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
)

// heldFor is the longest that an approval which has ended keeps its place among those that wait.
const heldFor = time.Minute

// card is an approval as it is shown.
type card struct {
	api.Approval
	Mine       bool // this node's person may decide it now
	Held       bool // it has ended, and still has its place among those that wait
	Lines      []passage
	RoomName   string // set where the card stands outside its room
	Transcript string // the address of its session, if the person may read that
	Within     string // the task whose card holds it
}

// Prompt reports whether it is an agent's permission prompt, which takes a rule or a reason.
func (c card) Prompt() bool { return c.Kind == api.AskPermission }

// FixedRule reports whether it takes no rule but the one that it offers, if any.
func (c card) FixedRule() bool { return c.Action == api.ActionWorker || c.ForGuest && c.RuleFor == "" }

// RuleRows is how many lines its rule has.
func (c card) RuleRows() int { return strings.Count(c.Rule, "\n") + 1 }

func withApprovalID(id string) func(api.Approval) bool {
	return func(a api.Approval) bool { return a.ID == id }
}

// card takes the node's own record of an approval if there is one, since a room's lacks the detail.
func (f *frame) card(a api.Approval) card {
	c := card{Approval: a}
	if i := slices.IndexFunc(f.Ended, withApprovalID(a.ID)); i >= 0 {
		c.Approval = f.Ended[i]
	} else if i := slices.IndexFunc(f.Approvals, withApprovalID(a.ID)); i >= 0 && a.State == api.ApprovalOpen {
		c.Approval, c.Mine = f.Approvals[i], true
	}
	c.Node, c.ExpiresAt, c.EndedAt = f.named(c.Node), f.Local(c.ExpiresAt), f.Local(c.EndedAt)
	c.Lines = passages(f.detail(c.Approval))
	if i := slices.IndexFunc(f.Rooms, func(r api.Room) bool { return r.ID == c.Room }); i >= 0 && c.Room != f.ID {
		c.RoomName = f.Rooms[i].Name
	}
	if session := f.sessionAddress(c.Node.ID, cmp.Or(c.PeerSession, c.Session)); f.View != "session" {
		c.Transcript = session
	}
	return c
}

// sessionAddress is empty unless the person may read the session.
func (f *frame) sessionAddress(node, session string) string {
	if session == "" || !f.Manages(node) {
		return ""
	}
	view := url.Values{"id": {session}}
	if node != f.Self.ID {
		view.Set("on", node)
	}
	return "session?" + view.Encode()
}

// detail translates only the node's own words, and never a command or a message.
func (f *frame) detail(a api.Approval) string {
	kind := a.Kind
	if a.Action == api.ActionWorker {
		kind = api.AskWrite // it reads as it does when it is held
	}
	switch kind {
	case api.AskInvite, api.AskBudget, api.AskTransfer, api.AskConfinement, api.AskLost:
		return f.said(a.Detail)
	case api.AskWrite:
		if intro, text, ok := strings.Cut(a.Detail, "\n"); ok {
			return f.said(intro) + "\n" + text
		}
		return f.said(a.Detail)
	default:
		return a.Detail
	}
}

// passage is a stretch of a detail, and the number of blank lines that follow it.
type passage struct {
	Text  string
	Blank int
}

var blankLines = regexp.MustCompile(`\n(?:[\t\r\p{Z}\x{2800}]*\n){3,}`)

// passages counts runs of blank lines instead of showing them, since they make a text look finished.
func passages(detail string) (list []passage) {
	done := 0
	for _, run := range blankLines.FindAllStringIndex(detail, -1) {
		list = append(list, passage{visible(detail[done:run[0]]), strings.Count(detail[run[0]:run[1]], "\n") - 1})
		done = run[1]
	}
	if done < len(detail) {
		list = append(list, passage{Text: visible(detail[done:])})
	}
	return list
}

// waiting returns the cards of the open approvals among known. One that has ended keeps the place that it
// has in the browser for as long as that keeps another from moving.
func (f *frame) waiting(known []api.Approval) []card {
	var ids []string
	for _, a := range known {
		if a.State == api.ApprovalOpen {
			ids = append(ids, a.ID)
		}
	}
	if slices.ContainsFunc(f.shown, func(id string) bool { return slices.Contains(ids, id) }) {
		ids = append(slices.Clone(f.shown), ids...)
	}
	var cards []card
	for _, id := range ids {
		i := slices.IndexFunc(known, withApprovalID(id))
		if i < 0 || hasCard(cards, id) {
			continue
		}
		c := f.card(known[i])
		if c.Held = c.State != api.ApprovalOpen; !c.Held || time.Since(c.EndedAt) < heldFor {
			cards = append(cards, c)
		}
	}
	return cards
}

func hasCard(cards []card, id string) bool {
	return slices.ContainsFunc(cards, func(c card) bool { return c.ID == id })
}

type approvalsView struct {
	Waiting, Recent []card
	Rules           []api.StandingRule
}

func (s *site) approvals(r *http.Request, f *frame) (_ any, err error) {
	v := approvalsView{Waiting: f.waiting(slices.Concat(f.Ended, f.Approvals))}
	for _, a := range f.Ended {
		if !hasCard(v.Waiting, a.ID) {
			v.Recent = append(v.Recent, f.card(a))
		}
	}
	v.Rules, err = s.node.Rules(r.Context())
	return v, err
}

func (s *site) revoke(ctx context.Context, f form) (outcome, error) {
	return done(s.node.Revoke(ctx, f.Get("rule")))
}

// decide calls an answer late only if the approval had ended. An open one can meet a conflict too:
// the write that it holds may be impossible, or may fail.
func (s *site) decide(ctx context.Context, f form) (outcome, error) {
	open, err := s.node.Approvals(ctx)
	if err != nil {
		return outcome{}, err
	}
	switch verdict := f.Get("verdict"); verdict {
	case "always":
		_, err = s.node.AllowByRule(ctx, f.Get("id"), f.Get("rule"))
	case "allow":
		_, err = s.node.Decide(ctx, f.Get("id"), true)
	case "deny":
		_, err = s.node.Deny(ctx, f.Get("id"), f.Get("reason"))
	default:
		err = api.Errorf(api.Invalid, "%q is not a decision; choose allow, always or deny", verdict)
	}
	if api.CodeOf(err) == api.Conflict && !slices.ContainsFunc(open, withApprovalID(f.Get("id"))) {
		return outcome{Error: f.say("approval.late", f.said(err))}, nil
	}
	return outcome{}, err
}
