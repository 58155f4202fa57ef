package copies

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestACopysBytesCountOnce(t *testing.T) {
	const spare, size = 1000, 300
	home, into := t.TempDir(), t.TempDir()
	db := must.Get(store.Open(store.Options{Dir: filepath.Join(home, "store"), Log: zerolog.Nop()}))(t)
	defer db.Close()
	kept := files.New(files.Config{Dir: filepath.Join(home, "files"), Store: db, Limits: files.DefaultLimits(), Free: func(string) (uint64, error) {
		made, err := os.ReadDir(into)
		return uint64(2*store.MinFree + spare - size*len(made)), err
	}})
	ref := files.Ref{Scope: files.Direct, Message: api.MessageID.New()}
	u := must.Get(kept.Upload("a", size, strings.NewReader(strings.Repeat("x", size))))(t)
	must.OK(t, kept.Claim(t.Context(), ref, []api.Upload{u}))

	dir, space := must.Get(os.OpenRoot(into))(t), must.Get(kept.Reserve(2*size))(t)
	defer dir.Close()
	for _, name := range []string{"a", "b"} {
		must.OK(t, New(Config{Files: kept}).copyFile(t.Context(), dir, ref, api.LocalFile{File: u.File, Path: name}, space))
		must.OK(t, kept.Fits(spare-2*size))
		if err := kept.Fits(spare - 2*size + 1); api.CodeOf(err) != api.DiskFull {
			t.Errorf("after %s, a byte too many gets %v", name, err)
		}
	}
}
