package disk_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

// flip changes one bit of a file in place. Doing it again undoes it.
func flip(t *testing.T, name string, at int) {
	f, err := os.OpenFile(name, os.O_RDWR, 0)
	must(t, err)
	defer f.Close()
	var b [1]byte
	_, err = f.ReadAt(b[:], int64(at))
	must(t, err)
	_, err = f.WriteAt([]byte{b[0] ^ 1}, int64(at))
	must(t, err)
}

func TestAFlippedByteIsReportedAndNothingIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		end     func(*machine)
		pattern string
	}{
		"in a table": {func(m *machine) { m.Stop() }, "*.sst"},
		"in the log": {(*machine).cutPower, "*.mem"},
	} {
		t.Run(name, func(t *testing.T) {
			m, l := newMachine(t), &ledger{}
			var texts []string
			for range 20 {
				text, err := l.post(m, 200)
				must(t, err)
				texts = append(texts, text)
			}
			c.end(m)
			files := m.files(c.pattern)
			file := files[len(files)-1]
			raw, err := os.ReadFile(file)
			must(t, err)
			for _, text := range []string{texts[0], texts[10], texts[19]} {
				at := bytes.Index(raw, []byte(text))
				if at < 0 {
					t.Fatalf("%s lacks a post", file)
				}
				flip(t, file, at)
				_, err := m.Try("up", "--listen", "127.0.0.1:0")
				if err == nil || !strings.Contains(err.Error(), "damaged") || !strings.Contains(err.Error(), file) {
					t.Fatalf("the start got %v, and should name %s as damaged", err, file)
				}
				if out, err := m.Try("doctor"); err == nil || !strings.Contains(out, "damaged") {
					t.Errorf("the doctor misses the damage: %v\n%s", err, out)
				}
				flip(t, file, at)
			}
			m.Start() // the refusals left the files as they were
			l.wantExactly(m)
		})
	}
}
