package backup

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dshnode/node/api"
)

func TestOnlyAWholeBackupPasses(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, keyFile), []byte("key"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(".", filepath.Join(home, "presets")); err != nil { // a loop
		t.Fatal(err)
	}
	var out bytes.Buffer
	dump := func(row func(_, _ []byte) error, _ func(string) error) error { return row([]byte("k"), []byte("v")) }
	if err := Write(&out, Manifest{Port: "4100"}, home, dump); err != nil {
		t.Fatal(err)
	}
	whole := out.Bytes()
	if m, err := Check(bytes.NewReader(whole)); err != nil || m.Port != "4100" {
		t.Fatalf("got %+v, %v", m, err)
	}
	const gzipHeader, gzipPadding = 10, 14 // these hold bits that carry nothing
	for at := range whole {
		if _, err := Check(bytes.NewReader(whole[:at])); err == nil {
			t.Errorf("a cut at %d passed", at)
		}
		changed := slices.Clone(whole)
		changed[at] ^= 0xff
		idle := at > len(magic)+1 && at < len(magic)+2+gzipHeader || at >= len(whole)-gzipPadding && at < len(whole)-8
		if _, err := Check(bytes.NewReader(changed)); err == nil && !idle {
			t.Errorf("damage at %d passed", at)
		}
	}
	if _, err := Check(bytes.NewReader(append(whole, 'x'))); api.CodeOf(err) != api.Corrupt {
		t.Errorf("with a byte too many: %v", err)
	}
	if _, err := Check(bytes.NewBufferString(magic + "3\n")); api.CodeOf(err) != api.Incompatible {
		t.Errorf("with a newer format: %v", err)
	}
}

func TestPathsStayUnderTheKeptEntries(t *testing.T) {
	for path, want := range map[string]api.Code{
		"presets/a b/\xff.yml": "", "../x": api.Corrupt, "/x": api.Corrupt, "presets/../../x": api.Corrupt,
		"files/r/m/0": "", "files/../store/x": api.Corrupt, "store/MANIFEST": api.Corrupt, "node.lock": api.Corrupt, "": api.Corrupt,
	} {
		out := bytes.NewBufferString(magic + "1\n")
		zip := gzip.NewWriter(out)
		b := writer{out: bufio.NewWriter(zip)}
		for _, err := range []error{
			b.record(kindManifest, nil, []byte("{}")), b.record(kindFile, []byte(keyFile), nil),
			b.record(kindFile, []byte(path), nil), b.record(kindEnd, nil, nil), b.out.Flush(), zip.Close(),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if _, err := Check(out); api.CodeOf(err) != want {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
}
