package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

// damagedSuffix marks a file that a repair has found not to match its digest. It stays until its message's folder goes.
const damagedSuffix = ".damaged"

// Repair makes the records of a stopped node's files agree with its messages and its disk.
type Repair struct {
	s         *Store
	checked   map[Ref]bool
	rewritten bool
}

// NewRepair begins a repair of the files in dir. Nothing else may use the store.
func NewRepair(dir string, s *store.Store) *Repair {
	return &Repair{s: New(Config{Dir: dir, Store: s}), checked: map[Ref]bool{}}
}

// Keep checks the files of a message that this node must keep, and describes each that is lost, by the message's id in m. It
// records them again if need be, against sender's limit, since the sweep deletes a folder that has no record.
func (p *Repair) Keep(r Ref, m api.Bundle, sender string) (lost []string, _ error) {
	b, err := p.recordOf(r)
	if err == nil && !slices.Equal(b.Files, m.Files) {
		p.rewritten, b = true, bundle{Files: m.Files, Peer: sender, Whole: true, Since: time.Now()}
		err = p.put(r, b)
	}
	if err != nil {
		return nil, err
	}
	return p.check(r, b, m.Message)
}

// Finish checks all other files, of which none is a loss, and counts each peer's again. It reports whether the repair has had
// to put back a record.
func (p *Repair) Finish() (rewritten bool, _ error) {
	refs, err := p.s.refs(bundles)
	if err != nil {
		return false, err
	}
	held := map[string]int64{}
	for _, r := range refs {
		b, err := p.recordOf(r)
		if err != nil {
			return false, err
		}
		if held[b.Peer] += api.TotalSize(b.Files); p.checked[r] {
			continue
		}
		if _, err := p.check(r, b, r.Message); err != nil {
			return false, err
		}
	}
	if err := p.s.cfg.Store.Clear(totals); err != nil {
		return false, err
	}
	return p.rewritten, p.s.cfg.Store.Update(func(tx *store.Tx) error {
		for peer, size := range held {
			count(tx, peer, size)
		}
		return nil
	})
}

func (p *Repair) recordOf(r Ref) (bundle, error) {
	return store.Read(p.s.cfg.Store, func(tx *store.Tx) (b bundle, _ error) { tx.Get(bundles+r.key(), &b); return b, nil })
}

func (p *Repair) put(r Ref, b bundle) error {
	return p.s.cfg.Store.Update(func(tx *store.Tx) error { tx.Put(bundles+r.key(), b); return nil })
}

// check reads a message's files, and sets aside those that are damaged, so that nothing serves them.
func (p *Repair) check(r Ref, b bundle, messageID string) (lost []string, _ error) {
	p.checked[r] = true
	for _, f := range b.Files {
		path, fate := p.s.Path(r, f), "is missing"
		switch err := verify(path, f); {
		case err == nil:
			continue
		case api.CodeOf(err) == api.Corrupt, errors.Is(err, syscall.EIO):
			if err := os.Rename(path, path+damagedSuffix); err != nil {
				return nil, err
			}
			fate = "is damaged"
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
		lost = append(lost, fmt.Sprintf("the file %q of %s %s; if you have a good copy, put it at %s", f.Name, messageID, fate, path))
	}
	if len(lost) == 0 || !b.Whole {
		return lost, nil
	}
	b.Whole = false
	return lost, p.put(r, b)
}

func verify(path string, f api.File) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, f.Checked(file))
	return err
}
