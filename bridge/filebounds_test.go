package bridge_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "dshnode/bridge/bridgetest"
	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestASessionsNodeFetchesNothingPastItsOwnLimits(t *testing.T) {
	for setting, lower := range map[string]func(*files.Limits){
		"files.maxSize":    func(l *files.Limits) { l.FileSize = 3 },
		"files.perMessage": func(l *files.Limits) { l.PerMessage = 1 },
		"files.perPeer":    func(l *files.Limits) { l.PerPeer = 7 },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newFilesRig(t)
			w := r.wake(r.NewSession("s"), "look", r.Upload("a", "1234"), r.Upload("b", "5678"))
			r.Room.OnFetch = func(context.Context, api.Bundle) error { t.Error("they were fetched"); return nil }
			lower(&r.Limits)
			r.Restart()
			r.Deliver(w)
			Equal(t, r.LastReceipt(w.Seq).State, api.Failed)
			Contains(t, r.LastReceipt(w.Seq).Detail, setting)
			Equal(t, r.Engine.Ran(), "")
		})
	}
}

func TestATerminalKeepsTheCopiesOfAllThatItWasHanded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		r.Limits.Cache = 250 << 10
		r.Restart()
		terminal, content := r.Attach(Thread("one")).ID, strings.Repeat("x", 100<<10)
		r.mention(terminal, "first", r.Upload("handed", content))
		r.mention(terminal, "second", r.Upload("handed", content))
		Equal(t, len(must.Get(r.Attached.Claim(terminal, api.Claim{}))(t).Letters), 2)
		Pass(time.Second)
		r.mention(r.NewSession("s"), "more", r.Upload("more", content))
		Equal(t, r.Engine.Ran(), "more")
		Equal(t, filesIn(r.FilesDir(terminal)), "handed handed")
	})
}

// leaveRoot runs the rest of a test as an ordinary user, since no folder is read-only to root.
// That holds for the whole process, so the test can't be parallel.
func leaveRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		return
	}
	const nobody = 65534
	t.Setenv("TMPDIR", "/tmp") // root's own may be closed to others
	t.Setenv("GOTMPDIR", "/tmp")
	must.OK(t, syscall.Seteuid(nobody))
	t.Cleanup(func() { must.OK(t, syscall.Seteuid(0)) })
}

func TestAReadOnlyFolderSparesNoCopyFromErasing(t *testing.T) {
	leaveRoot(t)
	synctest.Test(t, func(t *testing.T) {
		r := newFilesRig(t)
		one, two := r.NewSession("one"), r.NewSession("two")
		stuck, unpacked := min(one, two), max(one, two) // in the order of their erasing
		w := r.mention(stuck, "look", r.Upload("secret", "42"))
		w.Session = unpacked
		r.Deliver(w)
		inner, parent := filepath.Join(r.FilesDir(unpacked), r.room, w.MessageID, "inner"), filepath.Join(r.FilesDir(stuck), r.room)
		must.OK(t, errors.Join(os.Mkdir(inner, 0o700), os.WriteFile(inner+"/part", nil, 0o400), os.Chmod(inner, 0o500), os.Chmod(parent, 0o500)))

		r.Update(func(tx *store.Tx) { r.Erase(tx, api.Erasure{Room: *w.Room, Message: w.MessageID}, api.Message{}) })
		synctest.Wait()
		left := filesIn(r.FilesDir(unpacked))
		must.OK(t, os.Chmod(parent, 0o700))
		Equal(t, left, "")
		Pass(time.Minute)
		Equal(t, len(must.Get(os.ReadDir(parent))(t)), 0)
	})
}
