package api

import "time"

// LiveState is what a line of the overview says of its session.
type LiveState string

// The states in the overview. All but waiting and unknown mean what they do of a session.
const (
	LiveRunning LiveState = "running"
	LiveWaiting LiveState = "waiting" // it has work, and something other than a pause keeps it from that
	LiveWaking  LiveState = "waking"
	LiveIdle    LiveState = "idle"
	LiveOffline LiveState = "offline"
	LivePaused  LiveState = "paused"
	LiveUnknown LiveState = "unknown" // only of a peer that is connected, and gave no list
)

// LiveSession is one line of the overview: a session that is neither archived nor closed, or else an absent peer.
type LiveSession struct {
	ID    string    `json:"id"`
	Title string    `json:"title"`
	Node  string    `json:"node"` // its node's name
	State LiveState `json:"state"`
	// WaitingFor is in words, and empty unless it is waiting or paused. Of an absent peer, it says what is wrong.
	WaitingFor string `json:"waitingFor"`
	Usage      Tokens `json:"usage"` // its own, over all its turns
	NodeID     string `json:"nodeId"`
	// Absent marks the one line that stands for a peer whose sessions are not known. It has no id and no title.
	Absent bool `json:"absent,omitzero"`

	Since    time.Time `json:"since,omitzero"`     // when its turn, its wait, its pause or its rest began
	Approval string    `json:"approval,omitempty"` // the id of the one that it waits for
	Paused   *Pause    `json:"paused,omitempty"`
	// Room names the room of the message that it works on or, with no such message, the first by name that it is in.
	Room    string `json:"room,omitempty"`
	RoomID  string `json:"roomId,omitempty"`
	Task    string `json:"task,omitempty"`    // the id of the task that it works on
	TaskSeq uint64 `json:"taskSeq,omitzero"`  // that task's number in its room
	LastDid string `json:"lastDid,omitempty"` // one short line, with no control characters
	Inbox   int    `json:"inbox,omitzero"`    // messages waiting for their turn

	Engine     string   `json:"engine,omitempty"` // or the program in which it lives
	Workspace  string   `json:"workspace,omitempty"`
	Branch     string   `json:"branch,omitempty"`
	SharesWith []string `json:"sharesWith,omitempty"` // the titles of other agents in the same checkout
	StartedBy  string   `json:"startedBy,omitempty"`  // the id of its lead
	Lead       string   `json:"lead,omitempty"`       // that lead's title
	MaxTokens  int64    `json:"maxTokens,omitzero"`   // its limit, or its lead's
	Spent      int64    `json:"spent,omitzero"`       // of that limit, by all who share it
	Uncounted  bool     `json:"uncounted,omitzero"`   // it has a limit, but its engine reports no tokens
}

// Overview is the live sessions of a node, and then of each peer that it manages. A lead's workers follow it.
type Overview struct {
	Sessions []LiveSession `json:"sessions"`
	// Edition tells lists apart, and has no order. If the request named it as known, Sessions is empty.
	Edition uint64 `json:"edition"`
}

// Totals is the sum of some sessions.
type Totals struct {
	Sessions int
	Tokens   int64
	Costs    map[string]float64 // by currency
}

// TotalsOf adds up the lines of an overview.
func TotalsOf(list []LiveSession) Totals {
	t := Totals{Costs: map[string]float64{}}
	for _, s := range list {
		if !s.Absent {
			t.Sessions, t.Tokens = t.Sessions+1, t.Tokens+s.Usage.Total()
		}
		if s.Usage.Cost > 0 {
			t.Costs[s.Usage.Currency] += s.Usage.Cost
		}
	}
	return t
}
