package room

import (
	"context"
	"crypto/subtle"
	"io"
	"slices"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// fileRequest asks for the rest of a file. A link asks its owner, and an owner asks a link for what that is posting.
type fileRequest struct {
	credential
	Message string `json:"message"`
	SHA256  string `json:"sha256"`
	Offset  int64  `json:"offset"`
}

func (r record) files(messageID string) files.Ref { return files.Ref{Scope: r.ID, Message: messageID} }

// NeedFiles says what this node keeps a message's files for.
func (rs *Rooms) NeedFiles(tx *store.Tx, ref files.Ref) files.Need {
	r, exists := rs.open(tx, ref.Scope)
	if !exists {
		return files.Gone
	}
	m, known := r.timeline().MessageByID(ref.Message)
	_, _, unsent := r.outbox().find(ref.Message)
	link, linked := r.asReplica()
	switch {
	case known && m.Withdrawn():
		return files.Gone
	case known && !linked:
		return files.Kept
	case linked && !unsent && r.outbox().withdrawing(ref.Message): // the owner will grant it, so no transfer needs them
		return files.Gone
	case unsent, linked && (link.awaitsConfirmation() || r.incoming().transfer().Verdict == api.ApprovalAllowed):
		return files.Pinned
	case linked:
		return files.Cached
	}
	return files.Unclaimed
}

// pullFrom returns the way to get a message's files from a node.
func (rs *Rooms) pullFrom(node string, c credential, b api.Bundle) files.Pull {
	return files.Pull{
		Ref: files.Ref{Scope: c.Room, Message: b.Message}, Files: b.Files,
		From: func(ctx context.Context, f api.File, offset int64, into io.Writer) error {
			return rs.cfg.Peers.Fetch(ctx, node, methodFile, fileRequest{c, b.Message, f.SHA256, offset}, f.Size-offset, into)
		},
	}
}

// FetchFiles makes sure that a message's files are on this node: all of them, or only some. The caller has checked the
// right to read the message, and keeps the files in use. An error that is not api.Final may pass.
func (rs *Rooms) FetchFiles(ctx context.Context, roomID string, b api.Bundle, only ...api.File) error {
	if !api.MessageID.Valid(b.Message) {
		return timeline.NoSuchMessage(b.Message)
	}
	rec, err := store.Read(rs.cfg.Store, func(tx *store.Tx) (record, error) {
		r, exists := rs.open(tx, roomID)
		if m, _ := r.timeline().MessageByID(b.Message); !exists || r.Leaving {
			return record{}, errGone(roomID)
		} else if m.ID != "" && m.Withdrawn() || r.outbox().withdrawing(b.Message) {
			return record{}, api.Errorf(api.NotFound, "the message was withdrawn, and its files with it")
		}
		return r.record, nil
	})
	if only == nil {
		only = b.Files
	}
	lacking := slices.IndexFunc(only, func(f api.File) bool { return !rs.cfg.Files.Has(rec.files(b.Message), f) })
	switch {
	case err != nil || lacking < 0:
		return err
	case rec.Owner.ID == rs.cfg.Self.ID:
		return api.Errorf(api.NotFound, "the file %q is missing from this node's disk; `dshnode repair` says what else is", only[lacking].Name)
	}
	pull := rs.pullFrom(rec.Owner.ID, rec.credential(), b)
	pull.Only = only
	return rs.cfg.Files.Pull(ctx, pull)
}

// serveFile checks the room's capability, and gives only a file of a message that stands there.
func (ps peerServer) serveFile(_ context.Context, from api.Peer, req fileRequest) (io.ReadCloser, error) {
	if !api.RoomID.Valid(req.Room) || !api.MessageID.Valid(req.Message) {
		return nil, timeline.NoSuchMessage(req.Message)
	}
	if err := ps.rs.cfg.Store.View(func(tx *store.Tx) error {
		link, _ := ps.rs.open(tx, req.Room)
		if link.Owner.ID == from.ID && subtle.ConstantTimeCompare([]byte(link.Capability), []byte(req.Capability)) == 1 {
			return nil
		}
		r, err := ps.authorizeMember(tx, from, req.credential)
		if err != nil {
			return err
		}
		if m, ok := r.timeline().MessageByID(req.Message); !ok || m.Withdrawn() {
			return api.Errorf(api.NotFound, "the message was withdrawn, or the room never had it")
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return ps.rs.cfg.Files.Serve(files.Ref{Scope: req.Room, Message: req.Message}, req.SHA256, req.Offset)
}
