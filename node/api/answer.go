package api

import (
	"slices"
	"strings"
	"time"
)

// Silence is the word with which a model ends a turn that is to post nothing.
const Silence = "NO_REPLY"

// Automatic says why a node, and not the author's own choice, sent a message. No model answers one back.
type Automatic string

// The kinds of automatic message. One that was sent deliberately has none.
const (
	AutoAnswer Automatic = "answer" // a model's final answer
	AutoOutput Automatic = "output" // what a command printed
	AutoNotice Automatic = "notice" // the node's word that the author has left work unfinished
)

// Stopper says whose decision ended a delivery.
type Stopper string

// The stoppers. A delivery that ended by itself has none.
const (
	StoppedByPerson  Stopper = "person"
	StoppedByAsker   Stopper = "asker"   // the sender of that very message
	StoppedByBudget  Stopper = "budget"  // nobody extended the wake budget
	StoppedByRestore Stopper = "restore" // a store was restored or repaired
)

// Known reports whether it is one of those, or none.
func (s Stopper) Known() bool {
	return slices.Contains([]Stopper{"", StoppedByPerson, StoppedByAsker, StoppedByBudget, StoppedByRestore}, s)
}

// MayWake reports whether the asker may be woken with the news of an ending that has this stopper. A wake must not undo a
// person's decision, and a notice that caused a notice could go on for ever.
func (s Stopper) MayWake(ofNotice bool) bool {
	return !ofNotice && s != StoppedByBudget && s != StoppedByRestore
}

// Stall says why no answer to a message is coming.
type Stall struct {
	Message string `json:"message"`        // the id of the message whose delivery ended
	Task    string `json:"task,omitempty"` // the id of the task that it leaves open
	To      Member `json:"to"`             // the delivery's recipient
	// State is how the delivery ended. It is done only for a task whose turn ended with no report.
	State     DeliveryState `json:"state"`
	Detail    string        `json:"detail,omitempty"`
	StoppedBy Stopper       `json:"stoppedBy,omitempty"`
}

// StallReport tells a node's person of a stall, since the asker is that person or a script, or must not be woken.
type StallReport struct {
	Stall
	Room  *RoomRef  `json:"room,omitempty"` // nil for a direct send
	Seq   uint64    `json:"seq,omitempty"`  // the message's place in the room
	Step  uint64    `json:"step,omitempty"` // the place of the last step that its task had taken
	Asker Member    `json:"asker"`
	Since time.Time `json:"since"`
	// Sender wrote the message in a room. It is not the asker if that message was to resume the asker's work.
	Sender Member `json:"sender,omitzero"`
}

// Question is a message that an agent owes an answer to.
type Question struct {
	ID    string `json:"id"`
	Seq   uint64 `json:"seq,omitempty"` // its place in its room
	Asker Member `json:"asker"`
	Room  string `json:"room,omitempty"` // the id of its room; empty for a direct send
	Task  string `json:"task,omitempty"` // the id of the task that it gave to the agent
}

// WellFormed reports whether the fields that another node chose are of a kind that this one could have.
func (s Stall) WellFormed() bool {
	return MessageID.Valid(s.Message) && (s.Task == "" || MessageID.Valid(s.Task)) && len(s.Detail) <= MaxDetail &&
		slices.Contains([]DeliveryState{Done, Failed, Interrupted, Rejected, Expired, Dropped}, s.State) &&
		s.StoppedBy.Known()
}

// Kind is the same for stalls of one delivery that call for the same from its asker, who is told of each kind once.
func (s Stall) Kind() string {
	switch {
	case s.State == Done:
		return "unreported"
	case s.StoppedBy == StoppedByPerson:
		return "stopped"
	}
	return "ended"
}

// DecidedAt returns the id of the node whose person has caused it, and so needs no telling, or "". budgetAt keeps the wake budget.
func (s Stall) DecidedAt(budgetAt string) string {
	switch {
	case s.StoppedBy == StoppedByPerson:
		return s.To.Node.ID
	case s.StoppedBy == StoppedByBudget && s.State == Rejected:
		return budgetAt
	}
	return ""
}

// Reason is the detail without the command that it may end in, which is for a person.
func (s Stall) Reason() string {
	reason, _, _ := strings.Cut(s.Detail, "; `dshnode ")
	return reason
}

// Summary says what has happened, in one line.
func (s Stall) Summary() string {
	if s.State == Done {
		return s.To.Alias + " has ended its turn with no report, and the task is still open"
	}
	summary := "no answer is coming from " + s.To.Alias + ": its delivery ended as " + string(s.State)
	if s.Detail != "" {
		summary += " (" + s.Reason() + ")"
	}
	return summary
}
