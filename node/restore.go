package node

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/backup"
	"dshnode/node/store"
	"dshnode/node/web/door"
	"dshnode/weave"
)

const (
	// partialFile is in a home from before a restore's first write until after its last.
	partialFile = "restore.partial"
	// restoredKey is in a restored store until a start has begun the new epoch.
	restoredKey = store.Key("n/restored")
)

// Restoration says what Restore has put back.
type Restoration struct {
	Node      api.NodeRef `json:"node"`
	CreatedAt time.Time   `json:"createdAt"` // of the backup
	Peers     []api.Peer  `json:"peers"`     // each awaits confirmation
}

// Restore makes an empty home of the backup that open reads. It calls open twice: to check the
// backup whole, and then to write it. The home's first start begins a new epoch.
func Restore(dir string, open func() io.Reader) (_ Restoration, err error) {
	if _, err := os.Stat(dir); err == nil { // refuse before the long check
		if err := (&home{dir: dir}).checkEmpty(); err != nil {
			return Restoration{}, err
		}
	}
	m, err := backup.Check(open())
	if err = cmp.Or(err, store.CheckFormat(m.StoreFormat)); err != nil {
		return Restoration{}, err
	}
	h, err := lockHome(dir)
	if err != nil {
		return Restoration{}, err
	}
	defer func() { err = errors.Join(err, h.unlock()) }()
	if err := h.checkEmpty(); err != nil {
		return Restoration{}, err
	}
	if err := errors.Join(os.WriteFile(h.file(partialFile), nil, 0o600), syncPath(h.dir), h.clearRestored()); err != nil {
		return Restoration{}, err
	}
	peers, err := h.fill(open())
	if err != nil {
		if stuck := h.clearRestored(); stuck != nil {
			return Restoration{}, errors.Join(err, stuck)
		}
	}
	return Restoration{m.Node, m.CreatedAt, peers}, errors.Join(err, os.Remove(h.file(partialFile)), syncPath(h.dir))
}

// checkEmpty lets pass what a failed start, an unfinished restore or the system has left.
func (h *home) checkEmpty() error {
	entries, err := os.ReadDir(h.dir)
	if err != nil {
		return api.Errorf(api.Invalid, "%s can't be the node's home: %v; name another folder with --home", h.dir, err)
	}
	harmless := []string{lockFile, "node.log", "service.json", ".DS_Store", "lost+found"}
	if h.checkWhole() != nil {
		harmless = slices.Concat(harmless, backup.Entries(), []string{storeDir, partialFile})
	}
	for _, entry := range entries {
		if !slices.Contains(harmless, entry.Name()) {
			return api.Errorf(api.Conflict, "a restore needs an empty home and no node, and %s holds %s; "+
				"stop any node there with `dshnode down` and move the folder aside, or name another with --home", h.dir, entry.Name())
		}
	}
	return nil
}

func (h *home) checkWhole() error {
	if _, err := os.Lstat(h.file(partialFile)); err == nil {
		return api.Errorf(api.Conflict, "a restore into %s did not finish; run `dshnode restore` again", h.dir)
	}
	return nil
}

func (h *home) clearRestored() (err error) {
	for _, entry := range append(backup.Entries(), storeDir) {
		err = errors.Join(err, os.RemoveAll(h.file(entry)))
	}
	return errors.Join(err, syncPath(h.dir))
}

func (h *home) fill(r io.Reader) (peers []api.Peer, err error) {
	s, err := store.Open(store.Options{Dir: h.file(storeDir)})
	if err != nil {
		return nil, err
	}
	into := &filler{Loader: store.Loader{Store: s}, home: h}
	m, err := backup.Read(r, into)
	if err = errors.Join(err, into.Flush(), into.closeFile(), s.Close()); err != nil {
		return nil, err
	}
	if s, err = store.Open(store.Options{Dir: h.file(storeDir)}); err != nil {
		return nil, err
	}
	peers, err = weave.Restored(s)
	return peers, errors.Join(err, s.Update(func(tx *store.Tx) error {
		tx.Put(presenceKey, presence{Name: m.Node.Name, Listen: m.Listen, Port: m.Port, Page: door.State{Listen: m.HTTP}})
		tx.Put(restoredKey, true)
		return nil
	}), s.Close(), h.syncFolders())
}

func (h *home) syncFolders() error {
	return filepath.WalkDir(h.dir+"/", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case entry.Name() == "lost+found":
			return fs.SkipDir
		}
		return syncPath(path)
	})
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// filler writes a backup into a home. It makes no links, so a checked path can't lead out.
type filler struct {
	store.Loader
	home *home
	file *os.File
}

func (f *filler) File(path string, mode fs.FileMode) (err error) {
	path = f.home.file(path)
	if err := errors.Join(f.closeFile(), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	f.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return err
}

func (f *filler) Chunk(data []byte) error {
	_, err := f.file.Write(data)
	return err
}

func (f *filler) closeFile() error {
	file := f.file
	if f.file = nil; file == nil {
		return nil
	}
	return errors.Join(file.Sync(), file.Close())
}

// beginEpoch calls off all that was under way when the backup was made, if this is the first start
// after a restore. Each step is safe to repeat, and the mark goes last.
func (n *Node) beginEpoch() error {
	restored, err := store.Read(n.store, func(tx *store.Tx) (bool, error) { return tx.Has(restoredKey), nil })
	if err != nil || !restored {
		return err
	}
	if err := n.bridge.Restored(); err != nil {
		return err
	}
	// Before the approvals are cancelled, which would say of what they hold that it never ran.
	err = n.rooms.Restored()
	for done := false; !done && err == nil; {
		err = n.store.Update(func(tx *store.Tx) error {
			for _, a := range n.approvals.Open(tx) {
				if tx.Full() {
					return nil
				}
				n.approvals.Cancel(tx, a.ID)
			}
			if done = tx.DeleteAll(allowedRows) && tx.DeleteAll(heldWrites); done {
				tx.Delete(restoredKey)
			}
			return nil
		})
	}
	return err
}
