package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// walPager keeps the cost of a sync in step with what was written.
//
// Badger appends to its write-ahead log through a memory map. Linux reads ahead of such writes in
// ever larger folios, and syncs a folio whole, so a commit of one row would write half a megabyte.
// Pages that are asked for in advance stay small. That is only advice, so nothing here can fail.
type walPager struct {
	dir  string
	next int // Badger numbers its logs in order
}

func newWALPager(dir string) *walPager {
	p := &walPager{dir: dir}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if n, err := strconv.Atoi(strings.TrimSuffix(e.Name(), ".mem")); err == nil {
			p.next = max(p.next, n)
		}
	}
	return p
}

// prepare pages in the newest log, if Badger has started one since the last call.
func (p *walPager) prepare() {
	if f, err := os.Open(filepath.Join(p.dir, fmt.Sprintf("%05d.mem", p.next))); err == nil {
		pageIn(f, memTableSize)
		f.Close()
		p.next++
	}
}
