package api

import "time"

// ApprovalKind says what an approval is about.
type ApprovalKind string

// The kinds of approval.
const (
	AskInvite      ApprovalKind = "invite"      // add one of our sessions to a room
	AskSend        ApprovalKind = "send"        // a peer's direct message to one of our sessions
	AskWrite       ApprovalKind = "write"       // an agent's write that reaches further than it may alone
	AskTransfer    ApprovalKind = "transfer"    // become the owner of a peer's room
	AskBudget      ApprovalKind = "budget"      // let agents go on waking each other
	AskPermission  ApprovalKind = "permission"  // an engine's permission prompt
	AskConfinement ApprovalKind = "confinement" // end an attached session's confinement
	AskLost        ApprovalKind = "lost"        // suspend a node that a peer reports lost
)

// ApprovalKinds returns every kind.
func ApprovalKinds() []ApprovalKind {
	return []ApprovalKind{AskInvite, AskSend, AskWrite, AskBudget, AskPermission, AskTransfer, AskConfinement, AskLost}
}

// ApprovalState says how an approval stands.
type ApprovalState string

// The states of an approval. Only ApprovalAllowed means yes.
const (
	ApprovalOpen      ApprovalState = "open"
	ApprovalAllowed   ApprovalState = "allowed"
	ApprovalDenied    ApprovalState = "denied"
	ApprovalExpired   ApprovalState = "expired"
	ApprovalCancelled ApprovalState = "cancelled" // what it asked about has gone
)

// Approval is a stored question that only a person may answer.
type Approval struct {
	ID         string        `json:"id"`
	Kind       ApprovalKind  `json:"kind"`
	Node       NodeRef       `json:"node"`       // the node that is affected
	Requester  string        `json:"requester"`  // the name of who asks
	Capability string        `json:"capability"` // what is asked for, in words that a room may see
	Detail     string        `json:"detail"`     // for those who may decide, and nobody else
	State      ApprovalState `json:"state"`
	ExpiresAt  time.Time     `json:"expiresAt"`
	Room       string        `json:"room,omitempty"`    // the room that sees it
	Session    string        `json:"session,omitempty"` // the session that it concerns
	Action     string        `json:"action,omitempty"`  // of a permission: read, write, execute, fetch, worker or other
	DecidedBy  string        `json:"decidedBy,omitempty"`
	// Task is set if a held write is its session's report on the task that woke it. Its room sees it as open until it is done.
	Task string `json:"task,omitempty"`
	// Rule is the pattern that allowing a permission always would store or, in the answer, has stored.
	// Like Detail, it is only for those who may decide.
	Rule string `json:"rule,omitempty"`
	// RuleFor names the node whose confined turns, in this room, a rule would hold for too.
	RuleFor string `json:"ruleFor,omitempty"`
	// ForGuest says that the session works for a guest. RuleFor then names that guest, or is empty if no rule can cover the turn.
	ForGuest bool `json:"forGuest,omitzero"`
	// Workspace is where a permission would be used. It too is only for those who may decide.
	Workspace string `json:"workspace,omitempty"`
	// Futile marks a held write that can only be denied. It too is only for those who may decide.
	Futile bool `json:"futile,omitzero"`
	// PeerSession takes the place of Session in a peer's approval, whose word for an id could be one of ours.
	PeerSession string    `json:"peerSession,omitempty"`
	EndedAt     time.Time `json:"endedAt,omitzero"` // in the lists of those that ended lately
	Asked       time.Time `json:"asked,omitzero"`   // when it opened; a room's copy has the time of its event instead
}

// Public returns the approval without what only those who may decide it see.
func (a Approval) Public() Approval {
	a.Detail, a.Rule, a.RuleFor, a.Workspace, a.Futile, a.ForGuest = "", "", "", "", false, false
	return a
}

// StandingRule is a standing permission of a session's. It holds in unconfined turns and, if it has a Node,
// in those that this node's members start from Room, or directly if there is no Room.
type StandingRule struct {
	ID         string  `json:"id"`
	Session    string  `json:"session"`
	Title      string  `json:"title"` // the session's
	Action     string  `json:"action"`
	Capability string  `json:"capability"` // the action in words
	Pattern    string  `json:"pattern"`
	Node       NodeRef `json:"node,omitzero"`
	Room       RoomRef `json:"room,omitzero"`
	Guest      bool    `json:"guest,omitzero"` // Node is a guest, and the rule holds in the turns that work for its pass
	// GivenBy is the peer whose person gave it, with the grant approve. It is absent if this node's did.
	GivenBy NodeRef   `json:"givenBy,omitzero"`
	GivenAt time.Time `json:"givenAt,omitzero"` // only with GivenBy
}
