package folder_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dshnode/node/folder"
	"dshnode/testnet/must"
)

func TestAFileThatChangesWhileItIsReadIsAnError(t *testing.T) {
	dir := t.TempDir()
	top, path := must.Get(folder.Open(dir, ""))(t), filepath.Join(dir, "log")
	defer top.Close()
	for _, later := range []string{"", "1", "abcd", "123456"} {
		must.OK(t, os.WriteFile(path, []byte("1234"), 0o600))
		must.OK(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
		f := must.Get(top.File("log"))(t)
		must.Get(f.Read(make([]byte, 2)))(t)
		if later != "" {
			must.OK(t, os.WriteFile(path, []byte(later), 0o600))
		}
		rest, err := io.ReadAll(f)
		f.Close()
		if later == "" && (err != nil || string(rest) != "34") || later != "" && (err == nil || !strings.Contains(err.Error(), "changed while")) {
			t.Errorf("changed to %q: read %q, %v", later, rest, err)
		}
	}
}
