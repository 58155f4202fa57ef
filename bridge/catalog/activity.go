package catalog

import (
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Activity is the part of a session's record that turns change.
type Activity struct {
	Running    uint64     `json:"running,omitempty"`  // the delivery whose turn has started
	Retry      uint64     `json:"retry,omitempty"`    // the last delivery that failed or was interrupted
	Entries    uint64     `json:"entries,omitempty"`  // the length of the transcript
	FromPeople uint64     `json:"spoken,omitempty"`   // direct messages from people
	Accepted   bool       `json:"accepted,omitempty"` // a message has reached the inbox, so the preset is fixed
	Asking     string     `json:"asking,omitempty"`   // the approval that the running turn has stopped for
	TurnUsage  api.Tokens `json:"turnUsage,omitzero"` // of the running turn, as last saved
	Usage      api.Tokens `json:"usage,omitzero"`     // of the turns that have ended
	LastActive time.Time  `json:"lastActive"`

	Started   time.Time `json:"started,omitzero"`    // when the running turn began, or went on after a pause
	ByWorkers int64     `json:"byWorkers,omitempty"` // the tokens of all the workers that it has ever had
	Uncounted bool      `json:"uncounted,omitempty"` // the last turn that it finished reported no tokens

	// Unquoted is the length that the transcript had when one of its posts was last withdrawn.
	Unquoted uint64 `json:"unquoted,omitempty"`

	// Forgettings counts the times that its conversation has been replaced, or has lost some of its past.
	Forgettings uint64 `json:"forgettings,omitempty"`

	Earlier    int    `json:"earlier,omitempty"`    // deliveries that are kept for a retry, besides Retry
	Limits     int    `json:"limits,omitempty"`     // usage limits that it has met in a row
	Resetting  bool   `json:"resetting,omitempty"`  // its conversation has yet to be removed, and no turn starts until then
	ResetError string `json:"resetError,omitempty"` // why the last try at that failed
}

// Used returns what all of the session's own turns have used, the running one too.
func (a Activity) Used() api.Tokens { return a.Usage.Plus(a.TurnUsage) }

// ActivityOf returns a session's activity, which is zero before its first message.
func ActivityOf(tx *store.Tx, id string) Activity {
	a, _ := store.Get[Activity](tx, activities.Str(id))
	return a
}

// ChangeActivity stores a change, and counts it as the time at which the session was last active.
func ChangeActivity(tx *store.Tx, id string, change func(*Activity)) {
	a := ActivityOf(tx, id)
	before := a.Used().Total()
	change(&a)
	a.LastActive = time.Now().UTC()
	tx.Put(activities.Str(id), a)
	tx.Notify(api.TopicSession, id)
	if more := a.Used().Total() - before; more != 0 {
		chargeLead(tx, id, more)
	}
}

// NoteForgetting records that a session may no longer know what it was told. That is no activity of its own.
func NoteForgetting(tx *store.Tx, id string) {
	if _, exists := Load(tx, id); exists {
		a := ActivityOf(tx, id)
		a.Forgettings++
		tx.Put(activities.Str(id), a)
	}
}
