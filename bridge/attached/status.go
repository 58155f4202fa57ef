package attached

import (
	"slices"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

const statuses = store.Key("b/attachment/") // session id → status

// status is what the node knows of an attached session's program.
type status struct {
	Title         string           `json:"title,omitempty"`    // as last reported
	Archived      bool             `json:"archived,omitempty"` // as last reported
	State         api.SessionState `json:"state,omitempty"`
	ReportsTyping bool             `json:"reportsTyping,omitempty"`
	ReportsEnds   bool             `json:"reportsEnds,omitempty"` // it has told of the end of a turn since it opened
	Lull          string           `json:"lull,omitempty"`        // why its waker can do nothing until its next turn has ended
	WhyNoWake     string           `json:"whyNoWake,omitempty"`

	Conversation string `json:"conversation,omitempty"` // a digest of the last one that its program named
	Unnamed      bool   `json:"unnamed,omitempty"`      // its title is the node's choice, and may be chosen again
	Waker        bool   `json:"waker,omitempty"`        // a presence wakes it
	HadWaker     bool   `json:"hadWaker,omitempty"`     // one has since it opened
	Obstacle     string `json:"obstacle,omitempty"`     // what its waiting mail was last said to wait for
	ClosedAt     int64  `json:"closedAt,omitempty"`     // in Unix seconds
	AutoArchived bool   `json:"lapsed,omitempty"`       // it was archived only for having been closed so long
	Unconfining  string `json:"unconfining,omitempty"`  // the open approval that would end its confinement
}

func statusOf(tx *store.Tx, id string) status {
	st, _ := store.Get[status](tx, statuses.Str(id))
	return st
}

func changeStatus(tx *store.Tx, id string, change func(*status)) {
	was := statusOf(tx, id)
	now := was
	if change(&now); now != was {
		tx.Put(statuses.Str(id), now)
		tx.Notify(api.TopicSession, id)
	}
}

// wakeable includes a session whose waker is away for the length of a turn, as a hook is.
func (st status) wakeable() bool {
	return st.Waker || st.HadWaker && st.State == api.SessionRunning
}

// Renamed must be told when a person gives a session its title, which the node then never chooses again.
func (*Sessions) Renamed(tx *store.Tx, id string) {
	changeStatus(tx, id, func(st *status) { st.Unnamed = false })
}

// Archiving must be told before s is archived or brought back.
func (*Sessions) Archiving(tx *store.Tx, s catalog.Session, archived bool) {
	changeStatus(tx, s.ID, func(st *status) {
		if st.AutoArchived = false; s.Closed && s.Archived && !archived {
			st.ClosedAt = time.Now().Unix() // or the next sweep would archive it again
		}
	})
}

// Shortfalls returns what a program's open sessions say that it lacks in order to wake them.
func Shortfalls(tx *store.Tx, program api.Program) (lacks []string) {
	for _, s := range catalog.All(tx) {
		if s.Program == program && !s.Closed {
			if why := statusOf(tx, s.ID).WhyNoWake; why != "" && !slices.Contains(lacks, why) {
				lacks = append(lacks, why)
			}
		}
	}
	return lacks
}
