package api

import "time"

// SessionKind says who runs a session.
type SessionKind string

// The kinds of session.
const (
	Managed  SessionKind = "managed"  // the node runs it on an engine
	Attached SessionKind = "attached" // it lives in a program that the user started
)

// SessionState is what a session is doing.
type SessionState string

// The states of a session.
const (
	SessionIdle     SessionState = "idle"
	SessionRunning  SessionState = "running"
	SessionWaking   SessionState = "waking"
	SessionOffline  SessionState = "offline" // cold: stored, and resumed by its next message
	SessionPaused   SessionState = "paused"  // its mail waits until it is resumed
	SessionClosed   SessionState = "closed"
	SessionArchived SessionState = "archived"
	SessionMissing  SessionState = "missing"
)

// Session is one agent conversation.
type Session struct {
	ID         string       `json:"id"`
	Title      string       `json:"title"`
	Kind       SessionKind  `json:"kind"`
	Program    Program      `json:"program,omitempty"` // where an attached one lives
	Workspace  string       `json:"workspace"`         // a peer sees only the folder's name
	Preset     string       `json:"preset"`
	Engine     string       `json:"engine"`
	Model      string       `json:"model"`
	Parent     string       `json:"parent,omitempty"`
	LastActive time.Time    `json:"lastActive"`
	State      SessionState `json:"state"`
	Inbox      int          `json:"inbox"`           // messages waiting for their turn
	Retry      string       `json:"retry,omitempty"` // the id of the message whose turn a retry would run
	Usage      Tokens       `json:"usage,omitzero"`  // over all its turns, where the engine reports it
	// Finishing says that it is archived or paused, and that the turn which had started is still running.
	Finishing bool   `json:"finishing,omitzero"`
	Paused    *Pause `json:"paused,omitempty"`
	Retryable int    `json:"retryable,omitzero"` // failed and interrupted messages that can run again

	Branch    string `json:"branch,omitempty"`    // of its own worktree, which is then its workspace
	Began     string `json:"began,omitempty"`     // the commit at which that branch began
	StartedBy string `json:"startedBy,omitempty"` // the id of its lead, if it is a worker
	MaxTokens int64  `json:"maxTokens,omitzero"`  // it is paused when it and its workers have spent so many
	Spent     int64  `json:"spent,omitzero"`      // of that limit, by all who share it; a worker shares its lead's
	Uncounted bool   `json:"uncounted,omitzero"`  // it has a limit, but its engine reports no tokens
	// SharesWith has the titles of up to eight other live sessions that work in the same Git checkout.
	SharesWith []string `json:"sharesWith,omitempty"`
}

// MaxSharers bounds a SharesWith.
const MaxSharers = 8

// ExecEngine is the id of the engine that runs a command, and no model.
const ExecEngine = "exec"

// Names implements naming.Named.
func (s Session) Names() (id, name string) { return s.ID, s.Title }

// NewSession asks for a managed session. With a Command it runs on the exec engine.
type NewSession struct {
	// Manager is the peer that asks, if one does. Only the node sets it.
	Manager NodeRef `json:"-"`

	Title     string   `json:"title"`
	Workspace string   `json:"workspace"` // an absolute path
	Preset    string   `json:"preset,omitempty"`
	Model     string   `json:"model,omitempty"`
	Parent    string   `json:"parent,omitempty"`
	Command   []string `json:"command,omitempty"`
	Reply     bool     `json:"reply,omitempty"` // send the command's output back
	// Worktree gives it a Git worktree and a branch of its own, made from the workspace's repository.
	Worktree  bool  `json:"worktree,omitzero"`
	MaxTokens int64 `json:"maxTokens,omitzero"` // pause it when it and its workers have spent so many
	// Room is the id or name of a room to invite it to, as the node that is asked knows it, also if a peer makes the session.
	Room string `json:"room,omitempty"`
}

// CreatedSession is the answer to a NewSession.
type CreatedSession struct {
	Session
	Member  *Member `json:"member,omitempty"`  // in the room, where it may be held for a person's approval
	Warning string  `json:"warning,omitempty"` // that it shares its checkout
}

// Advice is what a person should know before a session is created.
type Advice struct {
	SharesWith []string `json:"sharesWith,omitempty"` // as the session would have it
	// OfferWorktree says that it would be a second agent in its checkout, and can have a worktree instead.
	OfferWorktree bool `json:"offerWorktree"`
}

// Lookup says how a direct send finds its recipient.
type Lookup string

// The ways to look a session up. The default tries the id and then the title.
const (
	LookupAuto Lookup = "auto"
	LookupID   Lookup = "id"
	LookupName Lookup = "name"
)

