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

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	sst "github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"

	"dshnode/node/api"
)

// findDamage checks the manifest, the tables and the logs, and changes none. It must come before
// Badger opens them: Badger reads a damaged block as rows that were never written, panics at a
// damaged length, and cuts a log or the manifest short at the damage, for good.
func findDamage(dir string) error {
	tables, err := readManifest(filepath.Join(dir, badger.ManifestFilename))
	if err != nil {
		return err
	}
	for id, t := range tables {
		if err := checkFile(sst.NewFilename(id, dir), func(f *z.MmapFile) bool { return tableIsWhole(f, t.Compression) }); err != nil {
			return err
		}
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("check the store: %w", err)
	}
	for _, file := range files {
		// A kill can leave an empty log, which can't be mapped.
		if info, err := file.Info(); filepath.Ext(file.Name()) != ".mem" || err == nil && info.Size() == 0 {
			continue
		}
		if err := checkFile(filepath.Join(dir, file.Name()), func(f *z.MmapFile) bool { return logIsWhole(f.Data) }); err != nil {
			return err
		}
	}
	return nil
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
	ok := whole(f)
	if err := z.Munmap(f.Data); err != nil {
		return fmt.Errorf("check the store: %w", err)
	}
	if !ok {
		return errDamaged(path, failsChecksum)
	}
	return nil
}

func tableIsWhole(f *z.MmapFile, compression options.CompressionType) (whole bool) {
	defer func() { _ = recover() }() // Badger trusts a length before it has checked it
	// Asked to check the table as it opens it, Badger would unmap a damaged one.
	t, err := sst.OpenTable(f, sst.Options{ChkMode: options.OnBlockRead, Compression: compression, BlockSize: 4 << 10})
	return err == nil && t.VerifyChecksum() == nil
}

// readManifest lists the tables in use. Any other is what a crash left of an unfinished one.
func readManifest(path string) (map[uint64]badger.TableManifest, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Badger would begin a new one, and delete every table.
		if tables, _ := fs.Glob(os.DirFS(filepath.Dir(path)), "*.sst"); len(tables) > 0 {
			return nil, errDamaged(path, "is missing")
		}
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("check the store: %w", err)
	}
	defer f.Close()
	manifest, end, err := badger.ReplayManifestFile(f, 0, badger.Options{})
	if err != nil {
		return nil, errDamaged(path, "can't be read ("+api.Excerpt(err.Error(), api.MaxDetail)+")")
	}
	rest, err := io.ReadAll(io.NewSectionReader(f, end, 1<<32))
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
	return manifest.Tables, nil
}
