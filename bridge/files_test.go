package bridge_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
		if uploads == nil { // they are here already
			return nil
		}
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

// elsewhere is mention in another room.
func (r *filesRig) elsewhere(room, session, text string, uploads ...api.Upload) api.Wake {
	w := r.NewWake(session, text)
	w.Room.ID, w.Files = room, api.Attach{Uploads: uploads}.Files()
	must.OK(r.T, r.Config.Files.Claim(r.T.Context(), files.Ref{Scope: room, Message: w.MessageID}, uploads))
	return r.Deliver(w)
}

func TestCopiesThatAreSetAsideComeBackAndAreErasedAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		r.Limits.Cache = 350 << 10
		r.Restart()
		s, other, large := r.NewSession("s"), api.RoomID.New(), strings.Repeat("x", 100<<10)
		all := func() []string { return slices.Sorted(strings.FieldsSeq(filesIn(filepath.Dir(r.FilesDir(s))))) }
		r.elsewhere(other, s, "one", r.Upload("oldest", large))
		Pass(time.Second)
		withdrawn := r.elsewhere(other, s, "two", r.Upload("withdrawn", "x"))
		r.elsewhere(other, s, "three", r.Upload("kept", large))

		r.Room.Shared.Store(true)
		r.mention(s, "hold", r.Upload("own", large))
		Equal(t, filesIn(r.FilesDir(s)), "own")
		r.elsewhere(other, s, "waits", r.Upload("meanwhile", large))
		Equal(t, filesIn(r.FilesDir(s)), "own")
		Equal(t, strings.Join(all(), " "), "kept meanwhile own withdrawn")

		r.Update(func(tx *store.Tx) {
			r.Erase(tx, api.Erasure{Room: *withdrawn.Room, Message: withdrawn.MessageID}, api.Message{})
		})
		synctest.Wait()
		Equal(t, strings.Join(all(), " "), "kept meanwhile own")

		r.Crash()
		r.ownerLeaves() // so what the next turn reads was not made again
		r.Room.Shared.Store(false)
		r.Start()
		synctest.Wait()
		Equal(t, *r.read.Load() == "meanwhile="+large, true)
		Equal(t, len(strings.Fields(filesIn(r.FilesDir(s)))), 3)
		Equal(t, len(all()), 3)
	})
}

func TestErasingIsPendingUntilTheCopiesAreGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		s := r.NewSession("s")
		w := r.mention(s, "look", r.Upload("log", "x"), r.Upload("changed", "y"))
		must.OK(t, os.Remove(filepath.Join(r.FilesDir(s), r.room, w.MessageID, "changed")))
		slow := make(chan struct{})
		r.Room.OnFetch = func(ctx context.Context, _ api.Bundle) error { <-slow; return ctx.Err() }
		go func() { // it is called off, but keeps the erasure waiting until it has stopped
			_, _ = r.LocalFiles(t.Context(), api.Caller{Session: s}, r.room, api.Message{ID: w.MessageID, Content: w.Content})
		}()
		synctest.Wait()
		r.Update(func(tx *store.Tx) { r.Erase(tx, api.Erasure{Room: *w.Room, Message: w.MessageID}, api.Message{}) })
		Pass(time.Minute)
		Equal(t, must.Get(r.ErasingCopies())(t), true)
		Equal(t, filesIn(r.FilesDir(s)), "log")

		close(slow)
		synctest.Wait()
		Equal(t, must.Get(r.ErasingCopies())(t), false)
		Equal(t, filesIn(r.FilesDir(s)), "")
	})
}

func TestErasingARoomTakesItsCopiesAndNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		s := r.NewSession("s")
		w := r.mention(s, "look", r.Upload("first", "x"))
		r.mention(s, "again", r.Upload("second", "y"))
		r.elsewhere(api.RoomID.New(), s, "and here", r.Upload("kept", "z"))
		Equal(t, len(strings.Fields(filesIn(r.FilesDir(s)))), 3)
		r.Update(func(tx *store.Tx) { r.Erase(tx, api.Erasure{Room: *w.Room}, api.Message{}) })
		synctest.Wait()
		Equal(t, filesIn(filepath.Dir(r.FilesDir(s))), "kept")
	})
}

func TestACopyThatCannotBeSetAsideIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		s := r.NewSession("s")
		r.elsewhere(api.RoomID.New(), s, "look", r.Upload("private", "x"))
		aside := filepath.Join(filepath.Dir(r.FilesDir(s)), "aside")
		must.OK(t, errors.Join(os.RemoveAll(aside), os.Symlink("missing", aside)))
		r.Room.Shared.Store(true)
		r.mention(s, "hold")
		Equal(t, r.Engine.Ran(), "look hold")
		Equal(t, filesIn(r.FilesDir(s)), "")
	})
}