// Send asks to put a message straight into a session's inbox.
type Send struct {
	To   string `json:"to"`
	Text string `json:"text"` // up to 256 KiB of UTF-8; empty only with a file
	Mode Lookup `json:"mode,omitempty"`
	Peer string `json:"peer,omitempty"`
	Key  string `json:"key,omitempty"` // up to 256 bytes; sending again with the same key is safe
	As   string `json:"as,omitempty"`  // a session of this node, which the person speaks for
	Now  bool   `json:"now,omitzero"`  // interrupt the running turn, and go first
	Attach
}

// Sent is the answer to a Send. Delivered means that it reached the inbox. A message that is held or
// rejected is an answer too, and not an error: look at State.
type Sent struct {
	MessageID string        `json:"messageId"`
	From      string        `json:"from"`
	To        string        `json:"to"`
	Delivered bool          `json:"delivered"`
	State     DeliveryState `json:"state"`
	Detail    string        `json:"detail,omitempty"`
	// Warning is for whoever has just attached files. It says what the changes lack, and which files were renamed.
	Warning string `json:"warning,omitempty"`
}

// Transport says by which way a delivery came.
type Transport string

// The transports.
const (
	ViaLocal Transport = "local"
	ViaPeer  Transport = "peer"
	ViaRoom  Transport = "room"
)

// LoggedDelivery is one row of the node's log of recent deliveries. From and To are ids.
type LoggedDelivery struct {
	ID       string `json:"id"`
	From     string `json:"from"`
	FromName string `json:"fromName"`
	To       string `json:"to"`
	ToName   string `json:"toName"`
	Content
	CreatedAt time.Time     `json:"createdAt"`
	Delivered bool          `json:"delivered"`
	State     DeliveryState `json:"state"`
	Detail    string        `json:"detail,omitempty"`
	Transport Transport     `json:"transport"`
	Peer      string        `json:"peer,omitempty"` // the name of the other node, if it left or came from one
}

// EntryKind says what a line of a transcript records.
type EntryKind string

// The kinds of transcript entry.
const (
	EntryMessage EntryKind = "message" // what woke the session
	EntryOutput  EntryKind = "output"  // what the agent said
	EntryStderr  EntryKind = "stderr"  // what its program complained of
	EntryNotice  EntryKind = "notice"  // what the node has to say, such as that output was left out
	EntryThought EntryKind = "thought" // the model's reasoning
	EntryTool    EntryKind = "tool"    // a call of the tool Name, with its arguments
	EntryResult  EntryKind = "result"  // what that call returned
	EntryEnd     EntryKind = "end"     // how the turn ended
)

// Entry is one line of a session's private transcript.
type Entry struct {
	Seq   uint64    `json:"seq"`
	At    time.Time `json:"at"`
	Kind  EntryKind `json:"kind"`
	Name  string    `json:"name,omitempty"` // the sender, or the state that the turn ended in
	Text  string    `json:"text"`
	Files []File    `json:"files,omitempty"` // of the message that woke the session
	Usage Tokens    `json:"usage,omitzero"`  // in the entry that ends a turn: what the turn used
}

// Transcript is a run of a session's entries, oldest first.
type Transcript struct {
	Entries []Entry `json:"entries"`
	Cursor  uint64  `json:"cursor"` // the next `after`
	More    bool    `json:"more"`
}

// Rule says why a preset runs on its engine.
type Rule string

// The rules. The first that applies decides.
const (
	RuleDisabled Rule = "disabled"       // the switch is off, so everything runs on deepseek
	RuleSubagent Rule = "subagent"       // a session with a parent runs on deepseek
	RuleDeclared Rule = "preset"         // the preset declares its engine
	RuleMapped   Rule = "engineByPreset" // the settings give the preset an engine
	RuleSameName Rule = "name"           // an engine has the preset's id
	RuleDefault  Rule = "defaultEngine"  // nothing else applies
)

// Preset is a way to set up a session, with the engine that it now resolves to.
type Preset struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Engine      string `json:"engine"` // empty if it has an Error
	Rule        Rule   `json:"rule,omitempty"`
	Error       string `json:"error,omitempty"` // why it can't be used
}

// Engine is something that sessions can run on.
type Engine struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Ready   bool   `json:"ready"`
	Program string `json:"program,omitempty"` // the path of the program that it drives
	Missing string `json:"missing,omitempty"` // what it lacks, and how to get that
}

// Confinement is all that a session's tools may reach after a wake from a node that lacks our grant
// wake. The zero value confines nothing.
type Confinement struct {
	Room   string  `json:"room,omitempty"`   // the id of the shared room that woke it
	Sender *Member `json:"sender,omitempty"` // who woke it directly
	// Several says that an attached session has had mail from more than one such source. It reaches
	// none of them, since each could use it to reach the others.
	Several bool `json:"several,omitempty"`
	// Threads says that it works for a guest, and reaches no more of Room than these. Only an attached session has several.
	Threads Threads `json:"threads,omitempty"`
}
