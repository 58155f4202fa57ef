package room

import (
	"math"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
)

// keptFiles is a message's files of which this node may have the only copy.
type keptFiles struct {
	api.Bundle
	sender string // the peer that posted them, if one did
}

// RepairFiles has every file checked that belongs to an owned room's message or to an unsent post, and says which are lost.
// It follows Repair.
func RepairFiles(s *store.Store, self api.NodeRef, check *files.Repair) (losses []string, _ error) {
	p := &repair{rs: &Rooms{cfg: Config{Store: s, Self: self}}}
	all, err := store.Read(s, func(tx *store.Tx) ([]record, error) { return store.All[record](tx, records), nil })
	for _, rec := range all {
		if err == nil {
			err = p.keepFiles(rec, check)
		}
	}
	return p.losses, err
}

func (p *repair) keepFiles(rec record, check *files.Repair) error {
	for from, more := uint64(0), true; more; {
		var batch []keptFiles
		if err := p.rs.view(rec.ID, func(r room) error {
			if from == 0 {
				batch = r.outbox().keptFiles()
			}
			if more = r.owned(); more {
				var posted []keptFiles
				posted, from = r.keptFilesFrom(from)
				batch, more = append(batch, posted...), from != 0
			}
			return nil
		}); err != nil {
			return err
		}
		for _, k := range batch {
			lost, err := check.Keep(rec.files(k.Message), k.Bundle, k.sender)
			if err != nil {
				return err
			}
			for _, loss := range lost {
				p.lose(rec, "%s", loss)
			}
		}
	}
	return nil
}

// keptFilesFrom returns a batch of the timeline's files, and the seq at which the next begins, or 0.
func (r room) keptFilesFrom(seq uint64) (batch []keptFiles, next uint64) {
	const most = 100
	for m := range r.timeline().MessagesFrom(max(seq, 1), math.MaxUint64) {
		if len(batch) == most {
			return batch, m.Seq
		}
		k := keptFiles{Bundle: api.Bundle{Message: m.ID, Files: m.Files}}
		if m.Author.Node.ID != r.self() {
			k.sender = m.Author.Node.ID
		}
		if len(k.Files) > 0 {
			batch = append(batch, k)
		}
	}
	return batch, 0
}

// keptFiles leaves out the messages that a restored owner has lost, whose files this node may never have fetched.
func (r outbox) keptFiles() (kept []keptFiles) {
	for _, table := range []store.Key{outboxPosts, refusals} {
		for _, u := range store.Scan[unsent](r.tx, store.Range{Prefix: r.key(table)}) {
			if len(u.Files) > 0 && u.Lost == "" {
				kept = append(kept, keptFiles{Bundle: api.Bundle{Message: u.id(r.ID), Files: u.Files}})
			}
		}
	}
	return kept
}
