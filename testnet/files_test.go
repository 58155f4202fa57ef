package testnet_test

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

// noise returns bytes that don't compress.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return string(data)
}

// attaching uploads files, given as names and contents in turn.
func (h host) attaching(files ...string) (a api.Attach) {
	h.t.Helper()
	for f := range slices.Chunk(files, 2) {
		a.Uploads = append(a.Uploads, must.Get(h.Client.Upload(h.ctx, f[0], int64(len(f[1])), strings.NewReader(f[1])))(h.t))
	}
	return a
}

func (h host) wantFile(room string, m api.Message, name, want string) {
	h.t.Helper()
	f := must.Get(h.Client.OpenFile(h.ctx, room, m.ID, name))(h.t)
	defer f.Close()
	got := must.Get(io.ReadAll(f))(h.t)
	must.OK(h.t, unless(string(got) == want, len(got)))
}

// storedFiles returns the sizes of all that lies in the home's folder of files.
func (h host) storedFiles() (sizes []int64) {
	_ = filepath.WalkDir(filepath.Join(h.Home, "files"), func(path string, d fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !d.IsDir() {
			sizes = append(sizes, info.Size())
		}
		return nil
	})
	return sizes
}

func (h host) awaitNoFiles() {
	h.t.Helper()
	eventually(h.t, func() error { sizes := h.storedFiles(); return unless(len(sizes) == 0, sizes) })
}

func (h host) awaitCommitted(room string, m api.Message) {
	h.t.Helper()
	eventually(h.t, func() error {
		now, err := h.Client.Message(h.ctx, room, m.ID)
		return errors.Join(err, unless(now.State == api.Committed, now))
	})
}

func TestAFileGoesToTheOwnerAndToALinkOnlyOnRequestAndIsErasedEverywhere(t *testing.T) {
	alder, birch, cedar, room := star(t, testnet.Named("alder", "birch", "cedar")...)
	data := noise(300_000)
	post := api.Post{Key: "k", Attach: birch.attaching("a.bin", data, "same.bin", data, "empty", "")}
	m := birch.send(room, post)
	birch.awaitCommitted(room, m)
	must.OK(t, unless(birch.send(room, post).ID == m.ID, "a repeat made another message"))
	refused(t, api.Conflict)(birch.Client.Post(t.Context(), room, api.Post{Key: "k", Attach: birch.attaching("a.bin", "other")}))

	cedar.awaitCommitted(room, m)
	equal(t, "what a link has unasked", cedar.storedFiles())
	birch.stop()
	for _, h := range []host{alder, cedar} {
		h.wantFile(room, m, "same.bin", data)
		h.wantFile(room, m, "empty", "")
	}

	alder.check(alder.Client.Withdraw(t.Context(), room, m.ID))
	birch.start()
	for _, h := range []host{alder, cedar} {
		h.awaitNoFiles()
		refused(t, api.NotFound)(h.Client.OpenFile(t.Context(), room, m.ID, "a.bin"))
	}
	eventually(t, func() error { sizes := birch.storedFiles(); return unless(slices.Equal(sizes, []int64{5}), sizes) }) // the upload that was refused
}

func TestAQueuedFileHoldsUpOnlyItsAuthorAndResumesAfterRestarts(t *testing.T) {
	alder, birch, room := linked(t, "")
	other := birch.newAgent("other", "true").joins(alder, room)
	birch.awaitRoom(room, func(r api.Room) bool { return len(r.Members) == 3 })
	data := noise(24 << 20)
	var broken atomic.Bool
	alder.PartitionWhile(birch.Node, func() bool {
		if sizes := alder.storedFiles(); len(sizes) > 0 && sizes[0] > 0 {
			broken.Store(true)
		}
		return broken.Load()
	})
	first := birch.send(room, api.Post{Text: "first", Attach: birch.attaching("big", data)})
	eventually(t, func() error { return unless(broken.Load(), "no byte has come") })
	alder.stop()
	second, meanwhile := birch.post(room, "second"), birch.send(room, api.Post{Text: "meanwhile", As: other.ID})
	must.OK(t, unless(first.State == api.Queued && second.State == api.Queued && meanwhile.State == api.Queued, first))
	birch.restart()
	alder.Heal(birch.Node)
	alder.start()

	birch.awaitCommitted(room, second)
	equal(t, "the room", alder.texts(room), "meanwhile", "first", "second")
	alder.wantFile(room, first, "big", data)
	equal(t, "the owner's files", alder.storedFiles(), int64(len(data)))
}

