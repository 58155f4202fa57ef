package direct_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"dshnode/bridge"
	. "dshnode/bridge/bridgetest"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

func withFile(r *Rig, s api.Send, content string) api.Send {
	s.Uploads = []api.Upload{r.Upload("build.log", content)}
	return s
}

// directFiles counts the files of direct messages on a node's disk, whole or not.
func directFiles(r *Rig) int {
	synctest.Wait()
	return len(must.Get(filepath.Glob(filepath.Join(r.Config.Home, "files", "direct", "*", "*")))(r.T))
}

func TestABrokenTransferGoesOnUnderTheSameKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := NewRig(t, "alder"), NewRig(t, "birch")
		Pair(a, b, api.GrantWake)
		content := strings.Repeat("0123456789", 1000)
		send := api.Send{Peer: "birch", To: b.NewSession("s"), Text: "look", Key: "k"}
		b.Net.BreakAfter.Store(4000)
		Contains(t, a.Refuses(api.Unreachable, "", withFile(a, send, content)), `with the key "k"`)
		Equal(t, a.Log("")+b.Log(""), "")

		b.Restart()
		sent := a.MustSend("", withFile(a, send, content))
		Equal(t, a.MustSend("", withFile(a, send, content)).MessageID, sent.MessageID)
		a.Refuses(api.Conflict, "", withFile(a, send, "other bytes"))
		Equal(t, b.Net.Fetched.Load(), int64(len(content)))
		Equal(t, b.Engine.Ran(), "look")
		for _, r := range []*Rig{a, b} {
			_, file, err := r.Direct.OpenFile(Person, sent.MessageID, "build.log")
			must.OK(t, err)
			Equal(t, string(must.Get(io.ReadAll(file))(t)), content)
			must.OK(t, file.Close())
		}
		_, _, err := b.Direct.OpenFile(api.Caller{Session: b.NewSession("nosy")}, sent.MessageID, "build.log")
		Equal(t, api.CodeOf(err), api.NotFound)

		late := map[string]any{"message": sent.MessageID, "sha256": b.LastLogged().Files[0].SHA256}
		Contains(t, b.Net.Fetch(t.Context(), "id-alder", "bridge.file", late, 0, io.Discard).Error(), "not sending")
	})
}

func TestAPeerWithNoGrantMovesNoBytesForWhatIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := NewRig(t, "alder"), NewRig(t, "birch")
		Pair(a, b)
		b.Limits.PerPeer = 10
		b.Restart()
		send, archived := api.Send{Peer: "birch", To: b.NewSession("s")}, b.NewSession("archived")
		must.Get(b.SetArchived(archived, true))(t)
		a.Refuses(api.Limit, "", withFile(a, send, "more than ten bytes"))
		a.Refuses(api.Forbidden, "", withFile(a, api.Send{Peer: "birch", To: "id-birch"}, "x"))
		a.Refuses(api.NotFound, "", withFile(a, api.Send{Peer: "birch", To: "nobody"}, "x"))
		Equal(t, directFiles(a), 0)
		sent, _ := a.Direct.Send(t.Context(), Person, withFile(a, api.Send{Peer: "birch", To: archived}, "x"))
		Equal(t, sent.Delivered || sent.State.Open(), false)
		Equal(t, b.Net.Fetched.Load(), 0)
		Equal(t, len(b.OpenApprovals()), 0)

		for _, allow := range []bool{false, true} { // the first gives its share of the limit back
			Equal(t, a.MustSend("", withFile(a, send, "8 bytes.")).State, api.Held)
			Equal(t, b.OpenApprovals()[0].Detail, `file "build.log", 8 B`)
			Equal(t, directFiles(b), 1)
			b.Decide(api.AskSend, allow)
			Equal(t, directFiles(b) == 1, allow)
			a.LastLogged()
			Equal(t, directFiles(a) == 1, allow)
		}
		Equal(t, b.LastLogged().State, api.Done)
	})
}

func TestFilesAreKeptWhileTheirMessageIsLoggedOrRetryable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder", func(c *bridge.Config) { c.RecentMessages = 2 })
		s := r.NewSession("s")
		r.MustSend("", withFile(r, api.Send{To: s, Text: "fail"}, "retryable"))
		r.MustSend("", withFile(r, api.Send{To: s}, "done"))
		Equal(t, directFiles(r), 2)
		r.MustSend("", api.Send{To: s, Text: "one"})
		r.MustSend("", api.Send{To: s, Text: "two"})
		r.Restart()
		Equal(t, directFiles(r), 1)
	})
}

func TestASendWithNoAnswerLeavesNoUploadBehindItsFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := NewRig(t, "alder"), NewRig(t, "birch")
		Pair(a, b)
		a.Net.Deaf.Store(true)
		send := withFile(a, api.Send{Peer: "birch", To: b.NewSession("s")}, "secret")
		Contains(t, a.Refuses(api.Unanswered, "", send), "it is safe to send again with the key")
		Equal(t, a.Log(""), ":pending")
		a.Net.Deaf.Store(false)
		a.Restart()
		b.Decide(api.AskSend, false)
		Equal(t, a.Log(""), ":rejected")
		Equal(t, directFiles(a), 0)
		Equal(t, len(must.Get(filepath.Glob(filepath.Join(a.Config.Home, "files", "uploads", "*")))(t)), 0)
	})
}

func TestTheMessagesWithFilesComeInPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		s := r.NewSession("s")
		first := r.MustSend("", withFile(r, api.Send{To: s}, "one"))
		r.MustSend("", api.Send{To: s, Text: "no file"})
		second := r.MustSend("", withFile(r, api.Send{To: s}, "two"))
		page := must.Get(r.Direct.WithFiles(Person, 0, 1))(t)
		Equal(t, page.More && page.Messages[0].ID == second.MessageID, true)
		page = must.Get(r.Direct.WithFiles(Person, page.Cursor, 1))(t)
		Equal(t, !page.More && page.Messages[0].ID == first.MessageID, true)
		Equal(t, len(must.Get(r.Direct.WithFiles(api.Caller{Session: r.NewSession("nosy")}, 0, 0))(t).Messages), 0)
	})
}
