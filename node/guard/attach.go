package guard

import (
	"context"
	"time"

	"dshnode/node/api"
	"dshnode/node/attach"
	"dshnode/node/store"
)

// uploadMargin is how long a held write's files outlast its approval, so that a node which stops just after the answer can
// still send them.
const uploadMargin = 24 * time.Hour

// Attach replaces the paths and the changes that w names with uploads, which the caller sends and then discards. If they
// may not leave unasked, it holds the write, and returns the error that says so.
func (a Agent) Attach(ctx context.Context, w Write) (warning string, _ error) {
	if err := w.check(); err != nil || !w.namesFiles() {
		return "", err
	}
	if _, err := a.exposure(w); err != nil { // a mistyped name should not cost a copy
		return "", err
	}
	got, err := a.read(ctx, w)
	if err != nil {
		return "", err
	}
	why, err := a.exposure(w) // someone may have joined meanwhile
	switch {
	case err != nil:
		a.guard.cfg.Files.Discard(got.Uploads)
		return "", err
	case why != "":
		return "", a.hold(ctx, w, got, why)
	}
	return got.Warning, nil
}

// exposure returns why a write's files need the person's consent, or "". It puts ids in the place of the names that it has
// judged, so that a rename can't lead the files elsewhere.
func (a Agent) exposure(w Write) (why string, _ error) {
	cfg := a.guard.cfg
	switch {
	case a.Confined():
		return a.why(), nil
	case w.Send == nil:
		shared, err := cfg.Rooms.Shared(api.Caller{Session: a.Session}, w.Room)
		if shared {
			why = "the room is shared with a node that lacks the grant wake"
		}
		return why, err
	case w.Send.Peer == "":
		return "", nil
	}
	peer, err := cfg.Weave.FindPeer(w.Send.Peer)
	if err != nil {
		return "", err
	}
	if w.Send.Peer = peer.ID; !peer.Has(api.GrantWake) {
		why = "the recipient's node lacks the grant wake"
	}
	return why, nil
}

// read copies the files that w names, and puts them in its place.
func (a Agent) read(ctx context.Context, w Write) (attach.Attached, error) {
	if !w.namesFiles() {
		return attach.Attached{}, nil
	}
	b, named := a.guard.cfg.Bridge, w.attach()
	from, err := store.Read(a.guard.cfg.Store, func(tx *store.Tx) (attach.Source, error) {
		session, _ := b.Session(tx, a.Session)
		return attach.Source{
			Workspace: session.Workspace, Began: session.Began, Received: b.FilesDir(a.Session), Only: b.FilesWithin(tx, a.Session, a.Within),
		}, nil
	})
	if err != nil {
		return attach.Attached{}, err
	}
	got, err := a.guard.cfg.Reader.Read(ctx, from, named.Paths, named.Changes)
	*named = api.Attach{Uploads: got.Uploads}
	return got, err
}

// keepFiles syncs a held write's files, and keeps them for as long as an approval that is asked now.
func (g *Guard) keepFiles(w Write) error {
	return g.cfg.Files.Prolong(w.attach().Uploads, time.Now().Add(g.cfg.HoldFor+uploadMargin))
}

// forget deletes a held write, and then its files.
func (g *Guard) forget(tx *store.Tx, h held) {
	tx.Delete(heldWrites + h.key())
	g.cfg.Files.Drop(tx, h.Write.attach().Uploads)
}
