package store

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
)

// writtenLog returns a log that Badger wrote, with some of its zeros, and where each commit ends.
func writtenLog(t *testing.T) (log []byte, ends []int) {
	dir := t.TempDir()
	s := open(t, Options{Dir: dir})
	for i, size := range []int{10, 700, 10, 1500} {
		must(t, s.Update(func(tx *Tx) error {
			tx.Put(table.Num(uint64(i)), strings.Repeat("x", size))
			tx.Delete(table.Num(99))
			return nil
		}))
	}
	log, err := os.ReadFile(filepath.Join(dir, "00001.mem"))
	must(t, err)
	log = log[:8*sector]
	for end := nextSealEnd(log, logHeader); end > 0; end = nextSealEnd(log, end) {
		ends = append(ends, end)
	}
	if len(ends) != 5 || !logIsWhole(log) { // the first is the format's
		t.Fatalf("Badger's log is not as we read it: commits end at %v", ends)
	}
	return log, ends
}

func TestEveryFlippedBitInALogIsFound(t *testing.T) {
	log, ends := writtenLog(t)
	for at := logHeader; at < ends[4]; at++ {
		for bit := range 8 {
			log[at] ^= 1 << bit
			// A crash, too, can leave zero in the first or the last byte of the last seal.
			unwritten := log[at] == 0 && (at == ends[4]-len(seal(5)) || allZero(log[at:]))
			if logIsWhole(log) && !unwritten {
				t.Errorf("bit %d of byte %d goes unnoticed; commits end at %v", bit, at, ends)
			}
			log[at] ^= 1 << bit
		}
	}
}

func TestALogThatACrashCutShortIsNotDamaged(t *testing.T) {
	log, ends := writtenLog(t)
	without := func(from, to int) []byte {
		cut := slices.Clone(log)
		clear(cut[from:to])
		return cut
	}
	for at := range ends[4] {
		if !logIsWhole(without(at, len(log))) || !logIsWhole(log[:at]) {
			t.Errorf("a log that ends at %d is taken for damaged", at)
		}
	}
	for at := ends[3]; at < ends[4]; at += sector - at%sector {
		if !logIsWhole(without(at, at+sector-at%sector)) {
			t.Errorf("a last commit without its sector at %d is taken for damaged", at)
		}
	}
	if logIsWhole(without(0, sector)) {
		t.Error("a sector that is missing from earlier commits goes unnoticed")
	}
}

func TestEveryFlippedByteInATableOrTheManifestIsFound(t *testing.T) {
	dir := t.TempDir()
	for i := range uint64(3) {
		s := open(t, Options{Dir: dir})
		must(t, s.Update(put(table.Num(i), "a row")))
		must(t, s.Close())
	}
	for _, name := range []string{"000002.sst", "MANIFEST"} {
		path := filepath.Join(dir, name)
		wantDamage := func(what string, at int) {
			if err := findDamage(dir); api.CodeOf(err) != api.Corrupt || !strings.Contains(err.Error(), path) {
				t.Errorf("%s with %s %d: got %v", name, what, at, err)
			}
		}
		whole, err := os.ReadFile(path)
		must(t, err)
		for at := range whole {
			for _, mask := range []byte{0x01, 0x10, 0x80} {
				flipped := bytes.Clone(whole)
				flipped[at] ^= mask
				must(t, os.WriteFile(path, flipped, 0o600))
				wantDamage("a flip at", at)
			}
		}
		must(t, os.Remove(path))
		wantDamage("no file, and size", 0)
		must(t, os.WriteFile(path, whole, 0o600))
		must(t, findDamage(dir))
	}
}
