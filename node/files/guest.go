package files

import (
	"context"
	"io"
	"slices"
	"sync"

	"dshnode/node/api"
	"dshnode/node/store"
)

// maxWaiting bounds the uploads of one guest's that no message has claimed, since an empty one costs no bytes.
const maxWaiting = 2000

// ledger says whose each upload of a guest's is, from its first byte until it is deleted. A guest's uploads and the files
// of its messages count against one limit, as a peer's do. A restart forgets them, and nobody can claim them after that.
type ledger struct {
	mu      sync.Mutex
	entries map[string]entry   // by the upload's id
	guests  map[string]account // the sums of their entries
}

type entry struct {
	guest string
	size  int64
}

type account struct {
	uploads int
	size    int64
}

// charge adds size to an upload, unless the guest's uploads would then have more than most, or be too many.
func (l *ledger) charge(guest, upload string, size, most int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, known := l.entries[upload]
	a := l.guests[guest]
	if !known {
		a.uploads++
	}
	if size > most-a.size || a.uploads > maxWaiting {
		return false
	}
	if l.entries == nil {
		l.entries, l.guests = map[string]entry{}, map[string]account{}
	}
	l.entries[upload], l.guests[guest] = entry{guest, e.size + size}, account{a.uploads, a.size + size}
	return true
}

func (l *ledger) release(upload string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, known := l.entries[upload]
	if !known {
		return
	}
	delete(l.entries, upload)
	if a := l.guests[e.guest]; a.uploads > 1 {
		l.guests[e.guest] = account{a.uploads - 1, a.size - e.size}
	} else {
		delete(l.guests, e.guest)
	}
}

// has reports whether an upload is the guest's.
func (l *ledger) has(guest string, u api.Upload) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[u.ID] == entry{guest, u.Size}
}

// allowance returns how many bytes a guest's uploads may have in all.
func (s *Store) allowance(guest string) (int64, error) {
	return store.Read(s.cfg.Store, func(tx *store.Tx) (int64, error) {
		held, _ := store.Get[int64](tx, totals.Str(guest))
		return s.cfg.Limits.PerPeer - held, nil
	})
}

func (s *Store) errAllowance() error {
	return api.Errorf(api.Limit, "the room's owner keeps at most %s of one pass's files, and %d that wait to be posted; "+
		"have some of its messages withdrawn, or files.perPeer raised there", bytes(s.cfg.Limits.PerPeer), maxWaiting)
}

// PlanFor refuses size more bytes of a guest's if they would pass its limit.
func (s *Store) PlanFor(guest string, size int64) error {
	most, err := s.allowance(guest)
	if err != nil {
		return err
	}
	trial := api.UploadID.New()
	if !s.ledger.charge(guest, trial, size, most) {
		return s.errAllowance()
	}
	s.ledger.release(trial)
	return nil
}

// UploadFor is Upload for a guest. The bytes are counted as they come, and none of the disk is set aside before, so a guest
// that announces files and sends nothing takes no space from anybody.
func (s *Store) UploadFor(guest, name string, size int64, r io.Reader) (api.Upload, error) {
	if err := s.PlanFor(guest, max(size, 0)); err != nil {
		return api.Upload{}, err
	}
	m := meter{Reader: r, s: s, guest: guest, upload: api.UploadID.New()}
	u, err := s.upload(api.Upload{File: api.File{Name: name, Size: size}, ID: m.upload}, m, false)
	if err != nil {
		s.ledger.release(m.upload)
	}
	return u, err
}

// meter fails in place of the bytes that the guest's limit or the disk has no room for.
type meter struct {
	io.Reader
	s             *Store
	guest, upload string
}

func (m meter) Read(p []byte) (int, error) {
	n, readErr := m.Reader.Read(p)
	most, err := m.s.allowance(m.guest) // its other jobs post meanwhile
	if err != nil {
		return 0, err
	}
	if !m.s.ledger.charge(m.guest, m.upload, int64(n), most) {
		return 0, m.s.errAllowance()
	}
	if err := m.s.Fits(int64(n)); err != nil {
		return 0, err
	}
	return n, readErr
}

// ClaimFor is Claim for a guest, who can claim only its own uploads.
func (s *Store) ClaimFor(ctx context.Context, guest string, r Ref, uploads []api.Upload) error {
	for _, u := range uploads {
		if !s.ledger.has(guest, u) {
			return errUploadGone(u)
		}
	}
	return s.claimAll(ctx, r, uploads, guest)
}

// DiscardFor is Discard for a guest. It leaves alone the uploads of others.
func (s *Store) DiscardFor(guest string, uploads []api.Upload) {
	// One that is named with another digest would leave the ledger, and stay on the disk.
	s.Discard(slices.DeleteFunc(slices.Clone(uploads), func(u api.Upload) bool { return !s.ledger.has(guest, u) || !s.hasUpload(u) }))
}
