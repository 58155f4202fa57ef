package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/dgraph-io/badger/v4"
	sst "github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"

	"dshnode/node/api"
)

// findDamage checks the manifest, the tables and the logs, and changes none.
func findDamage(dir string) error {
	tables, err := readManifest(dir)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := t.check(); err != nil {
			return err
		}
	}
	return checkLogs(dir)
}

// checkLogs must come before Badger opens them, for it cuts a log short at the damage, for good.
func checkLogs(dir string) error {
	for _, path := range logsIn(dir) {
		// A kill can leave an empty log, which can't be mapped.
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			continue
		}
		if err := checkFile(path, func(f *z.MmapFile) bool { return logIsWhole(f.Data, syncIsOrdered) }); err != nil {
			return err
		}
	}
	return nil
}

// logsIn lists a store's write-ahead logs. One that was closed has none.
func logsIn(dir string) []string { return filesIn(dir, "*.mem") }

func filesIn(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // only a bad pattern fails
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

func errDamaged(path, how string) error {
	return api.Errorf(api.Corrupt, "the store is damaged: %s %s; restore the node from a backup", path, how)
}

const failsChecksum = "fails its checksum"

// checkFile maps a file only while whole looks at it, so that the check leaves nothing in memory.
func checkFile(path string, whole func(*z.MmapFile) bool) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return errDamaged(path, "is missing or empty")
	}
	f, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return fmt.Errorf("check the store: %w", err)
	}
	defer f.Fd.Close()
	ok := warily(func() bool { return whole(f) })
	if err := z.Munmap(f.Data); err != nil {
		return fmt.Errorf("check the store: %w", err)
	}
	if !ok {
		return errDamaged(path, failsChecksum)
	}
	return nil
}

// warily takes a panic for a no. Badger trusts a length before it has checked it, and a sector that
// the disk can't read is a fault in a mapped file.
func warily(whole func() bool) bool {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	return whole()
}

// readManifest lists the tables in use. Any other is what a crash left of an unfinished one.
func readManifest(dir string) ([]tableFile, error) {
	path := filepath.Join(dir, badger.ManifestFilename)
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Badger would begin a new one, and delete every table.
		if len(filesIn(dir, "*.sst")) > 0 {
			return nil, errDamaged(path, "is missing")
		}
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("check the store: %w", err)
	}
	defer f.Close()
	// The size comes first, because a running Badger may add a record at any moment.
	info, err := f.Stat()
	if err != nil {
		return nil, fmt.Errorf("check the store: %w", err)
	}
	manifest, end, err := badger.ReplayManifestFile(f, 0, badger.Options{})
	if err != nil {
		return nil, errDamaged(path, "can't be read ("+api.Excerpt(err.Error(), api.MaxDetail)+")")
	}
	rest, err := io.ReadAll(io.NewSectionReader(f, end, max(info.Size()-end, 0)))
	if err != nil {
		return nil, fmt.Errorf("check the store: %w", err)
	}
	// A record is a length, a checksum and a body. Badger takes one that runs past the end for
	// unfinished, but if a shorter body fits the checksum then it is the length that is wrong.
	for at, sum := 8, uint32(0); at <= len(rest); at++ {
		if sum == binary.BigEndian.Uint32(rest[4:]) {
			return nil, errDamaged(path, failsChecksum)
		}
		sum = crc32.Update(sum, y.CastagnoliCrcTable, rest[at:min(at+1, len(rest))])
	}
	var tables []tableFile
	for id, t := range manifest.Tables {
		tables = append(tables, tableFile{sst.NewFilename(id, dir), t.Compression})
	}
	return tables, nil
}
