// Package engine defines what runs a session's turns, and owns the presets and the switch that picks
// an engine by preset. Each engine is a sub-package.
//
// An engine gets a prompt, a model, its own settings and a way to ask for permission. It never
// hears of presets, rooms or inboxes, and keeps no queue: the node gives an agent one turn at a
// time, and never opens two agents for one session.
package engine

import (
	"context"
	"time"

	"dshnode/node/api"
)

// Engine starts agents of one kind.
type Engine interface {
	// ID is the engine's name in settings and in a session's record.
	ID() string
	// Open starts a session's agent, or resumes it if it has run before. It runs no turn. ctx bounds
	// the opening alone.
	Open(ctx context.Context, s Session) (Agent, error)
}

// Forgetter is an Engine that keeps conversations in their StateDir, and can erase from them.
type Forgetter interface {
	// Forget takes these texts out of a session's conversation, and reports whether it had any. It may
	// be called during a turn, and is then called again after it.
	Forget(stateDir string, what []api.Erasure) (found bool, err error)
}

// Session is what an engine knows of the conversation that it runs.
type Session struct {
	ID           string
	Workspace    string   // the folder to work in
	StateDir     string   // a private folder for what the engine must remember; it may not exist yet
	FilesDir     string   // has those of the session's copies of files that the turn may read unasked, though they are in Home
	Model        string   // empty for the engine's default
	Instructions string   // the system prompt, if there is one
	Command      []string // for exec: what to run
	Reply        bool     // for exec: its output is the reply
	Env          []string // the whole environment for its programs, with the node's home and its token
	Home         string   // the node's home, which an engine's own tools must never write, nor read outside FilesDir
	Tools        []Tool   // the node's tools, for an engine that runs in this process
	MCP          Server   // the same tools, for an engine's program

	UserServers  []UserServer // the user's own MCP servers, whose every call needs permission
	RelayCommand []string     // serves one of them to an engine's program; see Relays
}

// Agent is one open conversation.
type Agent interface {
	// Run takes one turn. When ctx ends it stops the turn and all that the turn started, and then
	// returns. After an error the node closes the agent, and opens a new one for the next turn.
	Run(ctx context.Context, t Turn) (Result, error)
	// Close ends the agent's processes. The conversation can be opened again.
	Close() error
}

// Turn is one message for an agent.
type Turn struct {
	// Wake is the message, with its raw text.
	Wake api.Wake
	// Files are the session's copies of the message's files, all in one folder. Prompt names them.
	Files []api.LocalFile
	// Prompt is the message as a model must get it. It starts with a line of the node's own.
	Prompt string
	// Earlier is the prompt that began the turn, if Prompt only tells it to go on after a pause.
	Earlier string
	// Ask puts a permission prompt to a person and blocks until it is answered, the answer is late,
	// or ctx ends. Only true is a yes. It is safe for concurrent use until Run returns.
	Ask func(ctx context.Context, p Permission) bool
	// Reason returns the words with which a person denied p, if they gave any, for the engine to pass
	// on to its model. It may be nil.
	Reason func(p Permission) string
	// Heard says that the prompt is now part of the conversation, and is still there after the agent is closed
	// and opened again. A paused turn that was heard is only told to go on; any other gets its prompt again. So
	// call it before the model can act. It may be called more than once.
	Heard func()
	// Forgot and Retell may be nil. Call them through NoteForgetting and Afresh.
	Forgot func()
	Retell func() (prompt string)
	// Spent adds to the tokens that the turn has used, also in a turn that then fails, and to their cost if the
	// engine's program names one.
	Spent func(api.Tokens)
	// Record adds a line to the private transcript, and shows that the turn is alive; with an
	// empty kind it does only that. It is safe for concurrent use until Run returns.
	Record func(kind api.EntryKind, name, text string)
}

// NoteForgetting says that the conversation has lost some of its past, so that the node repeats in later turns what
// it otherwise says only once.
func (t Turn) NoteForgetting() {
	if t.Forgot != nil {
		t.Forgot()
	}
}

// Afresh returns the turn for a conversation that lacks the earlier ones, with a prompt that doesn't count on them.
func (t Turn) Afresh() Turn {
	if t.Retell != nil {
		t.Prompt = t.Retell()
	}
	return t
}

// Denial is what a model is told when Ask has said no to p.
func (t Turn) Denial(p Permission) string {
	if t.Reason != nil {
		if reason := t.Reason(p); reason != "" {
			return "Permission was denied, so nothing was done. The person who denied it said: " + reason
		}
	}
	return "Permission was denied, so nothing was done. Don't try another way to do it: go on without it, or say what you needed."
}

// Result is what a turn that ended well leaves behind.
type Result struct {
	// Reply, if not empty, is sent back to where the message came from.
	Reply string
	// Answer is a model's final answer: what it said after its last call of a tool, with no thought, no tool's
	// output and no earlier remark. The node decides who gets it.
	Answer string
}

// Limited is the error of a turn that met a usage limit, or was told to wait for longer than an engine does. The
// node pauses the session, and later has the same conversation go on.
type Limited struct {
	Until time.Time // when the limit ends; zero if nobody said
	// Reason is for others to see, as a Failure's is.
	Reason string
	Err    error
}

func (l *Limited) Error() string { return (&Failure{Reason: l.Reason, Err: l.Err}).Error() }

func (l *Limited) Unwrap() error { return l.Err }

// Failure is a turn's error with a reason that others may see. A room is told only Reason, which
// holds no path, key or output; Err goes to the private transcript. Of any other error, a room
// learns only that the engine failed.
type Failure struct {
	Reason string
	Err    error
	Status int // with which a command exited, if that is the reason
}

func (f *Failure) Error() string {
	if f.Err == nil {
		return f.Reason
	}
	return f.Reason + ": " + f.Err.Error()
}

func (f *Failure) Unwrap() error { return f.Err }
