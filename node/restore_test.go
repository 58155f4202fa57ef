package node

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/backup"
	"dshnode/node/home"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func (f fixture) backedUp(t *testing.T) []byte {
	t.Helper()
	body := must.Get(f.person.Backup(t.Context()))(t)
	defer body.Close()
	return must.Get(io.ReadAll(body))(t)
}

// reading gives Restore each of the files in turn, and then the last again.
func reading(files ...[]byte) func() io.Reader {
	return func() io.Reader {
		file := files[0]
		files = files[min(1, len(files)-1):]
		return bytes.NewReader(file)
	}
}

func TestARestoreInterruptsWhatWasUnfinishedAndWaitsForConfirmation(t *testing.T) {
	ctx, alder, birch := t.Context(), start(t, "alder"), start(t, "birch")
	must.Get(birch.person.Redeem(ctx, must.Get(alder.person.NewTicket(ctx, nil, 0))(t).Ticket, nil))(t)
	unused := must.Get(alder.person.NewTicket(ctx, nil, 0))(t)
	s, token := alder.agent(t, "busy")
	must.Get(alder.person.Send(ctx, api.Send{To: s.ID, Text: "queued"}))(t)
	if sent := must.Get(birch.person.Send(ctx, api.Send{To: s.ID, Peer: "alder", Text: "held"}))(t); sent.State != api.Held {
		t.Fatalf("got %+v", sent)
	}
	must.OK(t, alder.store.Update(func(tx *store.Tx) error {
		tx.Put(heldWrites.Str(s.ID).Str("allowed"), map[string]string{"session": s.ID})
		return nil
	}))
	wantError(t, errOf(alder.Client(token).Backup(ctx)), api.Forbidden)
	state := filepath.Join("sessions", s.ID, "state.json")
	must.OK(t, os.MkdirAll(filepath.Dir(alder.home.File(state)), 0o700))
	must.OK(t, os.WriteFile(alder.home.File(state), []byte("remembered"), 0o600))
	file, page := alder.backedUp(t), alder.door.State().Key
	must.OK(t, alder.Close())

	dir := filepath.Join(t.TempDir(), "new home")
	if r := must.Get(backup.Restore(dir, reading(file)))(t); r.Node != alder.weave.Self() || len(r.Peers) != 1 {
		t.Fatalf("got %+v", r)
	}
	again := startWith(t, Options{Home: dir})
	if again.weave.Self() != alder.weave.Self() || again.door.State().Key == page || string(must.Get(os.ReadFile(again.home.File(state)))(t)) != "remembered" {
		t.Errorf("the identity, the page's credential or the engine's state is wrong")
	}
	log := must.Get(again.bridge.Messages(api.Caller{}, 0, ""))(t)
	if len(log) != 3 || slices.ContainsFunc(log, func(d api.LoggedDelivery) bool {
		return d.State != api.Interrupted || !strings.Contains(d.Detail, "may have run")
	}) {
		t.Errorf("the deliveries are %+v", log)
	}
	must.OK(t, again.store.View(func(tx *store.Tx) error {
		if len(again.approvals.Open(tx)) > 0 || len(store.All[any](tx, heldWrites)) > 0 || tx.Has("n/restored") {
			t.Error("an approval, a held write or the mark of the restore is left")
		}
		return nil
	}))
	wantError(t, errOf(again.person.AwaitTicket(ctx, unused.ID)), api.NotFound)

	birch.Reconnect(again.Status().ID)
	eventually(t, "birch to be refused", func() bool { return birch.weave.Peers()[0].State == api.Offline })
	if p := again.weave.Peers()[0]; !p.Unconfirmed || p.State != api.Offline || !strings.Contains(strings.Join(again.Status().Warnings, ""), "peer confirm") {
		t.Errorf("got %+v and %q", p, again.Status().Warnings)
	}
	must.Get(again.person.ConfirmPeer(ctx, "birch"))(t)
	eventually(t, "birch to connect", func() bool { return again.weave.Peers()[0].State == api.Online })
}

func TestARestoreThatFailsLeavesNoHomeThatStarts(t *testing.T) {
	alder := start(t, "alder")
	file, dir := alder.backedUp(t), filepath.Join(t.TempDir(), "home")
	cut := file[:len(file)-1]
	var newer bytes.Buffer
	rows := func(row func(_, _ []byte) error, _ func(string) error) error { return alder.store.Dump(row) }
	must.OK(t, backup.Write(&newer, backup.Manifest{StoreFormat: store.Format() + 1}, alder.dir, rows))
	wantError(t, errOf(backup.Restore(alder.dir, reading(file))), api.Conflict, "empty home")
	wantError(t, errOf(backup.Restore(dir, reading(cut))), api.Corrupt)
	wantError(t, errOf(backup.Restore(dir, reading(newer.Bytes()))), api.Incompatible, "upgrade")
	if errOf(os.Stat(dir)) == nil {
		t.Fatal("a refused restore made the home")
	}
	wantError(t, errOf(backup.Restore(dir, reading(file, cut))), api.Corrupt)
	if left := must.Get(os.ReadDir(dir))(t); len(left) != 1 || left[0].Name() != home.LockFile {
		t.Fatalf("a failed restore left %v", left)
	}
	for _, name := range []string{"restore.partial", home.KeyFile} { // as a crash leaves them
		must.OK(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	wantError(t, errOf(Start(t.Context(), Options{Home: dir, Listen: loopback})), api.Conflict, "did not finish")
	must.Get(backup.Restore(dir, reading(file)))(t)
}

func TestABackupThatNobodyReadsDoesNotHoldUpAStop(t *testing.T) {
	alder := start(t, "alder")
	noise := rand.NewChaCha8([32]byte{})
	for i := range uint64(8) {
		value := make([]byte, 512<<10)
		must.Get(noise.Read(value))(t)
		must.OK(t, alder.store.Update(func(tx *store.Tx) error { tx.Put(store.Key("n/noise/").Num(i), value); return nil }))
	}
	body := must.Get(alder.person.Backup(t.Context()))(t)
	defer body.Close()
	must.OK(t, alder.Close())
	wantError(t, errOf(backup.Check(body)), api.Corrupt)
}
