package node

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/bridge/copies"
	"dshnode/node/api"
	"dshnode/node/backup"
	"dshnode/node/files"
	"dshnode/node/home"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// linked returns a room that alder owns, and that birch follows.
func linked(t *testing.T, alder, birch fixture) api.Room {
	ctx := t.Context()
	must.Get(birch.person.Redeem(ctx, must.Get(alder.person.NewTicket(ctx, nil, 0))(t).Ticket, nil))(t)
	room := must.Get(alder.person.CreateRoom(ctx, "release"))(t)
	must.Get(alder.person.Invite(ctx, "release", api.Invitation{Peer: "birch"}))(t)
	eventually(t, "birch to follow", func() bool { r, _ := birch.person.Room(ctx, "release"); return r.State == api.Online })
	return room
}

func restoredFrom(t *testing.T, file []byte) fixture {
	dir := t.TempDir()
	must.Get(backup.Restore(dir, reading(file)))(t)
	return startWith(t, Options{Home: dir})
}

func TestABackupHasTheFilesThatNoOtherNodeKeeps(t *testing.T) {
	alder, birch := start(t, "alder"), start(t, "birch")
	room := linked(t, alder, birch)
	posted := birch.postFile(t, "release", "posted", "on the owner, and cached")

	// These have reached the owner, and their post has not.
	early := must.Get(alder.files.Upload("early", 5, strings.NewReader("early")))(t)
	unposted := api.Message{ID: api.MessageID.New(), Content: api.Content{Files: []api.File{early.File}}}
	ref := files.Ref{Scope: room.ID, Message: unposted.ID}
	must.OK(t, alder.files.Pull(t.Context(), files.Pull{Ref: ref, Files: unposted.Files, From: func(_ context.Context, _ api.File, _ int64, w io.Writer) error {
		return errOf(io.WriteString(w, "early"))
	}}))
	ofAlder := alder.backedUp(t)
	must.OK(t, alder.Close())
	queued := birch.postFile(t, "release", "queued", "only here")
	ofBirch := birch.backedUp(t)
	must.OK(t, birch.Close())

	alder, birch = restoredFrom(t, ofAlder), restoredFrom(t, ofBirch)
	if got := must.Get(firstFile(t, alder.person, "release", posted))(t); got != "on the owner, and cached" {
		t.Errorf("the owner has %q", got)
	}
	if got := must.Get(firstFile(t, birch.person, "release", queued))(t); got != "only here" || queued.State != api.Queued {
		t.Errorf("the link has %q of a post that is %s", got, queued.State)
	}
	for _, f := range []fixture{alder, birch} {
		if kept := must.Get(filepath.Glob(f.home.File(home.FilesDir) + "/*/*"))(t); len(kept) != 1 {
			t.Errorf("a restore made %q", kept)
		}
	}
	if must.Get(store.Read(alder.store, func(tx *store.Tx) (bool, error) { return alder.files.Whole(tx, ref, unposted.Files), nil }))(t) {
		t.Error("the owner believes that it has files which the backup left out")
	}
}

