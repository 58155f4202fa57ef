package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/gzip"
)

type writer struct {
	out   *bufio.Writer
	home  string
	chunk []byte
}

// Dump gives the store's rows, and then the files that go with them, by their paths in the home.
type Dump func(row func(key, value []byte) error, file func(path string) error) error

// Write writes a backup of what dump gives, and of the other entries of home.
func Write(w io.Writer, m Manifest, home string, dump Dump) error {
	manifest, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(home, keyFile)); err != nil {
		return fmt.Errorf("a backup is no use without the node's key: %w", err)
	}
	packed := bufio.NewWriterSize(w, chunkSize)
	fmt.Fprintf(packed, "%s%d\n", magic, Format)
	// This gzip passes quickly over bytes that don't compress, and stores them as they are.
	zip, _ := gzip.NewWriterLevel(packed, gzip.BestSpeed) // the level is valid
	b := writer{out: bufio.NewWriter(zip), home: home, chunk: make([]byte, chunkSize)}
	if err := b.record(kindManifest, nil, manifest); err != nil {
		return err
	}
	row := func(key, value []byte) error { return b.record(kindRow, key, value) }
	if err := dump(row, func(path string) error { return b.tree(path, nil) }); err != nil {
		return err
	}
	for _, entry := range wholeEntries() {
		if err := b.tree(entry, nil); err != nil {
			return err
		}
	}
	return errors.Join(b.record(kindEnd, nil, nil), b.out.Flush(), zip.Close(), packed.Flush())
}

func (b writer) record(kind byte, name, data []byte) error {
	head := binary.AppendUvarint(append(b.out.AvailableBuffer(), kind), uint64(len(name)))
	_, _ = b.out.Write(binary.AppendUvarint(append(head, name...), uint64(len(data)))) // an error sticks
	_, err := b.out.Write(data)
	return err
}

// tree follows links, since settings are often kept elsewhere, and must not be lost with the disk
// that they were kept on. What an engine deletes meanwhile is left out.
func (b writer) tree(path string, above []fs.FileInfo) error {
	info, err := os.Stat(filepath.Join(b.home, path))
	switch {
	case err != nil:
		return unlessGone(err)
	case info.Mode().IsRegular():
		return b.file(path, info)
	case !info.IsDir() || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
		return nil
	}
	entries, err := os.ReadDir(filepath.Join(b.home, path))
	if err != nil {
		return unlessGone(err)
	}
	for _, entry := range entries {
		if err := b.tree(path+"/"+entry.Name(), append(above, info)); err != nil {
			return err
		}
	}
	return nil
}

func (b writer) file(path string, info fs.FileInfo) error {
	f, err := os.Open(filepath.Join(b.home, path))
	if err != nil {
		return unlessGone(err)
	}
	defer f.Close()
	kind := byte(kindFile)
	if info.Mode()&0o100 != 0 {
		kind = kindProgram
	}
	for err = b.record(kind, []byte(path), nil); err == nil; {
		var n int
		if n, err = f.Read(b.chunk); n > 0 {
			err = b.record(kindChunk, nil, b.chunk[:n])
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
