package bridge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	. "dshnode/bridge/bridgetest"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

// makeCheckout leaves in dir as much of a repository as it takes to be told from a plain folder.
func makeCheckout(t testing.TB, dir string) string {
	must.OK(t, os.MkdirAll(filepath.Join(dir, ".git"), 0o700))
	must.OK(t, os.WriteFile(filepath.Join(dir, ".git", "HEAD"), nil, 0o600))
	return dir
}

func sessionIn(r *Rig, title, dir string) string {
	must.OK(r.T, os.MkdirAll(dir, 0o700))
	return must.Get(r.Create(r.T.Context(), api.NewSession{Title: title, Workspace: dir, Command: []string{"script"}}))(r.T).ID
}

func sharers(r *Rig, id string) string {
	return strings.Join(slices.Sorted(slices.Values(must.Get(r.Find(id))(r.T).SharesWith)), " ")
}

func TestLiveSessionsInOneCheckoutShareIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, top, link := NewRig(t, "alder"), makeCheckout(t, t.TempDir()), filepath.Join(t.TempDir(), "link")
		first, below := sessionIn(r, "first", top), sessionIn(r, "below", filepath.Join(top, "sub"))
		must.OK(t, os.Symlink(filepath.Join(top, "sub"), link))
		sessionIn(r, "linked", link)
		nested := sessionIn(r, "nested", makeCheckout(t, filepath.Join(top, "vendor")))
		terminal := Thread("one")
		terminal.Workspace = top
		program := r.Attach(terminal)
		Equal(t, sharers(r, first), "below codex linked")
		Equal(t, sharers(r, program.ID), "below first linked")
		Equal(t, sharers(r, nested), "")

		program.Quit()
		must.Get(r.SetArchived(below, true))(t)
		must.Get(r.Rename("linked", "renamed"))(t)
		Equal(t, sharers(r, first), "renamed")
		Equal(t, sharers(r, below), "")

		for i := range 2 * api.MaxSharers {
			sessionIn(r, fmt.Sprint("more-", i), top)
		}
		for _, s := range must.Get(r.List(false))(t) {
			if s.Workspace == top && s.Kind == api.Managed && (len(s.SharesWith) != api.MaxSharers || slices.Contains(s.SharesWith, s.Title)) {
				t.Errorf("%s shares with %q", s.Title, s.SharesWith)
			}
		}
	})
}

func TestALaterRepositoryIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, dir := NewRig(t, "alder"), t.TempDir()
		first, second := sessionIn(r, "first", dir), sessionIn(r, "second", dir)
		synctest.Wait()
		Equal(t, sharers(r, first), "")
		makeCheckout(t, dir)
		r.Mention(first, "hello")
		Equal(t, sharers(r, second), "first")
		must.OK(t, os.Remove(filepath.Join(dir, ".git", "HEAD")))
		r.Restart()
		Equal(t, sharers(r, second), "")
	})
}

func TestOnlyAnUnconfinedTurnLearnsWhoSharesItsCheckout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, dir := NewRig(t, "alder"), makeCheckout(t, t.TempDir())
		first, prompts := sessionIn(r, "first", dir), r.Prompts()
		r.Mention(first, "alone")
		Equal(t, strings.Contains(<-prompts, "checkout"), false)
		sessionIn(r, "secret plan", dir)
		r.Mention(first, "trusted")
		Contains(t, <-prompts, `You share this Git checkout with other sessions, such as "secret plan".`)
		r.Room.Shared.Store(true)
		r.Mention(first, "confined")
		Contains(t, <-prompts, "You share this Git checkout with other sessions. ")
	})
}

func BenchmarkListingSessionsInCheckouts(b *testing.B) {
	for _, checkouts := range []int{1, 1000} {
		b.Run(fmt.Sprint(checkouts), func(b *testing.B) {
			r, top := NewRig(b, "alder"), b.TempDir()
			for i := range 1000 {
				sessionIn(r, fmt.Sprint(i), makeCheckout(b, filepath.Join(top, fmt.Sprint(i%checkouts))))
			}
			for b.Loop() {
				Equal(b, len(must.Get(r.List(false))(b)), 1000)
			}
		})
	}
}
