package backup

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
	"dshnode/node/files"
	"dshnode/node/home"
	"dshnode/node/store"
	"dshnode/node/web/door"
	"dshnode/weave"
)

const (
	// partialFile is in a home from before a restore's first write until after its last.
	partialFile = "restore.partial"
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
		if err := checkEmpty(home.At(dir)); err != nil {
			return Restoration{}, err
		}
	}
	m, err := Check(open())
	if err = cmp.Or(err, store.CheckFormat(m.StoreFormat)); err != nil {
		return Restoration{}, err
	}
	h, err := home.Lock(dir)
	if err != nil {
		return Restoration{}, err
	}
	defer func() { err = errors.Join(err, h.Unlock()) }()
	if err := checkEmpty(h); err != nil {
		return Restoration{}, err
	}
	if err := errors.Join(os.WriteFile(h.File(partialFile), nil, 0o600), home.Sync(h.Dir), clearRestored(h)); err != nil {
		return Restoration{}, err
	}
	peers, err := fill(h, open())
	if err != nil {
		if stuck := clearRestored(h); stuck != nil {
			return Restoration{}, errors.Join(err, stuck)
		}
	}
	return Restoration{m.Node, m.CreatedAt, peers}, errors.Join(err, os.Remove(h.File(partialFile)), home.Sync(h.Dir))
}

// checkEmpty lets pass what a failed start, an unfinished restore or the system has left.
func checkEmpty(h *home.Home) error {
	entries, err := os.ReadDir(h.Dir)
	if err != nil {
		return api.Errorf(api.Invalid, "%s can't be the node's home: %v; name another folder with --home", h.Dir, err)
	}
	harmless := []string{home.LockFile, "node.log", "service.json", ".DS_Store", "lost+found"}
	if CheckWhole(h) != nil {
		harmless = slices.Concat(harmless, Entries(), []string{home.StoreDir, partialFile})
	}
	for _, entry := range entries {
		if !slices.Contains(harmless, entry.Name()) {
			return api.Errorf(api.Conflict, "a restore needs an empty home and no node, and %s holds %s; "+
				"stop any node there with `dshnode down` and move the folder aside, or name another with --home", h.Dir, entry.Name())
		}
	}
	return nil
}

// CheckWhole refuses a home that a restore has left unfinished.
func CheckWhole(h *home.Home) error {
	if _, err := os.Lstat(h.File(partialFile)); err == nil {
		return api.Errorf(api.Conflict, "a restore into %s did not finish; run `dshnode restore` again", h.Dir)
	}
	return nil
}

func clearRestored(h *home.Home) (err error) {
	for _, entry := range append(Entries(), home.StoreDir) {
		err = errors.Join(err, os.RemoveAll(h.File(entry)))
	}
	return errors.Join(err, home.Sync(h.Dir))
}

func fill(h *home.Home, r io.Reader) (peers []api.Peer, err error) {
	s, err := store.Open(store.Options{Dir: h.File(home.StoreDir)})
	if err != nil {
		return nil, err
	}
	into := &filler{Loader: store.Loader{Store: s}, home: h}
	m, err := Read(r, into)
	if err = errors.Join(err, into.Flush(), into.closeFile(), s.Close()); err != nil {
		return nil, err
	}
	if s, err = store.Open(store.Options{Dir: h.File(home.StoreDir)}); err != nil {
		return nil, err
	}
	peers, err = weave.Restored(s)
	return peers, errors.Join(err, files.Restored(h.File(home.FilesDir), s), s.Update(func(tx *store.Tx) error {
		tx.Put(home.LastStartKey, home.LastStart{Name: m.Node.Name, Listen: m.Listen, Port: m.Port, Page: door.State{Listen: m.HTTP}})
		markRestored(tx)
		return nil
	}), s.Close(), syncFolders(h))
}

func syncFolders(h *home.Home) error {
	return filepath.WalkDir(h.Dir+"/", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case entry.Name() == "lost+found":
			return fs.SkipDir
		}
		return home.Sync(path)
	})
}

// filler writes a backup into a home. It makes no links, so a checked path can't lead out.
type filler struct {
	store.Loader
	home *home.Home
	file *os.File
}

func (f *filler) File(path string, mode fs.FileMode) (err error) {
	path = f.home.File(path)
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
