package approval

import (
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

func TestAStalePrefixNeverMeansANewerApproval(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		d := &Desk{book: f.Book, theirs: map[string][]api.Approval{}, seen: map[string][]string{}}
		want := func(ref, want string) {
			t.Helper()
			if id, err := d.wholeID(ref); id+string(api.CodeOf(err)) != want {
				t.Errorf("%q means %q, %v; want %s", ref, id, err, want)
			}
		}
		old := f.ask("", time.Hour)
		want(old[:3], old)
		f.update(func(tx *store.Tx) { f.Cancel(tx, old) })
		newer := f.ask("", time.Hour)
		for newer[:3] != old[:3] {
			newer = f.ask("", time.Hour)
		}
		want(old[:3], "ambiguous")
		want(newer[:12], newer)

		theirs := newer[:12] + "222222"
		d.revise("birch", func([]api.Approval) []api.Approval { return []api.Approval{{ID: theirs}} })
		d.revise("birch", func([]api.Approval) []api.Approval { return nil }) // it has gone offline
		want(newer[:12], "ambiguous")
		want(theirs[:17], theirs)
	})
}
