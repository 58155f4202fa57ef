package filespeed

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dshnode/testnet/must"
)

func writeFile(t testing.TB, name string, content io.Reader, size int64) (path string) {
	t.Helper()
	f := must.Get(os.Create(filepath.Join(t.TempDir(), name)))(t)
	must.Get(io.CopyN(f, content, size))(t)
	must.OK(t, f.Close())
	return f.Name()
}

func randomBytes() io.Reader { return rand.NewChaCha8([32]byte{}) }

// buildLog is an endless log. Each line has a time, an id and numbers that are random, so it shrinks as a real one does,
// and not as one line repeated would.
type buildLog struct {
	random *rand.Rand
	now    time.Time
	unread bytes.Buffer
}

func newLog() io.Reader {
	return &buildLog{random: rand.New(rand.NewPCG(1, 2)), now: time.Unix(1_800_000_000, 0).UTC()}
}

var (
	levels = strings.Fields("INFO INFO INFO INFO DEBUG DEBUG WARN ERROR")
	parts  = strings.Fields("store cache queue router session billing search index auth mailer worker export render upload schema audit")
	events = []string{
		"request finished", "compiled the package", "test passed", "retrying after a timeout", "cache miss, fetching from the origin",
		"connection closed by the peer", "applied a migration", "waiting for a lock", "wrote a checkpoint", "skipped an unchanged target",
	}
)

func (l *buildLog) Read(b []byte) (int, error) {
	pick := func(from []string) string { return from[l.random.IntN(len(from))] }
	for l.unread.Len() < len(b) {
		l.now = l.now.Add(time.Duration(l.random.IntN(5000)) * time.Microsecond)
		fmt.Fprintf(&l.unread, "%s %-5s %s/%s.go:%d %s request=%08x took=%dms bytes=%d\n", l.now.Format("2006-01-02T15:04:05.000000Z"),
			pick(levels), pick(parts), pick(parts), l.random.IntN(400), pick(events), l.random.Uint32(), l.random.IntN(900), l.random.IntN(65536))
	}
	return l.unread.Read(b)
}
