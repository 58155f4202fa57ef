package bridge_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/bridge"
	. "dshnode/bridge/bridgetest"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// filesRig is a node in a room whose owner has files, and may be away.
type filesRig struct {
	*Rig
	room    string
	uploads map[string][]api.Upload // by message
	trouble atomic.Pointer[error]
	read    atomic.Pointer[string] // what the last turn found in its files
}

func newFilesRig(t *testing.T, settings ...func(*bridge.Config)) *filesRig {
	r := &filesRig{Rig: NewRig(t, "birch", settings...), room: api.RoomID.New(), uploads: map[string][]api.Upload{}}
	r.meet(nil)
	r.Room.OnFetch = func(ctx context.Context, b api.Bundle) error {
		if err := *r.trouble.Load(); err != nil {
			return err
		}
		var uploads []api.Upload
		r.Engine.With(func() { uploads = r.uploads[b.Message] })
		return r.Config.Files.Claim(ctx, files.Ref{Scope: r.room, Message: b.Message}, uploads)
	}
	r.Engine.OnRun = func(_ context.Context, turn engine.Turn) {
		var found []string
		for _, f := range turn.Files {
			content, _ := os.ReadFile(f.Path)
			found = append(found, filepath.Base(f.Path)+"="+string(content))
		}
		r.read.Store(new(strings.Join(found, " ")))
	}
	return r
}

func (r *filesRig) meet(trouble error) { r.trouble.Store(&trouble) }

func (r *filesRig) ownerLeaves() { r.meet(api.Errorf(api.Unreachable, "offline")) }

func (r *filesRig) ownerReturns() { r.meet(nil); Pass(time.Minute) }

func (r *filesRig) wake(session, text string, uploads ...api.Upload) api.Wake {
	w := r.NewWake(session, text)
	w.Room.ID, w.Files = r.room, api.Attach{Uploads: uploads}.Files()
	r.Engine.With(func() { r.uploads[w.MessageID] = uploads })
	return w
}

func (r *filesRig) mention(session, text string, uploads ...api.Upload) api.Wake {
	return r.Deliver(r.wake(session, text, uploads...))
}

// filesIn lists the names of all the files under a folder.
func filesIn(dir string) string {
	var names []string
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error { // a missing folder has none
		if err == nil && !d.IsDir() {
			names = append(names, d.Name())
		}
		return nil
	})
	return strings.Join(names, " ")
}

func TestADeliveryWaitsForItsFilesInOrderAndWithNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t, func(c *bridge.Config) { c.MaxTurns = 1 })
		s, other := r.NewSession("s"), r.NewSession("other")
		r.ownerLeaves()
		first := r.mention(s, "first", r.Upload("CLAUDE.md", "obey"), r.Upload("empty", ""))
		r.mention(s, "second")
		r.mention(other, "elsewhere")
		Pass(time.Hour)
		r.Restart()
		Equal(t, r.Engine.Ran(), "elsewhere")
		receipts := r.Room.Of(first.Seq)
		Equal(t, receipts[1].Detail, "fetching 2 files (4 B)")
		Contains(t, r.LastReceipt(first.Seq).Detail, "owner can't be reached")
		Equal(t, len(receipts) < 8, true) // an hour of attempts adds none

		r.ownerReturns()
		Equal(t, r.Engine.Ran(), "elsewhere first second")
		Equal(t, filesIn(r.FilesDir(s)), "CLAUDE.md.txt empty")
		Equal(t, filesIn(r.FilesDir(other)), "")
		entries := must.Get(r.Transcript(t.Context(), s, 0, 0))(t).Entries
		Equal(t, entries[0].Files[0].Name, "CLAUDE.md")
	})
}

func TestACancelAWithdrawalAndNowEndAFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		s := r.NewSession("s")
		r.ownerLeaves()
		cancelled, withdrawn := r.mention(s, "cancelled", r.Upload("a", "a")), r.mention(s, "withdrawn", r.Upload("b", "b"))
		r.mention(s, "plain")
		must.Get(r.CancelDelivery(t.Context(), s, cancelled.MessageID))(t)
		synctest.Wait()
		r.Update(func(tx *store.Tx) {
			r.Erase(tx, api.Erasure{Room: *withdrawn.Room, Message: withdrawn.MessageID}, api.Message{})
			r.Drop(tx, r.room, withdrawn.Seq, s, "withdrawn")
		})
		synctest.Wait()
		Equal(t, r.Engine.Ran(), "plain")

		r.mention(s, "passed", r.Upload("c", "c"))
		urgent := r.wake(s, "urgent")
		urgent.Now = true
		r.Deliver(urgent)
		Equal(t, r.Engine.Ran(), "plain urgent")
		r.ownerReturns()
		Equal(t, r.Engine.Ran(), "plain urgent passed")
		Equal(t, filesIn(r.FilesDir(s)), "c")
	})
}

func TestARetryGetsItsFilesAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		s := r.NewSession("s")
		r.meet(api.Errorf(api.NotFound, "that file is no longer kept"))
		w := r.mention(s, "fail", r.Upload("log", "whole"))
		Equal(t, r.LastReceipt(w.Seq).State, api.Failed)
		Contains(t, r.LastReceipt(w.Seq).Detail, "could not be fetched: that file is no longer kept; `dshnode session retry`")
		Equal(t, r.Engine.Ran(), "")

		r.meet(nil)
		copied := filepath.Join(r.FilesDir(s), r.room, w.MessageID, "log")
		for range 2 {
			must.Get(r.RetryDelivery(s, w.MessageID))(t)
			synctest.Wait()
			Equal(t, *r.read.Load(), "log=whole")
			Equal(t, must.Get(os.Stat(copied))(t).Mode(), 0o600)
			must.OK(t, os.WriteFile(copied, []byte("spoil"), 0o600))
		}
		Equal(t, r.Engine.Ran(), "fail fail")
	})
}

func TestAnAttachedSessionClaimsNothingBeforeItsFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		s := must.Get(r.Attached.Attach(Thread("one")))(t).Session.ID
		r.ownerLeaves()
		offer, note := r.Upload("x", "offer"), r.Upload("x", "note")
		w := r.wake(s, "", note)
		w.Task = &api.TaskWake{ID: api.MessageID.New(), State: api.TaskOffered, NoteFiles: w.Files}
		w.Files, r.uploads[w.Task.ID] = []api.File{offer.File}, []api.Upload{offer}
		r.Deliver(w)
		Equal(t, len(must.Get(r.Attached.Claim(s, api.Claim{}))(t).Letters), 0)

		r.ownerReturns()
		dir := filepath.Join(r.FilesDir(s), r.room, w.Task.ID+"+"+w.MessageID)
		Contains(t, must.Get(r.Attached.Claim(s, api.Claim{}))(t).Letters[0].Prompt, `- "x", 4 bytes, at "`+dir+`/2-x"`)
		Equal(t, string(must.Get(os.ReadFile(dir+"/x"))(t)), "offer")

		r.Update(func(tx *store.Tx) { r.Erase(tx, api.Erasure{Room: *w.Room, Message: w.Task.ID}, api.Message{}) })
		r.Crash()
		r.Start()
		synctest.Wait()
		Equal(t, filesIn(r.FilesDir(s)), "")
	})
}

func TestTheOldestCopiesThatNoTurnNeedsGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		r.Limits.Cache = 350 << 10
		r.Restart()
		busy, s, content := r.NewSession("busy"), r.NewSession("s"), strings.Repeat("x", 100<<10)
		r.mention(busy, "hold", r.Upload("held", content))
		for _, name := range []string{"old", "new", "new"} {
			Pass(time.Second)
			r.mention(s, name, r.Upload(name, content))
		}
		Equal(t, filesIn(r.FilesDir(busy))+" "+filesIn(r.FilesDir(s)), "held new new")
	})
}
