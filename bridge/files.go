package bridge

import (
	"context"

	"dshnode/bridge/copies"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
)

// copiesDir is the entry of the home that has the sessions' copies of files.
const copiesDir = "received"

// FilesDir returns the folder that has a session's copies of the files that it was sent, and nothing else. It may not
// exist yet.
func (b *Bridge) FilesDir(session string) string { return b.copies.Dir(session) }

// LocalFiles fetches the files of a room's message, and returns a session's own copies of them. The caller has checked
// that the session may read the message.
func (b *Bridge) LocalFiles(ctx context.Context, session, roomID string, m api.Message) ([]api.LocalFile, error) {
	return b.copies.Make(ctx, session, copies.OfWake(api.Wake{Room: &api.RoomRef{ID: roomID}, MessageID: m.ID, Content: m.Content}))
}

func (b *Bridge) filesNeeded(tx *store.Tx, session string) []copies.Set {
	sets := inbox.FilesNeeded(tx, session)
	if m, ok := b.Attached.LastHanded(tx, session); ok {
		sets = append(sets, copies.OfWake(m.Envelope(tx).Wake))
	}
	return sets
}
