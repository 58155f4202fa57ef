package api

import "time"

// WhyPaused begins the detail of a delivery that waits for a paused session.
const WhyPaused = "the session is paused"

// Pause says why a session takes no turn. Its mail waits meanwhile.
type Pause struct {
	Since time.Time `json:"since"`
	// Until is when it resumes by itself. Without one, it waits for a person.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason"`
	Limit  bool      `json:"limit,omitzero"` // its engine met a usage limit
	// Tokens says that its maxTokens are spent, so that only a higher limit ends the pause. With neither, a person paused it.
	Tokens bool `json:"tokens,omitzero"`
}

// Steered says what pausing or resuming a room did to one of its sessions.
type Steered struct {
	Member Member `json:"member"`
	Done   bool   `json:"done"`   // it now stands as was asked
	Detail string `json:"detail"` // what was done, or why not
}

// Reset asks for a fresh conversation. What it leaves out stays as it is.
type Reset struct {
	Model  string `json:"model,omitempty"`
	Preset string `json:"preset,omitempty"`
}

// Retryable is a message whose delivery failed or was interrupted, and which a person can run again.
type Retryable struct {
	ID        string        `json:"id"`      // the message's
	Session   string        `json:"session"` // the id of its recipient
	Title     string        `json:"title"`   // of that session
	Room      *RoomRef      `json:"room,omitempty"`
	Seq       uint64        `json:"seq,omitempty"` // its place in the room
	From      Member        `json:"from"`
	State     DeliveryState `json:"state"`
	Detail    string        `json:"detail,omitempty"`
	Since     time.Time     `json:"since"` // when it ended
	StoppedBy Stopper       `json:"stoppedBy,omitempty"`
}

// OnPurpose reports whether somebody chose to stop it. It is then retried only by its id, or as the last.
func (r Retryable) OnPurpose() bool {
	return r.StoppedBy == StoppedByPerson || r.StoppedBy == StoppedByAsker
}

// Retried says what came of retrying all of a session's messages.
type Retried struct {
	Session  Session  `json:"session"`
	Messages []string `json:"messages"` // the ids of those that run again, in their order
	// Skipped are those that somebody stopped on purpose, and any that the inbox has no room for.
	Skipped []Retryable `json:"skipped"`
}

// Drain describes a node that starts no new turn, and stops when the running ones have ended.
type Drain struct {
	Since   time.Time `json:"since"`
	Running []string  `json:"running"` // the titles of the sessions that it waits for
}
