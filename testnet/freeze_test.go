package testnet_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

var freeze = flag.Bool("freeze", false, "write the frozen homes or the frozen backup of the present format, if there is none")

// With -freeze, TestFrozenHomes first calls this. It makes two homes with something of every kind in
// them, and records what each node says while the other is away. A released archive is never replaced.
func freezeHomes(t *testing.T, archive string) {
	if _, err := os.Stat(archive); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s is there already, and must stay as it is; a new format needs a migration in node/store/format.go", archive)
	}
	dir := t.TempDir()
	var hosts []host
	for _, name := range []string{"alder", "birch"} {
		// A century, so that no delivery or approval expires as the calendar advances.
		hosts = append(hosts, startIn(t, dir, testnet.Spec{Name: name, Config: "room: {deliveryTTL: 876000h}\n"}, nil))
	}
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch, api.GrantWake)
	alder.newRoom("release", birch)
	birch.newRoom("notes", alder)
	session := func(h host, title string, command ...string) agent {
		s, err := h.Client.NewSession(h.ctx, api.NewSession{Title: title, Workspace: "/", Command: command, Reply: true})
		must.OK(t, err)
		return agent{s, h}
	}
	step := func(h host, r api.TaskRequest) api.Task {
		task, err := h.Client.Step(h.ctx, "release", r)
		must.OK(t, err)
		return task
	}

	// What has ended.
	session(birch, "echo", "cat").joins(alder, "release")
	broken := session(alder, "broken", "false").joins(alder, "release")
	first := alder.send("release", frozenPost)
	birch.send("release", api.Post{Text: "an answer", ReplyTo: first.ID})
	alder.post("notes", "a note")
	alder.ask("release", "answered", "echo")
	alder.wait("release", birch.post("release", "failed", "broken"))
	alder.check(alder.Client.ArchiveSession(alder.ctx, broken.ID, true))
	alder.check(alder.Client.Withdraw(alder.ctx, "release", alder.post("release", "taken back").ID))
	alder.check(alder.Client.WaitTask(alder.ctx, "release", step(alder, api.TaskRequest{Action: api.Offer, To: "echo", Text: "a task that is done"}), func(api.Task) {}))

	// What is under way.
	step(birch, api.TaskRequest{Action: api.Accept, Task: step(alder, api.TaskRequest{Action: api.Offer, To: "birch", Text: "an open task"}).ID})
	session(birch, "slow", slowCommand...).joins(alder, "release")
	alder.awaitDelivery("release", alder.post("release", "in an inbox", "slow"), api.Delivered)
	alder.check(alder.Client.Send(alder.ctx, api.Send{Peer: "birch", To: "slow", Text: "sent directly"}))
	birch.check(birch.Client.SetGrants(birch.ctx, "alder", []api.Grant{api.GrantWake}, false))
	alder.invite("release", session(birch, "guest", "cat"))
	held := alder.post("release", "held", "guest")
	birch.awaitDelivery("release", held, api.Held)
	alder.awaitRoom("release", func(r api.Room) bool { return len(r.Approvals) == 1 })
	birch.stop()
	alder.awaitDelivery("release", alder.post("release", "pending", "echo"), api.Pending)
	recordAnswers(alder, "/v1/rooms/release/events", "/v1/rooms/release/tasks", "/v1/rooms/release/audit", "/v1/sessions/broken/transcript")
	must.OK(t, os.WriteFile(filepath.Join(dir, frozenExport), alder.export("release"), 0o600))
	alder.stop()
	birch.start()
	queued := birch.post("release", "queued", "echo")
	must.OK(t, unless(queued.State == api.Queued, queued))
	recordAnswers(birch, "/v1/rooms/notes/events", "/v1/rooms/release/tasks", "/v1/sessions/echo/transcript")
	birch.stop()

	// A home that is unpacked is a copy, and would call off all that is under way. An upgrade doesn't.
	for _, h := range hosts {
		s, err := store.Open(store.Options{Dir: filepath.Join(h.Home, "store")})
		must.OK(t, err)
		must.OK(t, errors.Join(s.Update(func(tx *store.Tx) error { tx.Delete("n/stamp"); return nil }), s.Close()))
	}
	must.OK(t, os.MkdirAll(filepath.Dir(archive), 0o755))
	must.OK(t, os.WriteFile(archive, pack(t, dir), 0o644))
}

// recordAnswers writes down, beside h's home, its answers to the usual requests and to these.
func recordAnswers(h host, targets ...string) {
	eventually(h.t, func() error {
		peers, err := h.Client.Peers(h.ctx)
		return errors.Join(err, unless(len(peers) == 1 && peers[0].State == api.Offline, peers))
	})
	for _, room := range []string{"release", "notes"} {
		h.awaitRoom(room, func(r api.Room) bool { return r.Role == api.Owner || r.State == api.Offline })
	}
	answers := map[string]any{}
	for _, target := range append(targets, "/v1/peers", "/v1/rooms", "/v1/sessions?archived=true", "/v1/deliveries", "/v1/approvals", "/v1/audit",
		"/v1/rooms/release/messages?happenings=true", "/v1/rooms/notes/messages") {
		answer, err := h.get(target)
		must.OK(h.t, err)
		answers[target] = answer
	}
	raw, err := json.MarshalIndent(answers, "", " ")
	must.OK(h.t, err)
	must.OK(h.t, os.WriteFile(h.Home+".json", raw, 0o600))
}

// pack archives the plain files under dir, with no owners or times, and none may name that folder.
func pack(t *testing.T, dir string) []byte {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	out := tar.NewWriter(zip)
	must.OK(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.Contains(name, "/node.stamp") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		must.OK(t, errors.Join(err, unless(!bytes.Contains(data, []byte(filepath.Dir(dir))), name+" holds a path of this machine")))
		must.OK(t, out.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))}))
		_, err = io.Copy(out, bytes.NewReader(data))
		return err
	}))
	must.OK(t, errors.Join(out.Close(), zip.Close()))
	return packed.Bytes()
}
