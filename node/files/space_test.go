package files_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// onSmallDisk leaves the files this many bytes, beyond twice what the store needs.
func (r *rig) onSmallDisk(spare int64) {
	r.cfg.Free = func(dir string) (uint64, error) {
		free := 2*store.MinFree + spare
		err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() {
				free -= must.Get(os.Stat(path))(r.t).Size()
			}
			return err
		})
		return uint64(free), err
	}
	r.restart()
}

func (r *rig) wantSpare(size int64) {
	r.t.Helper()
	synctest.Wait()
	must.OK(r.t, r.Fits(size))
	wantCode(r.t, r.Fits(size+1), api.DiskFull)
}

func TestEachByteOnItsWayCountsOnce(t *testing.T) {
	data := strings.Repeat("x", 600)
	for name, write := range map[string]func(*rig, io.Reader) error{
		"upload": func(r *rig, source io.Reader) error {
			_, err := r.Upload("a.txt", int64(len(data)), source)
			return err
		},
		"pull": func(r *rig, source io.Reader) error {
			list := []api.File{{Name: "a.txt", Size: int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(data)))}}
			return r.Pull(r.t.Context(), files.Pull{Ref: ref("m"), Files: list, From: func(_ context.Context, _ api.File, _ int64, into io.Writer) error {
				_, err := io.Copy(into, source)
				return err
			}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, files.DefaultLimits())
				r.onSmallDisk(1000)
				source, line := io.Pipe()
				defer line.Close()
				ended := make(chan error, 1)
				go func() { ended <- write(r, source) }()
				r.wantSpare(400)
				for _, piece := range []string{data[:500], data[500:]} {
					must.Get(io.WriteString(line, piece))(t)
					r.wantSpare(400)
				}
				must.OK(t, line.Close())
				must.OK(t, <-ended)
				r.wantSpare(400)
			})
		})
	}
}

func TestAWriteThatFailsGivesItsSpaceBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, files.DefaultLimits())
		r.onSmallDisk(1000)
		for _, size := range []int64{2, 600} {
			_, err := r.Upload("changing", size, strings.NewReader("123"))
			wantCode(t, err, api.Invalid)
			r.wantSpare(1000)
		}
	})
}

func TestAFullDiskRefusesBeforeAByteMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := newRig(t, files.DefaultLimits()), newRig(t, files.DefaultLimits())
		to.onSmallDisk(3)
		var moved int64
		wantCode(t, to.Pull(t.Context(), from.pullOf("m", from.post("m", "1234"), all, &moved)), api.DiskFull)
		source := strings.NewReader("1234")
		_, err := to.Upload("a.txt", source.Size(), source)
		if wantCode(t, err, api.DiskFull); moved > 0 || source.Len() < 4 {
			t.Errorf("%d bytes were pulled, and %d left unread", moved, source.Len())
		}
		to.wantOnDisk()
	})
}
