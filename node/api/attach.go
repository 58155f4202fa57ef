package api

import (
	"encoding/json"
	"time"
)

// Program is a kind of program in which attached sessions live.
type Program string

// The programs.
const (
	ClaudeCode Program = "claude-code"
	Codex      Program = "codex"
	Gemini     Program = "gemini"
	Opencode   Program = "opencode"
	DSH        Program = "dsh"
	AnyMCP     Program = "mcp" // any other client of `dshnode mcp`
)

// AttachRequest says that a conversation exists in a program, and how it stands. Program and
// Conversation name one session for good. Any other field that is left out changes nothing. With
// no Conversation it only makes Process known, and there is no session.
type AttachRequest struct {
	Program      Program `json:"program"`
	Conversation string  `json:"conversation,omitempty"` // the program's id for it
	// Process names the program's process. By it the node knows that program's shells.
	Process string `json:"process,omitempty"`
	// Continues says that a new conversation is to keep the session of Process's last one, as after /clear.
	Continues bool `json:"continues,omitzero"`
	// Follows says that Conversation may be out of date: the session is that of Process's latest
	// conversation, now and later, and Conversation counts only if there has been none.
	Follows bool `json:"follows,omitzero"`

	// Title is the program's own title. Without one, a new session is named after its program.
	Title     string       `json:"title,omitempty"`
	Workspace string       `json:"workspace,omitempty"`
	State     SessionState `json:"state,omitempty"` // idle, running, or offline for a cold one
	Archived  *bool        `json:"archived,omitzero"`
	// ReportsTyping promises that the node is told whenever the user types. It holds until the session closes.
	ReportsTyping bool `json:"reportsTyping,omitzero"`

	// Presence is the connection that keeps the session open.
	Presence string `json:"presence,omitempty"`
	// Wakes says that Presence will wake the session when it has mail. It replaces any other that did.
	Wakes bool `json:"wakes,omitzero"`
	// WhyNoWake tells senders why nothing wakes the session, while that is so.
	WhyNoWake string `json:"whyNoWake,omitempty"`
}

// AttachAnswer is the answer to an AttachRequest.
type AttachAnswer struct {
	Session Session `json:"session"` // empty if no conversation was named
	Token   string  `json:"token"`   // speaks as the session
	// Wakeable says that something wakes the session, now or after its turn.
	Wakeable bool    `json:"wakeable"`
	Open     *Letter `json:"open,omitempty"` // a tracked claim that has not been settled
	// Waiting has the bylines of the first messages that wait, without repeats.
	Waiting []string `json:"waiting,omitempty"`
}

// NoticeKind says what a presence is being told.
type NoticeKind string

// The kinds of notice.
const (
	NoticeHello    NoticeKind = "hello"    // the first; it gives the presence's id
	NoticeMail     NoticeKind = "mail"     // a session that it wakes has mail to claim
	NoticeReplaced NoticeKind = "replaced" // it no longer wakes this session
)

// Notice is one line of a presence's stream.
type Notice struct {
	Kind     NoticeKind `json:"kind"`
	Presence string     `json:"presence,omitempty"`
	Session  string     `json:"session,omitempty"`
}

// Claim asks for an attached session's waiting mail.
type Claim struct {
	// Tracked takes one message, which stays open until a Progress settles it. Otherwise all that
	// fit into MaxBytes are taken, and are `handed` at once.
	Tracked bool `json:"tracked,omitzero"`
	// MaxBytes bounds the prompts together, though the first always comes whole. 0 means 512 KiB.
	MaxBytes int `json:"maxBytes,omitzero"`
}

// Mail is what a Claim took. The node never gives it again by itself.
type Mail struct {
	Letters []Letter `json:"letters"`
	Left    int      `json:"left"` // messages that still wait
}

// Letter is one message as the model must get it, or the node's reminder to answer earlier ones.
type Letter struct {
	Claim     string `json:"claim"` // differs for each hand-over, also of the same message
	MessageID string `json:"messageId"`
	Prompt    string `json:"prompt"`
	Running   bool   `json:"running,omitzero"` // in AttachAnswer.Open: the program has reported it running
	// Byline tells the program's user who wrote, and where. It is one line with nothing that a program would expand.
	Byline string `json:"byline"`
}

// Progress is what a program says of a tracked claim. State is running, done, failed, interrupted or
// handed; or delivered if the program certainly did not take it, which puts it back in the inbox.
type Progress struct {
	Claim  string        `json:"claim"`
	State  DeliveryState `json:"state"`
	Detail string        `json:"detail,omitempty"` // senders see it
}

// TurnEnd says that a program's turn has ended, and with it the work on the messages that are `handed`.
type TurnEnd struct {
	Program Program `json:"program"`
	// Conversation names the session or, if it is left out, Process does by its latest conversation.
	Conversation string `json:"conversation,omitempty"`
	Process      string `json:"process,omitempty"`

	State  DeliveryState `json:"state"`            // done, failed or interrupted
	Detail string        `json:"detail,omitempty"` // of a bad ending; senders see it
	ByUser bool          `json:"byUser,omitzero"`  // its user interrupted it
	// At is when it ended, if not just now. What was handed over later belongs to another turn.
	At time.Time `json:"at,omitzero"`
	// Continues says that the caller can give the model a reminder at once. Otherwise one waits to be claimed.
	Continues bool `json:"continues,omitzero"`
	// WhyNoWake tells senders why the program takes no wake until its next turn has ended.
	WhyNoWake string `json:"whyNoWake,omitempty"`
}

// TurnEndAnswer is the answer to a TurnEnd.
type TurnEndAnswer struct {
	// Reminder is for the model, and is not given again. It holds none of a peer's words, so it may be a prompt.
	Reminder string `json:"reminder,omitempty"`
}

// MaxAncestors bounds a Shell.
const MaxAncestors = 64

// Shell is what a command knows of where it runs.
type Shell struct {
	Ancestors []string `json:"ancestors,omitempty"` // processes, nearest first
	// Marks has each program whose variables are set, with the conversation that they name, if any.
	Marks map[Program]string `json:"marks,omitempty"`
	// Terminal says that a person could be typing here.
	Terminal bool `json:"terminal,omitzero"`
}

// Identity says as whom a Shell speaks. With no Token it is the person's.
type Identity struct {
	Token string `json:"token,omitempty"`
}

// Tool is the definition of one of the agents' tools.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
}

// ToolResult is what a model is to see of its call.
type ToolResult struct {
	Text    string `json:"text"`
	IsError bool   `json:"isError"`
}
