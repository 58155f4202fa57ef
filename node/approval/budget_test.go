package approval

import (
	"testing"
	"time"

	"dshnode/node/store"
)

const limit = 3

// wantLeft spends all that is left of b, and checks how much that was.
func (f *fixture) wantLeft(b Budget, want int) {
	f.t.Helper()
	got := 0
	f.update(func(tx *store.Tx) {
		for got <= limit && b.Spend(tx, limit) {
			got++
		}
	})
	if got != want {
		f.t.Errorf("%d wakes were left, want %d", got, want)
	}
}

func TestABudgetLastsUntilItIsReset(t *testing.T) {
	inBubble(t, func(_ *testing.T, f *fixture) {
		f.wantLeft("room", limit)
		f.wantLeft("other", limit)
		f.restart(0)
		f.wantLeft("room", 0)
		f.update(Budget("room").Reset)
		f.wantLeft("room", limit)
		f.wantLeft("other", 0)
	})
}

func TestOnlyUnbrokenQuietRenewsABudget(t *testing.T) {
	inBubble(t, func(_ *testing.T, f *fixture) {
		const b = Budget("room")
		track := func(n int) { f.update(func(tx *store.Tx) { b.Track(tx, n) }) }
		f.wantLeft(b, limit)
		track(2)
		track(-1)
		f.restart(10 * Quiet) // one delivery is still open
		f.wantLeft(b, 0)
		track(-1)
		f.restart(Quiet - time.Second)
		f.wantLeft(b, 0)
		time.Sleep(time.Second)
		track(1) // the quiet counts even if a delivery opens before the next wake is spent
		f.wantLeft(b, limit)
	})
}
