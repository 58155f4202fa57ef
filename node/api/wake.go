package api

import (
	"slices"
	"time"
)

// Caller is who speaks: one of this node's sessions or, if Session is empty, its person.
type Caller struct {
	Session string
	// OnBehalf says that the person, or an approval, speaks for the session. That is no part of its turn.
	OnBehalf bool
	// Manager is set if the person is a peer's, who speaks as this node's under the grant manage.
	Manager NodeRef
	// Guest is the id of the pass with which a program speaks. It is then neither the person nor a session.
	Guest string
	// Threads is set if the session works for a guest. It reads nothing else, and what it writes stays the guest's.
	Threads Threads
}

// IsAgent reports whether a session is speaking.
func (c Caller) IsAgent() bool { return c.Session != "" }

// Wake is one message on its way into one session's inbox, from a room or directly.
type Wake struct {
	MessageID string `json:"messageId"`
	Session   string `json:"session"`
	From      Member `json:"from"` // for a direct send, Alias is a session's title or a node's name
	Content
	SentAt  time.Time `json:"sentAt"`
	Room    *RoomRef  `json:"room,omitempty"`    // nil for a direct send
	Seq     uint64    `json:"seq,omitempty"`     // the message's place in the room
	ReplyTo *Quote    `json:"replyTo,omitempty"` // what the message answers
	Task    *TaskWake `json:"task,omitempty"`
	Budget  string    `json:"budget,omitempty"` // the wake budget of its conversation
	// Root is the room's earlier message that began the work, if an agent's turn posted this one or it
	// hands on a task. A wake is trusted no more than its root, or a stranger's words could be passed on.
	Root Place `json:"root,omitzero"`
	// Behind has the ids of the nodes, other than the author's, whose words led to it or on whose word it stands: those of
	// the messages from its root on, of the offer that it hands on, of whoever made its guest's pass, and of the room's owner.
	Behind []string `json:"behind,omitempty"`
	// Kept is set if the message, or else its root, had to wait on its author's node.
	Kept Kept `json:"kept,omitzero"`
	// Thread is set if a guest woke the session, or a turn that works for one did, however many turns lie between.
	Thread Thread `json:"thread,omitzero"`
	// Now asks to interrupt the session's running turn, and to go first.
	Now       bool      `json:"now,omitzero"`
	Automatic Automatic `json:"automatic,omitempty"`
	Stall     *Stall    `json:"stall,omitempty"` // what has become of something that the session asked for
	// Resumes is what the session was working on when it asked for this outcome, if that still stands.
	Resumes *Question `json:"resumes,omitempty"`
	// Lapsed says that it no longer stands: it was withdrawn, or its task has ended or moved on.
	Lapsed bool `json:"lapsed,omitzero"`
}

// Kept says since when a node had a message that it could not pass on at once.
type Kept struct {
	Node  string `json:"node"`
	Since int64  `json:"since"` // in Unix microseconds, by that node's clock
}

// KeptOn is zero if since is.
func KeptOn(node string, since int64) Kept {
	if since == 0 {
		return Kept{}
	}
	return Kept{node, since}
}

// IsOutcome reports whether the wake tells what came of something that its session asked for: it is an automatic
// answer, a notice or the ending of a task. Any other asks for an answer.
func (w Wake) IsOutcome() bool { return w.Automatic != "" || w.Task != nil && !w.Task.State.Open() }

// NoteBehind adds a node to Behind, unless the wake names it already.
func (w *Wake) NoteBehind(node string) {
	if node != w.From.Node.ID && !slices.Contains(w.Behind, node) {
		w.Behind = append(slices.Clip(w.Behind), node)
	}
}

// ForGuest reports whether the wake counts as a guest's.
func (w Wake) ForGuest() bool { return w.Thread.Post != "" }

// Bundles returns the wake's files by the messages that have them. A task that was handed on has those of its offer.
func (w Wake) Bundles() []Bundle {
	all := []Bundle{{w.MessageID, w.Files}}
	if t := w.Task; t != nil && t.State.Open() && t.ID != w.MessageID {
		all = []Bundle{{t.ID, w.Files}, {w.MessageID, t.NoteFiles}}
	}
	return slices.DeleteFunc(all, func(b Bundle) bool { return len(b.Files) == 0 })
}

// Question returns what the wake's turn works on, or nil.
func (w Wake) Question() *Question {
	if w.IsOutcome() {
		return w.Resumes
	}
	q := &Question{ID: w.MessageID, Seq: w.Seq, Asker: w.From}
	if w.Room != nil {
		q.Room = w.Room.ID
	}
	if w.Task != nil {
		q.Task = w.Task.ID
	}
	return q
}

// Place is a point in a room's timeline, and its time on the owner's clock.
type Place struct {
	Seq uint64    `json:"seq"`
	At  time.Time `json:"at"`
}

// RoomRef names a room.
type RoomRef struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Quote is the start of an earlier message.
type Quote struct {
	ID     string `json:"id"`
	Author string `json:"author"`
	Text   string `json:"text"`
}

// Receipt is what a session's node says of a room's delivery. Rev starts at 1 and rises with each
// change, through retries too; the highest one wins.
type Receipt struct {
	Room    string        `json:"room"`
	Seq     uint64        `json:"seq"`
	Message string        `json:"message,omitempty"` // if set, the message at Seq must be this one
	Session string        `json:"session"`
	State   DeliveryState `json:"state"`
	Detail  string        `json:"detail,omitempty"`
	Rev     uint64        `json:"rev"`
	// StoppedBy is set if somebody chose to end it.
	StoppedBy Stopper `json:"stoppedBy,omitempty"`
}

// Topic is a kind of thing that can change.
type Topic string

// The topics.
const (
	TopicPeer     Topic = "peer" // and the browsers that have been let in
	TopicRoom     Topic = "room"
	TopicSession  Topic = "session"
	TopicApproval Topic = "approval"
	TopicInbox    Topic = "inbox" // only what the inbox alone has; most of it changes with the other topics
)

// Change says that something has changed, and not how: whoever cares reads it again.
type Change struct {
	Topic Topic  `json:"topic"`
	ID    string `json:"id"` // empty if anything of the topic may have changed
}

// AnyChange returns a change for each topic, with no id.
func AnyChange() []Change {
	return []Change{{Topic: TopicPeer}, {Topic: TopicRoom}, {Topic: TopicSession}, {Topic: TopicApproval}, {Topic: TopicInbox}}
}
