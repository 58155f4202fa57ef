package testnet_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dshnode/node/api"
	"dshnode/node/backup"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

const frozenFile = "\x00\xff is not text\r\n"

// TestFrozenBackups restores a backup of each format. freezeBackup says what is in them, and format 1 has no files.
func TestFrozenBackups(t *testing.T) {
	t.Parallel()
	sample := func(format int) string { return fmt.Sprintf("testdata/frozen/backup-%d.bak", format) }
	if *freeze {
		freezeBackup(t, sample(backup.Format))
	}
	for format := 1; format <= backup.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			file, err := os.ReadFile(sample(format))
			if err != nil {
				t.Fatalf("%v; a new format needs its own backup: go test ./testnet -run FrozenBackups -freeze", err)
			}
			must.OK(t, unless(bytes.HasPrefix(file, fmt.Appendf(nil, "dshnode backup %d\n", format)), "it has another format"))
			dir := t.TempDir()
			restored := must.Get(backup.Restore(filepath.Join(dir, "alder"), func() io.Reader { return bytes.NewReader(file) }))(t)
			alder := startIn(t, dir, testnet.Spec{Name: "alder"}, nil)
			equal(t, "the node", []string{alder.ID}, restored.Node.ID)

			all, _ := alder.read("release")
			equal(t, "the room", texts(all), frozenPost.Text, "answered", "answered")
			equal(t, "a repeat", []string{alder.send("release", frozenPost).ID}, all[0].ID)
			equal(t, "a new answer", texts(alder.wait("release", alder.post("release", "restored", "echo")).Replies), "restored")
			alder.verify("release")
			log := must.Get(alder.Client.Deliveries(alder.ctx, 0))(t)
			i := slices.IndexFunc(log, func(d api.LoggedDelivery) bool { return d.Text == "sent directly" && d.From == alder.ID })
			must.OK(t, unless(i >= 0, log))
			if format == 1 {
				return
			}
			alder.wantFile("release", all[1], "room.bin", "room: "+frozenFile)
			alder.wantFile(api.DirectRoom, api.Message{ID: log[i].ID}, "direct.bin", "direct: "+frozenFile)
			alder.stop()
			if r := alder.repair(); r.Aside != "" || len(r.Lost) > 0 {
				t.Errorf("the records of the files are wrong: %+v", r)
			}
		})
	}
}

// freezeBackup writes the backup of a node with a room, a session and a direct message. A released one is never replaced.
func freezeBackup(t *testing.T, sample string) {
	if _, err := os.Stat(sample); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s is there already, and must stay as it is", sample)
	}
	dir := t.TempDir()
	alder := startIn(t, dir, testnet.Spec{Name: "alder"}, nil)
	alder.newRoom("release")
	echo := must.Get(alder.Client.NewSession(alder.ctx, api.NewSession{Title: "echo", Workspace: "/", Command: []string{"cat"}, Reply: true}))(t)
	agent{echo, alder}.joins(alder, "release")
	alder.send("release", frozenPost)
	alder.wait("release", alder.send("release", api.Post{
		Text: "answered", Mentions: []string{"echo"}, Attach: alder.attaching("room.bin", "room: "+frozenFile),
	}))
	direct := api.Send{To: "echo", Text: "sent directly", Attach: alder.attaching("direct.bin", "direct: "+frozenFile)}
	sent := must.Get(alder.Client.Send(alder.ctx, direct))(t)
	alder.check(alder.Client.WaitForSend(alder.ctx, direct, sent.MessageID, func(api.SendOutcome) {}))

	body := must.Get(alder.Client.Backup(alder.ctx))(t)
	defer body.Close()
	file := must.Get(io.ReadAll(body))(t)
	_, packed, _ := bytes.Cut(file, []byte("\n"))
	records := must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(packed)))(t)))(t)
	must.OK(t, unless(!bytes.Contains(records, []byte(filepath.Dir(dir))), "the backup holds a path of this machine"))
	must.OK(t, os.WriteFile(sample, file, 0o644))
}
