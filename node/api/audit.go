package api

import (
	"slices"
	"strings"
	"time"

	"dshnode/node/usertext"
)

// AuditKind says what an audit entry is about.
type AuditKind string

// The kinds of audit entry. A room has the first nine, and the node-wide log the ninth and all after it.
const (
	AuditWake     AuditKind = "wake"
	AuditJoin     AuditKind = "join"
	AuditRemove   AuditKind = "remove"
	AuditWithdraw AuditKind = "withdraw"
	AuditTask     AuditKind = "task"
	AuditTransfer AuditKind = "transfer"
	AuditRename   AuditKind = "rename"
	AuditBrief    AuditKind = "brief"
	AuditApproval AuditKind = "approval"
	AuditPair     AuditKind = "pair" // and unpairing
	AuditGrant    AuditKind = "grant"
	AuditSend     AuditKind = "send"
	AuditManage   AuditKind = "manage"  // a peer's use of that grant
	AuditBrowser  AuditKind = "browser" // one that was let into the page, or shut out
	AuditPass     AuditKind = "pass"
)

// The actions of an introduction, of the kind AuditPair. By is the manager that makes it. On each of the two nodes, To is the
// other one. On the manager, To is the first of them, Ref is the id of the second, and Detail names it.
const (
	ActionIntroducing = "introducing" // only on the manager, before either node gets the other's ticket
	ActionIntroduced  = "introduced"
)

// AuditKinds lists every kind.
func AuditKinds() []AuditKind {
	return []AuditKind{
		AuditWake, AuditJoin, AuditRemove, AuditWithdraw, AuditTask, AuditTransfer, AuditRename, AuditBrief,
		AuditApproval, AuditPair, AuditGrant, AuditSend, AuditManage, AuditBrowser, AuditPass,
	}
}

// Party is a person or a session in an audit entry, under its names of the time.
type Party struct {
	ID   string  `json:"id"` // empty if only the name was recorded
	Name string  `json:"name"`
	Node NodeRef `json:"node"`
}

// Party returns the member as an audit entry names it.
func (m Member) Party() Party { return Party{ID: m.ID, Name: m.Alias, Node: m.Node} }

// Party returns the node's person as an audit entry names them.
func (n NodeRef) Party() Party { return Party{ID: n.ID, Name: n.Name, Node: n} }

// AuditEntry says who did what to whom. It never holds a message's text.
type AuditEntry struct {
	Seq  uint64    `json:"seq"` // of its event, which may make several entries
	At   time.Time `json:"at"`
	Kind AuditKind `json:"kind"`
	// Action is one word: a task's step, the state of an approval or a delivery, "paired", and so on.
	Action string `json:"action"`
	By     Party  `json:"by,omitzero"`
	To     Party  `json:"to,omitzero"`
	Ref    string `json:"ref,omitempty"`    // the id of the message, task or approval
	Detail string `json:"detail,omitempty"` // the capability, the grants, the reason or the new name
}

// AuditQuery selects the entries that meet all of its conditions.
type AuditQuery struct {
	After  uint64    `json:"after,omitempty"`  // the Cursor of the previous page
	Member string    `json:"member,omitempty"` // the id or name of either party
	Node   string    `json:"node,omitempty"`   // the id or name of either party's node
	Kind   AuditKind `json:"kind,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"` // not included
}

// Check refuses a query that nothing could meet.
func (q AuditQuery) Check() error {
	switch {
	case q.Kind != "" && !slices.Contains(AuditKinds(), q.Kind):
		return Errorf(Invalid, "there is no kind %q; use one of %v", usertext.Excerpt(string(q.Kind), MaxName), AuditKinds())
	case !q.Until.IsZero() && !q.Since.Before(q.Until):
		return Errorf(Invalid, "the stretch of time ends before it starts; swap its two ends")
	case len(q.Member)+len(q.Node) > MaxDetail:
		return Errorf(Limit, "no member or node has a name that long")
	}
	return nil
}

// Matches reports whether e meets the conditions other than After.
func (q AuditQuery) Matches(e AuditEntry) bool {
	among := func(ref string, names ...string) bool {
		ref = usertext.Fold(ref)
		return slices.ContainsFunc(names, func(name string) bool {
			return name != "" && (usertext.Fold(name) == ref || usertext.Fold(name) == strings.TrimPrefix(ref, "@"))
		})
	}
	return (q.Kind == "" || q.Kind == e.Kind) && !e.At.Before(q.Since) && (q.Until.IsZero() || e.At.Before(q.Until)) &&
		(q.Member == "" || among(q.Member, e.By.ID, e.By.Name, e.To.ID, e.To.Name)) &&
		(q.Node == "" || among(q.Node, e.By.Node.ID, e.By.Node.Name, e.To.Node.ID, e.To.Node.Name))
}

// AuditPage is a run of entries, oldest first. It covers a bounded stretch, so it may be empty and
// still have More.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Cursor  uint64       `json:"cursor"` // the next After
	More    bool         `json:"more"`
	Head    uint64       `json:"head"` // where the cursor will end, or 0 if that is not known
}
