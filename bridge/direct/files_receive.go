package direct

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"dshnode/bridge/copies"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/naming"
	"dshnode/node/store"
)

const (
	// arriving lists, oldest first, the folders that a peer's sends have begun to fill. The oldest give way, so sends that
	// are never finished leave a bounded number behind.
	arriving    = store.Key("b/arriving/") // peer → the ids of folders
	maxArriving = 64
)

// errFilesLacking undoes an update that has taken a message whose files have yet to come.
var errFilesLacking = errors.New("the message's files are not here")

// NeedFiles says what this node keeps a direct message's files for.
func (*Sends) NeedFiles(tx *store.Tx, ref files.Ref) files.Need {
	if inbox.KeepsFiles(tx, ref) {
		return files.Kept
	}
	return files.Unclaimed
}

// receiveFiles runs take, which takes a peer's message, but lets that stand only once the files are here and synced. So
// the message is judged twice by the same code, and whatever would refuse it does so before a byte moves.
func (ds *Sends) receiveFiles(ctx context.Context, peer api.Peer, req Request, take func(*store.Tx) (api.Sent, error)) (api.Sent, error) {
	id := req.id(senderOf(peer, req), ds.cfg.Self.ID)
	ref := copies.DirectRef(peer.ID, id)
	defer ds.cfg.Files.Use(ref)()
	takeWhole := func(tx *store.Tx) (api.Sent, error) {
		sent, err := take(tx)
		if err == nil && inbox.KeepsFiles(tx, ref) && !ds.cfg.Files.Whole(tx, ref, req.Files) {
			return api.Sent{}, errFilesLacking
		}
		return sent, err
	}
	sent, err := store.Write(ds.cfg.Store, takeWhole)
	if !errors.Is(err, errFilesLacking) {
		return sent, err
	}
	if err = ds.pull(ctx, peer, id, req); err == nil {
		sent, err = store.Write(ds.cfg.Store, takeWhole)
	}
	switch {
	case errors.Is(err, errFilesLacking):
		return sent, api.Errorf(api.Busy, "the files were erased on %s as they arrived; send the message again", ds.cfg.Self.Name)
	case api.Final(err):
		ds.dropUnneeded(ref)
	}
	return sent, err
}

func (ds *Sends) pull(ctx context.Context, peer api.Peer, id string, req Request) error {
	ref := copies.DirectRef(peer.ID, id)
	if err := ds.cfg.Store.Update(func(tx *store.Tx) error { ds.noteArriving(tx, peer.ID, ref); return nil }); err != nil {
		return err
	}
	err := ds.cfg.Files.Pull(ctx, files.Pull{
		Ref: ref, Files: req.Files, Sender: peer.ID, Limited: true,
		From: func(ctx context.Context, f api.File, offset int64, into io.Writer) error {
			return ds.cfg.Peers.Fetch(ctx, peer.ID, methodFile, fileRequest{id, f.SHA256, offset}, f.Size-offset, into)
		},
	})
	if err != nil && !api.Final(err) && api.CodeOf(err) != api.DiskFull {
		ds.cfg.Log.Debug().Err(err).Str("message", id).Msg("a peer's files did not arrive")
		return api.Errorf(api.Unreachable, "the files did not all reach %s, so the message was not taken; "+
			"send it again with the key %q, and they go on where they stopped", ds.cfg.Self.Name, req.Key)
	}
	return err
}

func (ds *Sends) noteArriving(tx *store.Tx, peer string, ref files.Ref) {
	ids, _ := store.Get[[]string](tx, arriving.Str(peer))
	ids = append(slices.DeleteFunc(ids, func(id string) bool {
		return id == ref.Message || inbox.KeepsFiles(tx, files.Ref{Scope: files.Direct, Message: id})
	}), ref.Message)
	if len(ids) > maxArriving {
		ds.cfg.Files.Erase(tx, files.Ref{Scope: files.Direct, Message: ids[0]})
		ids = ids[1:]
	}
	tx.Put(arriving.Str(peer), ids)
}

// listFiles tells the person who is asked to let a message in what comes with it.
func listFiles(all []api.File) string {
	var lines []string
	for _, f := range all {
		lines = append(lines, fmt.Sprintf("file %q, %s", f.Name, humanize.IBytes(uint64(f.Size))))
	}
	return strings.Join(lines, "\n")
}

// Message returns a direct message in the log that who may see, in the shape of a room's.
func (ds *Sends) Message(who api.Caller, messageID string) (api.Message, error) {
	return store.Read(ds.cfg.Store, func(tx *store.Tx) (api.Message, error) {
		d, err := ds.logged(tx, who, messageID)
		if err != nil {
			return api.Message{}, err
		}
		return d.AsMessage(tx), nil
	})
}

// WithFiles returns a page of such messages that have files, newest first.
func (ds *Sends) WithFiles(who api.Caller, before uint64, limit int) (api.Page, error) {
	return store.Read(ds.cfg.Store, func(tx *store.Tx) (api.Page, error) { return ds.cfg.Inboxes.WithFiles(tx, who, before, limit), nil })
}

// OpenFile returns one of such a message's files. A read fails if the file is damaged. The caller closes it.
func (ds *Sends) OpenFile(who api.Caller, messageID, name string) (api.File, io.ReadCloser, error) {
	d, err := store.Read(ds.cfg.Store, func(tx *store.Tx) (*inbox.Delivery, error) { return ds.logged(tx, who, messageID) })
	if err != nil {
		return api.File{}, nil, err
	}
	i := slices.IndexFunc(d.Wake.Files, func(f api.File) bool { return f.Name == name })
	if i < 0 {
		return api.File{}, nil, api.Errorf(api.NotFound, "the message has no file %.300q; `dshnode session messages` gives the names", name)
	}
	ref, _ := d.DirectFiles()
	content, err := ds.cfg.Files.Read(ref, d.Wake.Files[i])
	return d.Wake.Files[i], content, err
}

func (ds *Sends) logged(tx *store.Tx, who api.Caller, messageID string) (*inbox.Delivery, error) {
	if d := ds.cfg.Inboxes.Logged(tx, who, messageID); d != nil {
		return d, nil
	}
	id, err := naming.CompleteID(ds.cfg.Inboxes.LoggedIDs(tx, who), messageID, "direct message",
		api.Errorf(api.NotFound, "the log has no direct message %.100q; see `dshnode session messages`", messageID))
	if err != nil {
		return nil, err
	}
	return ds.cfg.Inboxes.Logged(tx, who, id), nil
}
