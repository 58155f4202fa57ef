// Package faults holds the history of a run under faults, and the checker that judges it. The checker
// shares no logic with the node. This package's tests make such runs with real processes, and
// testnet's model test makes them in one process.
package faults

import (
	"time"

	"dshnode/node/api"
)

// History is what clients were told during a run, and what was found once it had settled. Every agent
// replies with the text that woke it, and fails only when a post says so. A lead is a model that asks and never answers. So every post must commit and every mention must
// be taken, unless it is of a session that was removed.
type History struct {
	Faults    []Fault
	Posts     []Post                     // each sender's in the order in which it sent them
	Sightings []Sighting                 // what readers were shown on the way
	Followers []Follower                 // each has caught up
	Timelines map[string][]api.Message   // by room, from its owner
	Sessions  map[string]Session         // by id
	Heard     []Heard                    // the notices that leads' models were sent
	Inboxes   map[string][]api.InboxItem // by node: the failures that its person was shown
	Owners    map[string]string          // by room: its owner's name
	Copies    map[string][]Copy          // by message
	Partial   []string                   // the partial files that were left on any node
}

// Copy is the digest of what a node's name, or a session's id, found when it read a file.
type Copy struct{ Reader, Name, SHA256 string }

// Heard is a notice that the post with this key has stalled on the agent with this alias.
type Heard struct{ Key, Agent string }

// FaultKind is a thing that is done to a node.
type FaultKind string

// The kinds of fault.
const (
	Kill      FaultKind = "kill"
	KillEarly FaultKind = "kill during a start"
	Stop      FaultKind = "stop"
	Freeze    FaultKind = "freeze"
	Partition FaultKind = "partition"
)

func (k FaultKind) endsProcess() bool { return k == Kill || k == KillEarly || k == Stop }

// Fault is one thing that was done to a node. It struck at some moment between Aimed and Landed.
type Fault struct {
	Kind                  FaultKind
	Node                  string
	Aimed, Landed, Mended time.Time
	Posts                 int // that the node had been sent and had not answered
	Packets               int // that a partition lost
}

// Post is one message that its node acknowledged, perhaps after several attempts with one key.
type Post struct {
	Sender   string // it waits for each acknowledgement before its next post
	Node     string // the sender's
	Lead     string // the session that it was posted as; empty for the person
	Fails    bool   // its text makes every agent fail
	Key      string // what its text starts with
	Room     string
	Text     string   // unique
	Mentions []string // session ids
	Files    []api.File
	Sent     time.Time
	Retries  int
	ID       string
	Seq      uint64
	State    api.MessageState
}

// Sighting is a state that a node showed for a message, and for one of its deliveries unless To is empty.
type Sighting struct {
	Node     string
	ID       string
	Seq      uint64
	State    api.MessageState
	To       string            `json:",omitempty"`
	Delivery api.DeliveryState `json:",omitempty"`
	Replied  bool              `json:",omitempty"` // the page, which reached the room's end, had To's reply
}

// Follower is the ids of the messages that one reader was given, as it moved a cursor through a room.
type Follower struct {
	Node, Room string
	IDs        []string
}

// Session is one agent.
type Session struct {
	Node    string
	Turns   []string // the messages that began a turn, from a file that the agent wrote itself
	Lead    bool     // it leaves no record of its turns
	Removed bool     // at some time, from its room
}
