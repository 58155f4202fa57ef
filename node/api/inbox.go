package api

import "time"

// InboxKind says what sort of thing waits for the person.
type InboxKind string

// The kinds of item, in the order in which they are listed.
const (
	InboxApproval InboxKind = "approval"
	InboxLost     InboxKind = "lost"     // a node is suspended, since a peer has reported it lost
	InboxDeed     InboxKind = "deed"     // what a lost node did here, which still stands
	InboxPaused   InboxKind = "paused"   // a session takes no turn
	InboxTask     InboxKind = "task"     // nobody is working on an open task
	InboxDelivery InboxKind = "delivery" // a delivery ended badly
	InboxRefused  InboxKind = "refused"  // a room would not take a queued post
	InboxMention  InboxKind = "mention"  // an unread mention, or an unread direct message
)

// InboxKinds returns every kind, in that order.
func InboxKinds() []InboxKind {
	return []InboxKind{InboxApproval, InboxLost, InboxDeed, InboxPaused, InboxTask, InboxDelivery, InboxRefused, InboxMention}
}

// InboxItem is one thing that waits for a node's person.
type InboxItem struct {
	Kind    InboxKind `json:"kind"`
	Room    string    `json:"room"`    // its room's name; empty if it has none
	Summary string    `json:"summary"` // one line, without any message's text
	Since   time.Time `json:"since"`
	ID      string    `json:"id"` // the same for as long as it waits
	// Command deals with it, and is safe to paste into a shell.
	Command string `json:"command"`
	// RunOn names the node on which Command must be run, if the caller's own can't do it.
	RunOn string `json:"runOn,omitempty"`
	// Stale says why it may have been dealt with already.
	Stale string `json:"stale,omitempty"`

	RoomID   string `json:"roomId,omitempty"`
	Message  string `json:"message,omitempty"` // a message's id
	Seq      uint64 `json:"seq,omitempty"`     // its place in the room
	Task     string `json:"task,omitempty"`
	Approval string `json:"approval,omitempty"`
	From     Member `json:"from,omitzero"` // who wrote the message, or offered the task
	To       Member `json:"to,omitzero"`   // the recipient, the assignee, or the session that is paused
	// TaskState is set if a mention gives the person Task, or ends one that they offered. It is the state that it left that in.
	TaskState TaskState `json:"taskState,omitempty"`
	// Node is where an approval waits, or the managed peer that the item comes from.
	Node NodeRef `json:"node,omitzero"`
	// Text is the start of a mention, a refused post or a task. Reading one item gives all of a mention.
	Text   string        `json:"text,omitempty"`
	State  DeliveryState `json:"state,omitempty"`  // how the delivery ended
	Detail string        `json:"detail,omitempty"` // the reason
	Until  time.Time     `json:"until,omitzero"`   // when a pause ends by itself, or an approval expires
	// MaxTokens is set if a session has spent its tokens. It is a limit that would give it as many again.
	MaxTokens int64 `json:"maxTokens,omitzero"`
	// ByHand says that a person paused the session, and no limit.
	ByHand bool `json:"byHand,omitzero"`
	// Futile says that the approval can only be denied.
	Futile bool `json:"futile,omitzero"`
	// Lost is the node that was reported lost by From, or that did Deed. To is then the person of the node where that is so.
	Lost NodeRef `json:"lost,omitzero"`
	Deed Deed    `json:"deed,omitzero"`
	// Paired says that the lost node has yet to be confirmed or removed.
	Paired bool `json:"paired,omitzero"`
	// Retry says that the delivery of Message can be run again.
	Retry bool `json:"retry,omitzero"`
}

// Happened returns the time to show. A deed has waited only since the loss, but its own time says whose it was.
func (it InboxItem) Happened() time.Time {
	if it.Deed.At.IsZero() {
		return it.Since
	}
	return it.Deed.At
}

// Dismissible reports whether the item can be cleared without being dealt with. The others have a
// remedy that always works: an answer, a resume, a discard or an unpairing.
func (it InboxItem) Dismissible() bool {
	return it.Kind == InboxTask || it.Kind == InboxDelivery || it.Kind == InboxMention || it.Kind == InboxDeed ||
		it.Kind == InboxLost && !it.Paired
}

// Inbox is all that waits for a node's person, there and on the peers that it manages.
type Inbox struct {
	Items   []InboxItem `json:"items"`            // by kind, and then oldest first
	Omitted int         `json:"omitted,omitzero"` // older items that did not fit
	Cursor  uint64      `json:"cursor"`           // the next `since`; it tells lists apart, and has no order
}

// Dismissal asks to clear items of the inbox: those with these ids, or all that can be cleared.
type Dismissal struct {
	IDs []string `json:"ids,omitempty"` // for a mention, its message's id will do
	All bool     `json:"all,omitzero"`
}

// Dismissed is the answer to a Dismissal.
type Dismissed struct {
	Dismissed int `json:"dismissed"`
	Left      int `json:"left"` // items that still wait
}
