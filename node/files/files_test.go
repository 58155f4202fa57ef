package files_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// rig is a store of files whose needs a test sets. With none, a message is Kept.
type rig struct {
	*files.Store
	t     *testing.T
	cfg   files.Config
	needs sync.Map
	stop  func()
}

func newRig(t *testing.T, limits files.Limits) *rig {
	home := t.TempDir()
	s := must.Get(store.Open(store.Options{Dir: filepath.Join(home, "store"), Log: zerolog.Nop()}))(t)
	r := &rig{t: t, stop: func() {}}
	r.cfg = files.Config{Dir: filepath.Join(home, "files"), Store: s, Limits: limits, Need: func(_ *store.Tx, ref files.Ref) files.Need {
		need, _ := r.needs.LoadOrStore(ref.Message, files.Kept)
		return need.(files.Need)
	}}
	r.restart()
	t.Cleanup(func() { r.stop(); must.OK(t, s.Close()) })
	return r
}

func (r *rig) restart() {
	r.stop()
	r.Store = files.New(r.cfg)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); wg.Wait() }
	synctest.Wait()
}

func ref(message string) files.Ref { return files.Ref{Scope: "room", Message: message} }

func (r *rig) upload(data string) api.Upload {
	return must.Get(r.Upload("a.txt", int64(len(data)), strings.NewReader(data)))(r.t)
}

// post gives a message one file, as a sender does.
func (r *rig) post(message, data string) []api.File {
	u := []api.Upload{r.upload(data)}
	list := api.Attach{Uploads: u}.Files()
	must.OK(r.t, errors.Join(r.Claim(r.t.Context(), ref(message), u), r.Sync(r.t.Context(), ref(message), list)))
	r.Discard(u)
	return list
}

func (r *rig) update(fn func(*store.Tx)) {
	must.OK(r.t, r.cfg.Store.Update(func(tx *store.Tx) error { fn(tx); return nil }))
	synctest.Wait()
}

// wantOnDisk checks the contents of all files in the folder.
func (r *rig) wantOnDisk(want ...string) {
	r.t.Helper()
	var got []string
	must.OK(r.t, fs.WalkDir(os.DirFS(r.cfg.Dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			got = append(got, string(must.Get(os.ReadFile(filepath.Join(r.cfg.Dir, path)))(r.t)))
		}
		return err
	}))
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Fatalf("the disk has %.100q, want %.100q", got, want)
	}
}

// pullOf gets a message's files from r. Each attempt breaks after at most limit() bytes.
func (r *rig) pullOf(message string, list []api.File, limit func() int64, moved *int64) files.Pull {
	return files.Pull{Ref: ref(message), Files: list, Sender: "peer", Limited: true, From: func(_ context.Context, f api.File, at int64, into io.Writer) error {
		source, err := r.Serve(ref(message), f.SHA256, at)
		if err != nil {
			return err
		}
		defer source.Close()
		n, err := io.CopyN(into, source, min(limit(), f.Size-at))
		if *moved += n; err == nil && at+n < f.Size {
			return io.ErrUnexpectedEOF
		}
		return err
	}}
}

func all() int64 { return 1 << 40 }

func wantCode(t *testing.T, err error, code api.Code) {
	t.Helper()
	if api.CodeOf(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func TestABrokenPullMovesNoByteTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to, random := newRig(t, files.DefaultLimits()), newRig(t, files.DefaultLimits()), rand.New(rand.NewPCG(1, 0))
		data := make([]byte, 100_000)
		must.Get(rand.NewChaCha8([32]byte{}).Read(data))(t)
		var moved int64
		pull := from.pullOf("m", from.post("m", string(data)), func() int64 { return random.Int64N(30_000) }, &moved)
		for to.Pull(t.Context(), pull) != nil {
			to.update(func(tx *store.Tx) {
				if to.Whole(tx, pull.Ref, pull.Files) || to.Has(pull.Ref, pull.Files[0]) {
					t.Error("a part passes for the file")
				}
			})
			to.restart()
		}
		if to.wantOnDisk(string(data)); moved != int64(len(data)) {
			t.Errorf("%d bytes moved", moved)
		}
	})
}

func TestAPullMendsASpoiltPartAndRefusesOtherBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := newRig(t, files.DefaultLimits()), newRig(t, files.DefaultLimits())
		list := from.post("m", "the whole file")
		if to.Pull(t.Context(), from.pullOf("m", list, func() int64 { return 3 }, new(int64))) == nil {
			t.Fatal("a part is enough")
		}
		must.OK(t, os.WriteFile(to.Path(ref("m"), list[0])+".part", []byte("XXX"), 0o600))
		must.OK(t, to.Pull(t.Context(), from.pullOf("m", list, all, new(int64))))

		for _, sent := range []string{"the whole FILE", "the whole file and more", "the"} {
			wantCode(t, to.Pull(t.Context(), files.Pull{Ref: ref("n"), Files: list, From: func(_ context.Context, _ api.File, _ int64, into io.Writer) error {
				_, err := io.WriteString(into, sent)
				return err
			}}), api.Invalid)
		}
		to.wantOnDisk("the whole file")
	})
}

func TestLimitsRefuseBeforeAByteMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := newRig(t, files.DefaultLimits()), newRig(t, files.Limits{FileSize: 6, PerMessage: 1, PerPeer: 10, Cache: 1 << 20})
		var moved int64
		pull := func(message, data string) error {
			return to.Pull(t.Context(), from.pullOf(message, from.post(message, data), all, &moved))
		}
		must.OK(t, pull("first", "123456"))
		wantCode(t, pull("large", "1234567"), api.Limit)
		wantCode(t, pull("second", "abcde"), api.Limit)
		if wantCode(t, to.Fits(1<<60), api.DiskFull); moved != 6 {
			t.Errorf("%d bytes moved", moved)
		}

		to.needs.Store("first", files.Gone)
		to.update(func(tx *store.Tx) { to.Erase(tx, ref("first")) })
		must.OK(t, pull("second", "abcde"))
		_, err := to.Upload("pipe", -1, strings.NewReader("1234567"))
		wantCode(t, err, api.Limit)
		for _, size := range []int64{2, 4} {
			_, err = to.Upload("changing", size, strings.NewReader("123"))
			wantCode(t, err, api.Invalid)
		}
		to.wantOnDisk("abcde")
	})
}

func TestAnUploadCannotPassForOtherBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, files.DefaultLimits())
		good, forged := r.upload("good"), r.upload("evil")
		forged.SHA256 = good.SHA256
		wantCode(t, r.Claim(t.Context(), ref("m"), []api.Upload{forged}), api.NotFound)

		// A power cut may keep a file's name and size, and lose its bytes.
		path := must.Get(filepath.Glob(filepath.Join(r.cfg.Dir, "uploads", good.ID+"*")))(t)[0]
		info := must.Get(os.Stat(path))(t)
		must.OK(t, errors.Join(os.WriteFile(path, bytes.Repeat([]byte{0}, 4), 0o600), os.Chtimes(path, info.ModTime(), info.ModTime())))
		r.restart()
		wantCode(t, r.Claim(t.Context(), ref("m"), []api.Upload{good}), api.NotFound)
	})
}

func TestAnErasureSparesWhatIsKeptAndWaitsForWhatIsPinned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, files.DefaultLimits())
		for message, need := range map[string]files.Need{"kept": files.Kept, "pinned": files.Pinned, "cached": files.Cached} {
			r.needs.Store(message, need)
			r.post(message, message)
		}
		r.update(func(tx *store.Tx) { r.Erase(tx, ref("")) })
		r.wantOnDisk("kept", "pinned")
		r.needs.Store("pinned", files.Cached)
		r.restart()
		r.wantOnDisk("kept")
	})
}

func TestAnErasureEndsAPull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := newRig(t, files.DefaultLimits()), newRig(t, files.DefaultLimits())
		to.needs.Store("m", files.Cached)
		pull, ended := files.Pull{Ref: ref("m"), Files: from.post("m", "secret")}, make(chan error, 1)
		pull.From = func(ctx context.Context, _ api.File, _ int64, into io.Writer) error {
			_, err := io.WriteString(into, "sec")
			<-ctx.Done()
			return errors.Join(err, ctx.Err())
		}
		go func() { ended <- to.Pull(t.Context(), pull) }()
		synctest.Wait()
		if p := to.Progress(ref("m")); p == nil || *p != (api.FileProgress{Done: 3, Total: 6}) {
			t.Errorf("its progress is %v", p)
		}
		to.update(func(tx *store.Tx) { to.Erase(tx, ref("m")) })
		wantCode(t, <-ended, api.NotFound)
		to.wantOnDisk()
	})
}

func TestTheCacheKeepsWhatWasUsedLastAndWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, files.Limits{FileSize: 10, PerMessage: 1, Cache: 8 << 10}) // two small files
		lists := map[string][]api.File{}
		for _, message := range []string{"a", "b", "c", "d"} {
			lists[message] = r.post(message, message)
		}
		synctest.Wait()
		for _, message := range []string{"d", "b", "c", "a"} {
			time.Sleep(time.Second)
			must.OK(t, must.Get(r.Open(ref(message), lists[message][0]))(t).Close())
			r.needs.Store(message, files.Cached)
		}
		defer r.Use(ref("d"))()
		r.update(r.Review)
		r.wantOnDisk("a", "c", "d")
	})
}

func TestAStartDeletesFoldersWithNoRecordAndUploadsThatHaveExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, files.DefaultLimits())
		r.post("m", "posted")
		r.upload("forgotten")
		must.OK(t, r.Prolong([]api.Upload{r.upload("held")}, time.Now().Add(48*time.Hour)))
		stray := filepath.Join(r.cfg.Dir, "room", "stray")
		must.OK(t, errors.Join(os.Mkdir(stray, 0o700), os.WriteFile(filepath.Join(stray, "x"), []byte("stray"), 0o600)))
		part, expiry := filepath.Join(r.cfg.Dir, "uploads", api.UploadID.New()+".part"), time.Now().Add(time.Hour)
		must.OK(t, errors.Join(os.WriteFile(part, []byte("killed just before its rename"), 0o600), os.Chtimes(part, expiry, expiry)))
		r.restart()
		r.wantOnDisk("forgotten", "held", "posted")
		r.stop()
		time.Sleep(6*time.Hour + time.Second)
		r.restart()
		r.wantOnDisk("held", "posted")
	})
}

func TestAPurgeWaitsForNoPinAndSparesWhatIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, files.DefaultLimits())
		for message, need := range map[string]files.Need{"kept": files.Kept, "pinned": files.Pinned, "other": files.Pinned} {
			r.needs.Store(message, need)
			r.post(message, message)
		}
		r.stop()
		r.update(func(tx *store.Tx) { r.Purge(tx, ref("kept")); r.Purge(tx, ref("pinned")) })
		if pending, _ := r.Erasing(); !pending {
			t.Error("it does not say that files are left to erase")
		}
		r.restart()
		r.wantOnDisk("kept", "other")
	})
}
