package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dshnode/testnet/must"
)

func TestAFileThatIsRewrittenWhileItIsReadFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	must.OK(t, os.WriteFile(path, []byte("before"), 0o600))
	must.OK(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	f := must.Get(os.Open(path))(t)
	defer f.Close()
	content := steadyFile{f, must.Get(f.Stat())(t), must.Get(examine(path))(t)}
	must.Get(content.Read(make([]byte, 3)))(t)
	must.OK(t, os.WriteFile(path, []byte("AFTER!"), 0o600))
	if _, err := io.ReadAll(content); err == nil || !strings.Contains(err.Error(), "changed while it was read") {
		t.Errorf("got %v", err)
	}
}