func TestARepairPutsBackTheRecordsOfFilesAndNamesWhatIsLost(t *testing.T) {
	alder, birch := start(t, "alder"), start(t, "birch")
	room := linked(t, alder, birch)
	good, spoilt := birch.postFile(t, "release", "good", "good"), alder.postFile(t, "release", "spoilt", "spoilt")
	gone := alder.postFile(t, "release", "gone", "gone")
	must.OK(t, alder.Close())
	s := must.Get(store.Open(store.Options{Dir: alder.home.File(home.StoreDir)}))(t)
	must.OK(t, s.Clear("f/"))
	must.OK(t, s.Close())
	must.OK(t, os.WriteFile(pathOf(alder.dir, room, spoilt), []byte("SPOILT"), 0o600))
	must.OK(t, os.Remove(pathOf(alder.dir, room, gone)))

	r := must.Get(backup.Repair(alder.dir))(t)
	if r.Aside == "" || len(r.Lost) != 2 || !strings.Contains(r.Lost[0], `"spoilt" of `+spoilt.ID+" is damaged") ||
		!strings.Contains(r.Lost[1], `"gone" of `+gone.ID+" is missing") {
		t.Fatalf("got %+v", r)
	}
	must.OK(t, os.WriteFile(pathOf(alder.dir, room, gone), []byte("gone"), 0o600))
	if r := must.Get(backup.Repair(alder.dir))(t); r.Aside != "" || len(r.Lost) != 1 {
		t.Errorf("with a sound store and one file lost, got %+v", r)
	}

	alder = startWith(t, Options{Home: alder.dir})
	for _, m := range []api.Message{good, gone} {
		if got := must.Get(firstFile(t, alder.person, "release", m))(t); got != m.Files[0].Name {
			t.Errorf("%s has %q", m.Files[0].Name, got)
		}
	}
	wantError(t, errOf(firstFile(t, alder.person, "release", spoilt)), api.NotFound, "missing")
	must.OK(t, alder.store.View(func(tx *store.Tx) error {
		ref := files.Ref{Scope: room.ID, Message: good.ID}
		if held, _ := store.Get[int64](tx, store.Key("f/total/").Str(birch.Status().ID)); !alder.files.Whole(tx, ref, good.Files) || held != 4 {
			t.Errorf("the record is %v, and %d bytes count against birch", alder.files.Listed(tx, ref), held)
		}
		return nil
	}))
}

func TestARepairPutsBackTheRecordsOfADirectMessagesFiles(t *testing.T) {
	ctx, alder, birch := t.Context(), start(t, "alder"), start(t, "birch")
	pair(t, alder, birch, api.GrantWake)
	alder.session(t, "reader", "true")
	eventually(t, "the nodes to meet", func() bool { return birch.weave.Peers()[0].State == api.Online })
	send := func(name string) api.Message {
		u := must.Get(birch.person.Upload(ctx, name, -1, strings.NewReader(name)))(t)
		sent := must.Get(birch.person.Send(ctx, api.Send{Peer: "alder", To: "reader", Attach: api.Attach{Uploads: []api.Upload{u}}}))(t)
		return must.Get(birch.person.Message(ctx, api.DirectRoom, sent.MessageID))(t)
	}
	good, gone, sender := send("good"), send("gone"), birch.Status().ID
	must.OK(t, errors.Join(alder.Close(), birch.Close()))

	for f, wantHeld := range map[*fixture]int64{&alder: 8, &birch: 0} {
		s := must.Get(store.Open(store.Options{Dir: f.home.File(home.StoreDir)}))(t)
		must.OK(t, errors.Join(s.Clear("f/", "b/filed/"), s.Close()))
		path := must.Get(filepath.Glob(f.home.File(home.FilesDir) + "/direct/*/" + gone.Files[0].SHA256))(t)[0]
		must.OK(t, os.Remove(path))
		for _, rebuilt := range []bool{true, false} {
			r := must.Get(backup.Repair(f.dir))(t)
			if (r.Aside != "") != rebuilt || len(r.Lost) != 1 || !strings.Contains(r.Lost[0], `"gone" of `+gone.ID+" is missing") ||
				!strings.HasSuffix(r.Lost[0], path) {
				t.Fatalf("got %+v", r)
			}
		}

		again := startWith(t, Options{Home: f.dir})
		if got := must.Get(firstFile(t, again.person, api.DirectRoom, good))(t); got != "good" {
			t.Errorf("the file has %q", got)
		}
		must.OK(t, again.store.View(func(tx *store.Tx) error {
			ref := copies.DirectRef(sender, good.ID)
			if held, _ := store.Get[int64](tx, store.Key("f/total/").Str(sender)); !again.files.Whole(tx, ref, good.Files) || held != wantHeld {
				t.Errorf("the record is %v, and %d bytes count against birch", again.files.Listed(tx, ref), held)
			}
			return nil
		}))
	}
}
