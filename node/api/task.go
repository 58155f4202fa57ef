package api

import "time"

// TaskState is how a task stands.
type TaskState string

// The states of a task. The last four are endings.
const (
	TaskOffered   TaskState = "offered"
	TaskAccepted  TaskState = "accepted"
	TaskDone      TaskState = "done"
	TaskFailed    TaskState = "failed"
	TaskDeclined  TaskState = "declined"
	TaskCancelled TaskState = "cancelled"
)

// Open reports whether the task has not ended.
func (s TaskState) Open() bool { return s == TaskOffered || s == TaskAccepted }

// TaskAction is a step in a task's life.
type TaskAction string

// The steps. The offerer or the owner's person may cancel, and only the assignee takes the others.
const (
	Offer   TaskAction = "offer"
	Accept  TaskAction = "accept"
	Report  TaskAction = "progress"
	Hand    TaskAction = "hand"
	Finish  TaskAction = "done"
	Fail    TaskAction = "fail"
	Decline TaskAction = "decline"
	Cancel  TaskAction = "cancel"
)

// TaskRequest asks to take a step. Each step is a message in the room, and is posted like one.
type TaskRequest struct {
	Action TaskAction `json:"action"`
	Task   string     `json:"task,omitempty"` // empty for an offer
	To     string     `json:"to,omitempty"`   // for an offer or a hand
	Text   string     `json:"text,omitempty"` // the task, the progress, the result or the reason
	Key    string     `json:"key,omitempty"`  // makes it safe to send again
	As     string     `json:"as,omitempty"`   // a session of this node, which the person speaks for
	Attach
}

// TaskStep marks a message as a step of a task, whose id is that of the message that offered it.
type TaskStep struct {
	ID     string     `json:"id"`
	Action TaskAction `json:"action"`
	// State and Assignee are as the step left them. They are empty until it is committed.
	State    TaskState `json:"state,omitempty"`
	Assignee Member    `json:"assignee,omitzero"`
}

// Task is a piece of work that one member has at a time.
type Task struct {
	ID       string    `json:"id"`
	Seq      uint64    `json:"seq"`
	State    TaskState `json:"state"`
	Text     string    `json:"text"`
	Offerer  Member    `json:"offerer"`
	Assignee Member    `json:"assignee"`
	Result   string    `json:"result"` // the text of its ending
	// Detail says what an open task waits for. Stuck says that only a person can get it moving.
	Detail    string      `json:"detail,omitempty"`
	Stuck     bool        `json:"stuck,omitempty"`
	Delivery  *Delivery   `json:"delivery,omitempty"`  // to the assignee, if that is a session
	Approvals []Approval  `json:"approvals,omitempty"` // that the assignee waits for
	History   []TaskEvent `json:"history"`             // the offer, and the newest 200 steps after it
	Queued    bool        `json:"queued,omitempty"`    // the step just taken is still in this node's outbox
	Stale     bool        `json:"stale,omitempty"`     // from a link's cache
	Cause     string      `json:"cause,omitempty"`     // why it is stale
	Stopping  bool        `json:"stopping,omitempty"`  // it is cancelled, and its assignee's turn has yet to stop
	Cursor    uint64      `json:"cursor"`              // to wait for a change
	// Unreported says that its assignee's turn ended with no report, and that nothing is under way which could lead to one.
	// Answer is then what the assignee last answered in prose, if anything.
	Unreported bool   `json:"unreported,omitzero"`
	Answer     string `json:"answer,omitempty"`
	Files      []File `json:"files,omitempty"` // of its offer
	// QueuedStep comes with Queued, in the answer to a step. It is the id of that step's message.
	QueuedStep string `json:"queuedStep,omitempty"`
	// Unsent are this node's later steps that are queued or were refused, without their texts.
	Unsent []Message `json:"unsent,omitempty"`
	// Warning is for whoever has just attached files. It says what the changes lack, and which files were renamed.
	Warning string `json:"warning,omitempty"`
}

// TaskEvent is one step in a task's history. Its text is the start of its message's.
type TaskEvent struct {
	Seq      uint64     `json:"seq"`
	Message  string     `json:"message"`
	At       time.Time  `json:"at"`
	Action   TaskAction `json:"action"`
	By       Member     `json:"by"`
	Assignee Member     `json:"assignee"`
	Text     string     `json:"text"`
	Files    []File     `json:"files,omitempty"`
	// Withdrawn says that its text has been erased.
	Withdrawn bool `json:"withdrawn,omitzero"`
	// Withdrawing says that this node has queued the withdrawal of its text.
	Withdrawing bool `json:"withdrawing,omitzero"`
}

// TaskFilter selects some of a room's tasks. The empty one selects all.
type TaskFilter string

// The filters.
const (
	OpenTasks  TaskFilter = "open"
	EndedTasks TaskFilter = "ended"
)

// TaskPage is a run of a room's tasks, newest first. Pass Cursor as the next `before`.
type TaskPage struct {
	Tasks  []Task `json:"tasks"`
	Cursor uint64 `json:"cursor"`
	More   bool   `json:"more"`
	Stale  bool   `json:"stale"`
	Cause  string `json:"cause,omitempty"` // why it is stale
	Total  int    `json:"total,omitzero"`  // with a filter: how many it selects, on all pages
}

// TaskWake says that a wake is about a task. If the task is open, the woken session now has it, and
// the wake's text is the task's. Otherwise the session offered it, and the text is how it ended.
type TaskWake struct {
	ID        string    `json:"id"`
	State     TaskState `json:"state"`
	Offerer   string    `json:"offerer"`             // an alias
	Note      string    `json:"note,omitempty"`      // the start of what was said on handing it over
	NoteFiles []File    `json:"noteFiles,omitempty"` // the files that came with that
}
