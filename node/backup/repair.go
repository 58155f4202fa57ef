package backup

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"dshnode/bridge"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/audit"
	"dshnode/node/files"
	"dshnode/node/home"
	"dshnode/node/store"
	"dshnode/room"
	"dshnode/weave"
)

// Repairs says what Repair has found and done.
type Repairs struct {
	// Aside is the folder that keeps the damaged files. It is empty if the store had no damage, and is unchanged. Messages'
	// files may be lost all the same.
	Aside  string     `json:"aside"`
	Mended int        `json:"mended"` // flipped bits that were turned back
	Lost   []string   `json:"lost"`
	Peers  []api.Peer `json:"peers"` // each awaits confirmation
}

// Repair rebuilds a home's damaged store from all that can be read of it. The home's next start begins
// a new epoch.
func Repair(dir string) (done Repairs, err error) {
	if _, err := os.Stat(home.At(dir).File(home.StoreDir)); err != nil {
		return done, api.Errorf(api.NotFound, "%s has no store to repair; name a node's home with --home", dir)
	}
	h, err := home.Lock(dir)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, h.Unlock()) }()
	if err := CheckWhole(h); err != nil {
		return done, err
	}
	var lostFiles []string
	done.Aside, err = store.Repair(store.Options{Dir: h.File(home.StoreDir)}, func(s *store.Store, found store.Findings) (_ bool, err error) {
		var self api.NodeRef
		if self.ID, err = weave.IDOf(h.Dir, s); err != nil {
			return false, err
		}
		lost, err := reconcile(s, self)
		if err != nil {
			return false, err
		}
		var rewritten bool
		if lostFiles, rewritten, err = reconcileFiles(h, s, self); err != nil {
			return false, err
		}
		done.Mended, done.Lost = found.Mended, slices.Concat(describeGaps(found.Gaps), lost)
		if done.Peers, err = weave.Restored(s); err != nil {
			return false, err
		}
		return len(lost) > 0 || rewritten, s.Update(func(tx *store.Tx) error {
			tx.Erase() // the rooms were written twice
			markRestored(tx)
			return nil
		})
	})
	if done.Aside == "" {
		done = Repairs{Peers: []api.Peer{}}
	}
	done.Lost = append([]string{}, slices.Concat(done.Lost, lostFiles)...)
	return done, err
}

// reconcile has each part make its own rows agree.
func reconcile(s *store.Store, self api.NodeRef) (lost []string, err error) {
	if err := s.Update(func(tx *store.Tx) error {
		last, _ := store.Get[home.LastStart](tx, home.LastStartKey)
		now, err := last.With("", "")
		self.Name = now.Name
		audit.Repair(tx)
		return err
	}); err != nil {
		return nil, err
	}
	if err := approval.Repair(s); err != nil {
		return nil, err
	}
	if lost, err = room.Repair(s, self); err != nil {
		return nil, err
	}
	ofSessions, err := bridge.Repair(s)
	return append(lost, ofSessions...), err
}

// reconcileFiles checks messages' files. rewritten reports whether the store had lost a record of some.
func reconcileFiles(h *home.Home, s *store.Store, self api.NodeRef) (lost []string, rewritten bool, err error) {
	check := files.NewRepair(h.File(home.FilesDir), s)
	if lost, err = room.RepairFiles(s, self, check); err != nil {
		return nil, false, err
	}
	direct, err := bridge.RepairFiles(s, self, check)
	if err != nil {
		return nil, false, err
	}
	rewritten, err = check.Finish()
	return append(lost, direct...), rewritten, err
}

// describeGaps names what may be lost with no trace, since no other row tells of it.
func describeGaps(gaps []store.Gap) (lost []string) {
	traceless := []struct {
		prefix store.Key
		what   string
	}{
		{"w/peer/", "peers, or changes of their grants"},
		{"b/barred/", "that a node was reported lost"},
		{"n/lost/", "reports of lost nodes"},
		{"b/session/", "sessions that never had a turn"},
		{"b/rule/", "rules, or their revoking"},
		{home.LastStartKey, "the node's name and addresses"},
		{audit.Rows, "entries of the node's audit log"},
	}
	for _, g := range gaps {
		if g.From == "" {
			lost = append(lost, fmt.Sprintf("a part of %s, with whatever it had stored or changed", g.File))
			continue
		}
		lost = append(lost, "a part of "+g.File)
		for _, t := range traceless {
			if g.Touches(t.prefix) {
				lost = append(lost, "perhaps "+t.what)
			}
		}
	}
	return slices.Compact(lost)
}
