package node

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/home"
	"dshnode/testnet/must"
)

// postFile posts one file, with no text.
func (f fixture) postFile(t *testing.T, room, name, content string) api.Message {
	t.Helper()
	u := must.Get(f.person.Upload(t.Context(), name, int64(len(content)), strings.NewReader(content)))(t)
	m := must.Get(f.person.Post(t.Context(), room, api.Post{Attach: api.Attach{Uploads: []api.Upload{u}}}))(t)
	return must.Get(f.person.AwaitFiles(t.Context(), room, m, func(api.FileProgress) {}))(t)
}

func firstFile(t *testing.T, c *client.Client, room string, m api.Message) (string, error) {
	body, err := c.OpenFile(t.Context(), room, m.ID, m.Files[0].Name)
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}

type zeroes struct{}

func (zeroes) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestAFailedUploadLeavesNothing(t *testing.T) {
	ctx, f := t.Context(), startWith(t, Options{Home: homeWith(t, "files: {maxSize: 1MiB, perMessage: 1}"), Name: "alder", Listen: loopback})
	errSource := errors.New("the source failed")
	for _, c := range []*client.Client{client.New(f.dir, ""), f.Client("")} {
		unread := strings.NewReader("never read")
		wantError(t, errOf(c.Upload(ctx, "big", 2<<20, unread)), api.Limit, "files.maxSize")
		wantError(t, errOf(c.Upload(ctx, "../up", 10, unread)), api.Invalid)
		if unread.Len() < 10 {
			t.Error("the body was read before the refusal")
		}
		wantError(t, errOf(c.Upload(ctx, "endless", -1, zeroes{})), api.Limit, "files.maxSize")
		wantError(t, errOf(c.Upload(ctx, "shrunk", 5, strings.NewReader("1234"))), api.Invalid, "changed")
		wantError(t, errOf(c.Upload(ctx, "grown", 3, strings.NewReader("1234"))), api.Invalid, "changed")
		if _, err := c.Upload(ctx, "broken", -1, io.MultiReader(strings.NewReader("start"), iotest.ErrReader(errSource))); !errors.Is(err, errSource) {
			t.Errorf("with a source that fails: %v", err)
		}
		wantError(t, c.PlanUploads(ctx, []api.PlannedFile{{Name: "a"}, {Name: "b"}}), api.Limit, "files.perMessage")
		must.OK(t, c.Discard(ctx, must.Get(c.Upload(ctx, "empty", 0, strings.NewReader("")))(t)))
		c.Close()
	}
	eventually(t, "the uploads to go", func() bool { return len(must.Get(filepath.Glob(f.home.File(home.FilesDir)+"/*/*"))(t)) == 0 })
}

func TestAStalledUploadDoesNotHoldUpAStop(t *testing.T) {
	f := start(t, "alder")
	r, w := io.Pipe()
	failed := make(chan error)
	go func() { failed <- errOf(f.person.Upload(t.Context(), "slow", 10, r)) }()
	must.Get(w.Write([]byte("start")))(t)
	must.OK(t, f.Close())
	must.OK(t, w.Close())
	if err := <-failed; err == nil {
		t.Error("half a file was uploaded")
	}
}

func TestAFileStreamsBothWays(t *testing.T) {
	const size = 128 << 20
	ctx, f := t.Context(), start(t, "alder")
	must.Get(f.person.CreateRoom(ctx, "release"))(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	u := must.Get(f.person.Upload(ctx, "big", size, io.LimitReader(zeroes{}, size)))(t)
	m := must.Get(f.person.Post(ctx, "release", api.Post{Attach: api.Attach{Uploads: []api.Upload{u}}}))(t)
	body := must.Get(f.person.OpenFile(ctx, "release", m.ID, "big"))(t)
	defer body.Close()
	n := must.Get(io.Copy(io.Discard, body))(t)
	if runtime.ReadMemStats(&after); n != size || after.TotalAlloc-before.TotalAlloc > size/4 {
		t.Errorf("%d bytes came back, and %d were allocated", n, after.TotalAlloc-before.TotalAlloc)
	}
}

func TestAnAgentReadsOnlyTheFilesOfItsRooms(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	_, token := f.agent(t, "agent")
	must.Get(f.person.CreateRoom(ctx, "shared"))(t)
	must.Get(f.person.CreateRoom(ctx, "private"))(t)
	must.Get(f.person.Invite(ctx, "shared", api.Invitation{Session: "agent"}))(t)
	open, secret := f.postFile(t, "shared", "100% ü?#.log", "open"), f.postFile(t, "private", "a", "secret")
	if got := must.Get(firstFile(t, f.Client(token), "shared", open))(t); got != "open" {
		t.Errorf("it read %q", got)
	}
	for _, room := range []string{"private", "shared"} {
		if got, err := firstFile(t, f.Client(token), room, secret); !api.Final(err) {
			t.Errorf("through %s it read %q, %v", room, got, err)
		}
	}
}

func TestADamagedFileNeverPassesForGood(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	room := must.Get(f.person.CreateRoom(ctx, "release"))(t)
	for _, size := range []int{10, 1 << 20} {
		m := f.postFile(t, "release", "a", strings.Repeat("a", size))
		must.OK(t, os.WriteFile(pathOf(f.dir, room, m), bytes.Repeat([]byte("b"), size), 0o600))
		if got, err := firstFile(t, f.person, "release", m); err == nil || !strings.Contains(err.Error(), "damaged") || len(got) == size {
			t.Errorf("of %d damaged bytes it read %d: %v", size, len(got), err)
		}
	}
}

func pathOf(dir string, room api.Room, m api.Message) string {
	return filepath.Join(dir, home.FilesDir, room.ID, m.ID, m.Files[0].SHA256)
}
