package lobby

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/weave/guest"
)

const guestRows = store.Key("w/guest/") // guest id → record

const (
	// A pass that has ended is remembered until passMemory after its expiry, to say what became of it.
	maxEnded   = 1024
	passMemory = 24 * time.Hour
)

// ending is what ended a pass before its time. It is stored, and on the wire.
type ending string

const (
	dismissed ending = "dismissed"
	moved     ending = "moved"
	restored  ending = "restored"
)

// record is what a node knows of a pass. The key is not in it.
type record struct {
	ID        string
	ExpiresAt time.Time
	Ended     ending
}

func (r record) open() bool { return r.Ended == "" && time.Now().Before(r.ExpiresAt) }

// refusal is nil while the pass is open.
func (r record) refusal() error {
	switch {
	case r.open():
		return nil
	case r.Ended == "":
		return api.Errorf(api.Revoked, "this pass has expired; %s", guest.AskAgain)
	case r.Ended == moved:
		return api.Errorf(api.Revoked, "this pass's room was transferred to another owner, and a pass doesn't survive that; %s", guest.AskAgain)
	case r.Ended == restored:
		return api.Errorf(api.Revoked, "this pass ended when the room's owner was restored from a backup, repaired or copied; %s", guest.AskAgain)
	}
	return api.Errorf(api.Revoked, "this pass was revoked, or ended with its room; %s", guest.AskAgain)
}

// Load reads this node's passes.
func (l *Lobby) Load(tx *store.Tx) error {
	records := store.All[record](tx, guestRows)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range records {
		id, err := peer.Decode(r.ID)
		if err != nil {
			return store.Damaged("its guest %q has no valid id", r.ID)
		}
		l.passes[l.cfg.Self][id] = r
	}
	return nil
}

// Admit opens a pass of this node's, from the commit of tx until it expires.
func (l *Lobby) Admit(tx *store.Tx, id string, expires time.Time) {
	l.sweep(tx)
	l.put(tx, record{ID: id, ExpiresAt: expires.UTC()})
}

// Dismiss ends a pass and its connections. It does nothing to one that isn't open.
func (l *Lobby) Dismiss(tx *store.Tx, id string) { l.end(tx, id, dismissed) }

// DismissMoved is Dismiss for a pass whose room has gone to another owner.
func (l *Lobby) DismissMoved(tx *store.Tx, id string) { l.end(tx, id, moved) }

func (l *Lobby) end(tx *store.Tx, id string, why ending) {
	if r, ok := store.Get[record](tx, guestRows.Str(id)); ok && r.open() {
		r.Ended = why
		l.put(tx, r)
	}
}

func (l *Lobby) put(tx *store.Tx, r record) {
	id, err := peer.Decode(r.ID)
	if err != nil {
		tx.Fail(api.Errorf(api.Invalid, "a guest's id must be that of its pass's key"))
		return
	}
	tx.Put(guestRows.Str(r.ID), r)
	l.mirror(tx, func(own map[peer.ID]record) { own[id] = r })
}

// sweep forgets the passes that are long over, and those past the limit that are first to expire.
func (l *Lobby) sweep(tx *store.Tx) {
	ended := slices.DeleteFunc(store.All[record](tx, guestRows), record.open)
	slices.SortFunc(ended, func(a, b record) int { return b.ExpiresAt.Compare(a.ExpiresAt) })
	for i, r := range ended {
		if id, err := peer.Decode(r.ID); err == nil && (i >= maxEnded || time.Since(r.ExpiresAt) > passMemory) && !tx.Full() {
			tx.Delete(guestRows.Str(r.ID))
			l.mirror(tx, func(own map[peer.ID]record) { delete(own, id) })
		}
	}
}

// mirror changes memory by a commit hook, so that it changes in the same order as the rows.
func (l *Lobby) mirror(tx *store.Tx, change func(own map[peer.ID]record)) {
	tx.OnCommit(func() {
		l.mu.Lock()
		change(l.passes[l.cfg.Self])
		l.mu.Unlock()
		l.recheck.Raise()
		l.cfg.Changed()
	})
}

// Restored ends the passes in a store that was put back from a backup, since any may have been revoked after it.
func Restored(s *store.Store) (err error) {
	for done := false; !done && err == nil; {
		err = s.Update(func(tx *store.Tx) error {
			for _, r := range store.All[record](tx, guestRows) {
				if tx.Full() {
					return nil
				}
				if r.Ended == "" {
					r.Ended = restored
					tx.Put(guestRows.Str(r.ID), r)
				}
			}
			done = true
			return nil
		})
	}
	return err
}
