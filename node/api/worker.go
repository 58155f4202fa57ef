package api

// MaxWorkers bounds the workers of one lead that are not archived.
const MaxWorkers = 8

// MaxKeptWorkers bounds all the workers of one lead, since an archived one keeps its worktree until a person deletes it.
const MaxKeptWorkers = 32

// ActionWorker is the action of the permission to start a worker, and of its rules.
const ActionWorker = "worker"

// NewWorker asks for a session that works for the caller, in a worktree of the caller's repository.
type NewWorker struct {
	Title  string `json:"title"`
	Preset string `json:"preset,omitempty"` // by default the caller's
	Room   string `json:"room"`             // the id or name of a room that the caller is in
	Task   string `json:"task,omitempty"`   // offered to the worker there, as the caller's task
}

// Worker is a session that a lead has started, and its place in the room.
type Worker struct {
	Session
	Room  RoomRef `json:"room"`
	Alias string  `json:"alias,omitempty"`
	Task  string  `json:"task,omitempty"` // the id of the task that it is offered
	// Queued says that the room's owner has yet to take it in. That and the offer then follow by themselves.
	Queued bool `json:"queued,omitzero"`
	// Repeat says that an earlier request just like this one started it. Its task was not offered again, and may have ended.
	Repeat bool `json:"repeat,omitzero"`
}