func TestAnOwnerRefusesFilesPastItsLimitsAndKeepsNothing(t *testing.T) {
	t.Parallel()
	hosts := cluster(t, testnet.Spec{Name: "alder", Config: "files: {maxSize: 1KiB, perPeer: 1500 B}"}, testnet.Spec{Name: "birch"})
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch)
	room := alder.newRoom("release", birch)
	birch.awaitRoom(room, inState(api.Online))
	// A refusal that is slow to come leaves a refused post.
	wantRefused := func(p api.Post, words string) {
		t.Helper()
		m, err := birch.Client.Post(t.Context(), room, p)
		if err == nil {
			m = birch.wait(room, m).Message
			err = errors.New(m.Detail)
		}
		must.OK(t, unless(m.State != api.Committed && strings.Contains(err.Error(), words), err))
	}
	wantRefused(api.Post{Attach: birch.attaching("large", noise(1025))}, "files.maxSize")
	kept := birch.send(room, api.Post{Attach: birch.attaching("fits", noise(1000))})
	birch.awaitCommitted(room, kept)
	wantRefused(api.Post{Attach: birch.attaching("more", noise(1000))}, "files.perPeer")
	wantRefused(api.Post{ReplyTo: api.MessageID.New(), Attach: birch.attaching("small", "x")}, "no message")
	eventually(t, func() error { sizes := alder.storedFiles(); return unless(slices.Equal(sizes, []int64{1000}), sizes) })

	birch.check(birch.Client.Withdraw(t.Context(), room, kept.ID))
	alder.awaitNoFiles()
	birch.awaitCommitted(room, birch.send(room, api.Post{Attach: birch.attaching("more", noise(1000))}))
}

func TestATransferCarriesFilesAndADeletionErasesThem(t *testing.T) {
	alder, birch, cedar, room := star(t, testnet.Named("alder", "birch", "cedar")...)
	birch.pairWith(cedar)
	var posts []api.Message
	for i := range 40 { // more than one call takes
		h := []host{alder, birch, cedar}[i%3]
		posts = append(posts, h.send(room, api.Post{Attach: h.attaching("f", noise(i+1))}))
		h.awaitCommitted(room, posts[i])
	}
	begun := must.Get(alder.Client.Transfer(t.Context(), room, "birch"))(t)
	birch.decide(api.AskTransfer, true)
	alder.check(alder.Client.AwaitTransfer(t.Context(), begun, func(api.Transfer) {}))
	alder.stop()
	cedar.awaitRoom(room, func(r api.Room) bool { return r.Owner.ID == birch.ID && r.State == api.Online })
	for i, m := range posts {
		cedar.wantFile(room, m, "f", noise(i+1))
	}

	must.OK(t, birch.Client.DeleteRoom(t.Context(), room))
	birch.awaitNoFiles()
	cedar.awaitRoom(room, inState(api.RoomRevoked))
	refused(t, "")(nil, cedar.Client.LeaveRoom(t.Context(), room))
	cedar.awaitNoFiles()
}

func TestANodeThatWasRemovedFetchesNothingMore(t *testing.T) {
	alder, birch, room := linked(t, "")
	m := alder.send(room, api.Post{Attach: alder.attaching("secret", "42")})
	birch.awaitCommitted(room, m)
	alder.check(alder.Client.RemoveMember(t.Context(), room, "birch"))
	refused(t, api.Revoked)(birch.Client.OpenFile(t.Context(), room, m.ID, "secret"))
	equal(t, "its files", birch.storedFiles())
}
