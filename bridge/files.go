package bridge

import (
	"context"

	"dshnode/bridge/copies"
	"dshnode/bridge/inbox"
	"dshnode/bridge/trust"
	"dshnode/node/api"
	"dshnode/node/store"
)

// copiesDir is the entry of the home that has the sessions' copies of files.
const copiesDir = "received"

// FilesDir returns the folder that has a session's copies of the files that it was sent, and nothing else. It may not
// exist yet. While a managed turn is confined, it has only what FilesWithin names.
func (b *Bridge) FilesDir(session string) string { return b.copies.Dir(session) }

// FilesWithin returns the folder beneath FilesDir that has the copies which belong to a confinement: those of its room or its guest's thread, or of
// the message that the session is working on. It is copies.All with no confinement, and copies.None if none belong to it.
func (b *Bridge) FilesWithin(tx *store.Tx, session string, within api.Confinement) string {
	switch w, _ := b.Current(tx, session); {
	case within == api.Confinement{}:
		return copies.All
	case within.Room != "":
		return copies.Set{Scope: within.Room, Thread: within.Threads.Newest()}.Folder()
	case within.Sender != nil && w.Room == nil && w.From.Node.ID == within.Sender.Node.ID:
		return copies.OfWake(w).Folder()
	}
	return copies.None
}

func (b *Bridge) filesReadable(tx *store.Tx, session string) string {
	return b.FilesWithin(tx, session, trust.Confine(b.Managed.Confiners(tx, session)))
}

// ErasingCopies reports whether sessions still have copies of files that are erased, and what hinders their removal.
func (b *Bridge) ErasingCopies() (pending bool, obstacle error) { return b.copies.Erasing() }

// LocalFiles fetches the files of a room's message, and returns a session's own copies of them. The caller has checked
// that the session may read the message.
func (b *Bridge) LocalFiles(ctx context.Context, who api.Caller, roomID string, m api.Message) ([]api.LocalFile, error) {
	w := api.Wake{Room: &api.RoomRef{ID: roomID}, MessageID: m.ID, Content: m.Content, Thread: api.Thread{Post: who.Threads.Newest()}}
	return b.copies.Make(ctx, who.Session, copies.OfWake(w))
}

func (b *Bridge) filesNeeded(tx *store.Tx, session string) []copies.Set {
	sets := inbox.FilesNeeded(tx, session)
	if m, ok := b.Attached.LastHanded(tx, session); ok {
		sets = append(sets, copies.OfWake(m.Envelope(tx).Wake))
	}
	for _, d := range b.Attached.Followed(tx, session) { // a terminal is handed several at once
		sets = append(sets, copies.OfWake(d.Wake))
	}
	return sets
}
