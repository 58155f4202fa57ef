package deletion_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fxamacker/cbor/v2"

	. "dshnode/bridge/bridgetest"
	"dshnode/bridge/catalog"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// tablesWith returns the tables in which a key or a row has the text.
func tablesWith(r *Rig, text string) string {
	var tables []string
	r.Update(func(tx *store.Tx) {
		for key, row := range store.Scan[cbor.RawMessage](tx, store.Range{Prefix: "b/"}) {
			table, _, _ := strings.Cut(string(key), "/")
			if strings.Contains(string(key)+string(row), text) && (len(tables) == 0 || tables[len(tables)-1] != table) {
				tables = append(tables, table)
			}
		}
	})
	return strings.Join(tables, " ")
}

func mustDelete(r *Rig, ref string) api.DeletedSession {
	defer synctest.Wait()
	return must.Get(r.Deleter.Delete(r.T.Context(), ref))(r.T)
}

func TestEveryDeliveryEndsAndOnlyTheLogRemembersTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		id, other := r.NewSession("doomed", "echo"), r.NewSession("other")
		r.MustSend("", api.Send{To: id, Text: "private words"})
		r.MustSend(id, api.Send{To: other, Text: "given away"})
		failed, running := r.Mention(id, "fail"), r.Mention(id, "hold")
		r.Fill(id, 300)
		r.MustSend("", api.Send{To: id, Text: "private and waiting"})
		token := r.Engine.Opened[0].Env[len(r.Engine.Opened[0].Env)-1]

		Equal(t, mustDelete(r, "doomed").ID, id)
		Contains(t, r.WantStates(failed, "delivered running failed failed"), "then the session was deleted")
		Contains(t, r.WantStates(running, "delivered running interrupted interrupted"), "then the session was deleted")
		Equal(t, r.WantStates(running+300, "delivered rejected"), "the session was deleted")
		last := r.LastLogged()
		Equal(t, fmt.Sprint(last.ToName, " ", last.State, " ", last.Text), "(deleted) rejected "+api.ErasedText)
		Contains(t, r.WantStates(r.Mention(id, "late"), "rejected"), "does not exist")
		Equal(t, fmt.Sprint(r.Room.Deletions), "["+id+"]")
		Equal(t, CodeOf(r.Find(id)), api.NotFound)
		Equal(t, CodeOf(r.Authenticate(strings.TrimPrefix(token, "DSHNODE_TOKEN="))), api.Forbidden)

		Equal(t, tablesWith(r, "private"), "")
		Equal(t, tablesWith(r, "given away"), "text")
		Equal(t, tablesWith(r, id), "delivery envelope origin") // the last is of the other session's turn
		r.Restart()
		r.WantStates(r.Mention(other, "still works"), "delivered running done")
	})
}

func TestARestartFinishesADeletionOfManyBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		id := r.NewSession("doomed")
		must.Get(r.Pause(t.Context(), id))(t)
		r.Fill(id, api.MaxQueue)
		folders := []string{filepath.Join(r.Config.Home, "sessions", id), r.FilesDir(id)}
		for _, dir := range folders {
			must.OK(t, os.MkdirAll(filepath.Join(dir, "kept"), 0o700))
		}
		r.Update(func(tx *store.Tx) { s, _ := catalog.Load(tx, id); catalog.Delete(tx, s) })
		pending, _ := r.Deleter.Erasing()
		Equal(t, pending, true)
		r.Crash()
		r.Start()
		synctest.Wait()
		r.WantStates(1, "delivered rejected")
		r.WantStates(api.MaxQueue, "delivered rejected")
		Equal(t, tablesWith(r, id), "delivery")
		Equal(t, r.Engine.Ran(), "")
		for _, dir := range folders {
			Equal(t, exists(dir), false)
		}
	})
}

func TestASharedTitleDeletesNeither(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		old := r.NewSession("twin")
		must.Get(r.SetArchived(old, true))(t)
		heir := r.NewSession("twin")
		Equal(t, CodeOf(r.Deleter.Delete(t.Context(), "twin")), api.Ambiguous)
		mustDelete(r, old)
		Equal(t, mustDelete(r, "twin").ID, heir)
	})
}

func TestAnAttachedSessionGoesOnceItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		ctx, leave := context.WithCancel(t.Context())
		notices := make(chan api.Notice, 10)
		go r.Attached.Attend(ctx, func(n api.Notice) error { notices <- n; return nil })
		request := api.AttachRequest{Program: api.ClaudeCode, Conversation: "one", Process: "p", Presence: (<-notices).Presence}
		id := must.Get(r.Attached.Attach(request))(t).Session.ID
		claimed := r.Mention(id, "hello")
		must.Get(r.Attached.Claim(id, api.Claim{Tracked: true}))(t)
		Equal(t, CodeOf(r.Deleter.Delete(t.Context(), id)), api.Conflict)

		leave()
		synctest.Wait()
		mustDelete(r, id)
		Equal(t, r.LastReceipt(claimed).State, api.Interrupted)
		Equal(t, tablesWith(r, id), "delivery")
		request.Presence = ""
		Equal(t, must.Get(r.Attached.Attach(request))(t).Session.ID != id, true)
	})
}

func exists(path string) bool { _, err := os.Lstat(path); return err == nil }

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Dir = dir
	return string(must.Get(cmd.Output())(t))
}

func TestAWorktreeGoesOnlyWhenNoWorkWouldGoWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, repo := NewRig(t, "alder"), filepath.Join(t.TempDir(), "app")
		git(t, filepath.Dir(repo), "init", "-q", "app")
		git(t, repo, "commit", "-q", "--allow-empty", "-m", "first")
		s := must.Get(r.Create(t.Context(), api.NewSession{Title: "coder", Workspace: repo, Worktree: true, Command: []string{"script"}}))(t)
		draft := filepath.Join(s.Workspace, "draft")
		refused := func(why string) {
			t.Helper()
			_, err := r.Deleter.Delete(t.Context(), s.ID)
			Equal(t, api.CodeOf(err), api.Conflict)
			Contains(t, err.Error(), why)
			synctest.Wait()
		}
		r.Engine.OnRun = func(ctx context.Context, turn engine.Turn) {
			if turn.Wake.Text == "hold" {
				<-ctx.Done()
				if err := os.WriteFile(draft, []byte("written as it was stopped"), 0o600); err != nil {
					t.Error(err)
				}
			}
		}
		running, waiting := r.Mention(s.ID, "hold"), r.Mention(s.ID, "next")

		must.OK(t, os.WriteFile(draft, nil, 0o600))
		refused("uncommitted work")
		must.OK(t, os.Remove(draft))
		guest := must.Get(r.Create(t.Context(), api.NewSession{Title: "guest", Workspace: s.Workspace, Command: []string{"script"}}))(t)
		refused(guest.ID)
		mustDelete(r, guest.ID)
		r.WantStates(running, "delivered running")

		refused("its turn was interrupted, but the session stays")
		r.WantStates(running, "delivered running interrupted")
		r.WantStates(waiting, "delivered running done")

		git(t, s.Workspace, "add", "draft")
		git(t, s.Workspace, "commit", "-q", "-m", "kept")
		Equal(t, mustDelete(r, s.ID), api.DeletedSession{ID: s.ID, Title: "coder", Branch: s.Branch})
		Equal(t, exists(filepath.Dir(s.Workspace)), false)
		Equal(t, tablesWith(r, s.ID), "delivery")
		Equal(t, git(t, repo, "show", s.Branch+":draft"), "written as it was stopped")
		Equal(t, strings.Count(git(t, repo, "worktree", "list"), "\n"), 1)
	})
}
