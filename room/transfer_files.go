package room

import (
	"context"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
)

// bundlesPerCall keeps a call within a frame, even if each message has the most files with the longest names.
const bundlesPerCall = 32

// filesCopy asks the next owner to pull the files of some messages. Its answer comes when it has synced them.
type filesCopy struct {
	transferRef
	Bundles []authoredBundle `json:"bundles"`
}

type authoredBundle struct {
	api.Bundle
	Node string `json:"node"` // its author's
}

// copyFiles has the next owner pull every file that it lacks. It is run before the freeze, so that the room is frozen only
// for those that came meanwhile.
func (run *transferRun) copyFiles(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() { // one call may take hours, and an abort must not wait for it
		defer cancel()
		run.rs.await(ctx, run.id, func(r room) bool { return run.current(func(room) error { return nil })(r) != nil })
	})
	for after, more := "", true; more; {
		req := filesCopy{transferRef: transferRef{run.id, run.t.ID}}
		err := run.view(func(r room) error {
			ids := run.rs.cfg.Files.Messages(r.tx, r.ID, after, bundlesPerCall)
			for _, after = range ids {
				if m, ok := r.timeline().MessageByID(after); ok && len(m.Files) > 0 && !run.copied[m.ID] {
					req.Bundles = append(req.Bundles, authoredBundle{api.Bundle{Message: m.ID, Files: m.Files}, m.Author.Node.ID})
				}
			}
			more = len(ids) == bundlesPerCall
			return nil
		})
		if err == nil && len(req.Bundles) > 0 {
			err = run.call(ctx, methodCopyFiles, req, nil)
		}
		if api.CodeOf(err) == api.DiskFull {
			return api.Errorf(api.Limit, "%s has no space for the room's files: %v", run.t.To.Name, err)
		} else if err != nil {
			return err
		}
		for _, b := range req.Bundles {
			run.copied[b.Message], run.sent = true, time.Now()
		}
	}
	return nil
}

func (ps peerServer) serveCopyFiles(ctx context.Context, from api.Peer, req filesCopy) (struct{}, error) {
	c, err := store.Read(ps.rs.cfg.Store, func(tx *store.Tx) (credential, error) {
		link, err := ps.offeredRoom(tx, from, req.transferRef)
		if err != nil {
			return credential{}, err
		}
		if a := link.incoming().transfer(); a.ID != req.Transfer || a.Verdict != api.ApprovalAllowed {
			return credential{}, api.Errorf(api.Forbidden, "%s has not agreed to take the room", ps.rs.cfg.Self.Name)
		}
		return link.credential(), nil
	})
	for _, b := range req.Bundles {
		if err != nil {
			break
		}
		if !api.MessageID.Valid(b.Message) || !isName(b.Node) {
			return struct{}{}, api.Errorf(api.Invalid, "a message's files are malformed")
		}
		pull := ps.rs.pullFrom(from.ID, c, b.Bundle)
		if b.Node != ps.rs.cfg.Self.ID {
			pull.Sender = b.Node
		}
		err = ps.rs.pullWhatIsLeft(ctx, pull)
	}
	return struct{}{}, err
}

// pullWhatIsLeft skips the files that have just been withdrawn, or that the owner has lost, and gets all the others.
func (rs *Rooms) pullWhatIsLeft(ctx context.Context, pull files.Pull) error {
	if err := rs.cfg.Files.Pull(ctx, pull); api.CodeOf(err) != api.NotFound {
		return err
	}
	gotAny := false
	for _, f := range pull.Files {
		pull.Only = []api.File{f}
		err := rs.cfg.Files.Pull(ctx, pull)
		if err != nil && api.CodeOf(err) != api.NotFound {
			return err
		}
		gotAny = gotAny || err == nil
	}
	if gotAny {
		return nil
	}
	// The pull has recorded their names, and a withdrawal may have come before that.
	return rs.cfg.Store.Update(func(tx *store.Tx) error { rs.cfg.Files.Purge(tx, pull.Ref); return nil })
}
