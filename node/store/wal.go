package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dgraph-io/ristretto/v2/z"
	"golang.org/x/sys/unix"
)

// walPager keeps the cost of a sync in step with what was written.
//
// Badger appends to its write-ahead log through a memory map. Linux reads ahead of such writes in
// ever larger folios, and syncs a folio whole, so a commit of one row would write half a megabyte.
// Pages that are asked for in advance stay small.
type walPager struct {
	dir  string
	next int    // Badger numbers its logs in order
	path string // of the next
}

func newWALPager(dir string) *walPager {
	p := &walPager{dir: dir}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if n, err := strconv.Atoi(strings.TrimSuffix(e.Name(), ".mem")); err == nil {
			p.next = max(p.next, n)
		}
	}
	p.expect(p.next)
	return p
}

func (p *walPager) expect(n int) {
	p.next, p.path = n, filepath.Join(p.dir, fmt.Sprintf("%05d.mem", n))
}

// adopt takes on the newest log, if Badger has started one since the last call. Badger syncs what
// is in a log but not its name, so a commit is durable only after this.
func (p *walPager) adopt() error {
	if err := unix.Access(p.path, unix.F_OK); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := z.SyncDir(p.dir); err != nil {
		return err
	}
	if f, err := os.Open(p.path); err == nil { // paging in is only advice
		pageIn(f, memTableSize)
		f.Close()
	}
	p.expect(p.next + 1)
	return nil
}
