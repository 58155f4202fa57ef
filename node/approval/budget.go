package approval

import (
	"time"

	"dshnode/node/store"
)

const (
	budgets = store.Key("a/budget/")

	// Quiet is how long a conversation must have nothing in progress for its count to start again.
	Quiet = 10 * time.Minute
)

// Budget counts the wakes that agents cause in one conversation: a room, a pair of sessions, or
// several of those that share it. Its value is the conversation's id.
type Budget string

type budgetRow struct {
	Used       int       `json:"used,omitempty"`
	Open       int       `json:"open,omitempty"`
	QuietSince time.Time `json:"quietSince"`
}

// Spend counts one wake, unless limit of them are counted already.
func (b Budget) Spend(tx *store.Tx, limit int) bool {
	row := b.load(tx)
	if row.Used >= limit {
		return false
	}
	row.Used++
	row.QuietSince = time.Now()
	tx.Put(b.key(), row)
	return true
}

// Reset starts the count again: a person has spoken, or has allowed one more budget.
func (b Budget) Reset(tx *store.Tx) {
	if row := b.load(tx); row.Used > 0 {
		row.Used = 0
		tx.Put(b.key(), row)
	}
}

// Track records that n deliveries of the conversation have opened or, if n is negative, ended.
// Only time with none open counts as quiet.
func (b Budget) Track(tx *store.Tx, n int) {
	row := b.load(tx)
	row.Open = max(0, row.Open+n)
	row.QuietSince = time.Now()
	tx.Put(b.key(), row)
}

func (b Budget) load(tx *store.Tx) budgetRow {
	row, _ := store.Get[budgetRow](tx, b.key())
	if row.Open == 0 && time.Since(row.QuietSince) >= Quiet {
		row.Used = 0
	}
	return row
}

func (b Budget) key() store.Key { return budgets.Str(string(b)) }
