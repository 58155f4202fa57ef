package backup

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
)

// strictSink fails on what a restore must never be given.
type strictSink struct {
	discard
	t      *testing.T
	inFile bool
}

func (s *strictSink) File(path string, _ fs.FileMode) error {
	top, _, _ := strings.Cut(filepath.Clean(path), "/")
	if s.inFile = true; !filepath.IsLocal(path) || !slices.Contains(Entries(), top) {
		s.t.Fatalf("the path %q passed", path)
	}
	return nil
}

func (s *strictSink) Chunk(data []byte) error {
	if !s.inFile || len(data) > maxField {
		s.t.Fatalf("a chunk of %d bytes passed; in a file: %v", len(data), s.inFile)
	}
	return nil
}

// FuzzRead takes its input both as a file, and as the records inside a sound one.
func FuzzRead(f *testing.F) {
	var records bytes.Buffer
	b := writer{out: bufio.NewWriter(&records)}
	for _, r := range []record{{kindManifest, nil, []byte("{}")}, {kindRow, []byte("k"), []byte("v")}, {kindFile, []byte(keyFile), nil},
		{kindChunk, nil, []byte("key")}, {kindProgram, []byte("presets/a/b"), nil}, {kind: kindEnd}} {
		_ = b.record(r.kind, r.name, r.data)
	}
	_ = b.out.Flush()
	f.Add(records.Bytes())
	f.Add([]byte(magic + "1\n\x1f\x8b"))
	zip, _ := gzip.NewWriterLevel(nil, gzip.NoCompression)
	f.Fuzz(func(t *testing.T, data []byte) {
		packed := bytes.NewBufferString(magic + "1\n")
		zip.Reset(packed)
		_, _ = zip.Write(data)
		_ = zip.Close()
		for _, file := range [][]byte{data, packed.Bytes()} {
			_, err := Read(bytes.NewReader(file), &strictSink{t: t})
			if !slices.Contains([]api.Code{"", api.Corrupt, api.Invalid, api.Incompatible}, api.CodeOf(err)) {
				t.Fatal(err)
			}
			if err == nil {
				if _, err := Check(bytes.NewReader(file[:len(file)-1])); err == nil {
					t.Fatal("it passes without its last byte too")
				}
			}
		}
	})
}
