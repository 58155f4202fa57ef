package room

import (
	"cmp"
	"context"
	"sync"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/store"
	"dshnode/node/work"
)

// maxUploads bounds the posts of one room whose files its owner is pulling at once.
const maxUploads = 8

// errFilesLacking is the owner's answer to a post whose files it doesn't have whole. The link offers them again.
var errFilesLacking = api.Errorf(api.NotFound, "the owner does not have the post's files")

// filesOffer asks the owner to pull the files of a post that is about to come. Its answer comes when it has synced them.
type filesOffer struct {
	credential
	Author string     `json:"author"`
	Key    string     `json:"key"`
	Files  []api.File `json:"files"`
}

// submitFiles is route for a post with files. It gives the post its own copy of them first.
func (rs *Rooms) submitFiles(ctx context.Context, rec record, s submission, uploads []api.Upload) (m api.Message, err error) {
	ref := rec.files(s.id(rec.ID))
	defer rs.cfg.Files.Use(ref)()
	var repeat bool
	if err := rs.view(rec.ID, func(r room) error { _, repeat = r.timeline().SeqOf(ref.Message); return nil }); err != nil {
		return m, err
	}
	if !repeat {
		err = rs.cfg.Files.Claim(ctx, ref, uploads)
		if rep := rs.replicators.get(rec.ID); rep != nil && err == nil && rs.inReach(rep.owner) {
			_, _ = rep.uploads.start(rep, rec.credential(), s) // while this node syncs its own copy
		}
		if err == nil {
			err = rs.cfg.Files.Sync(ctx, ref, s.Files)
		}
	}
	if err == nil {
		m, err = rs.route(ctx, rec.ID, s)
	}
	if err == nil && m.State == api.Queued {
		m, err = rs.awaitUpload(ctx, rec.ID, m)
	}
	if err == nil {
		rs.cfg.Files.Discard(uploads)
	} else if (api.Final(err) || api.CodeOf(err) == api.DiskFull) && !repeat {
		_ = rs.cfg.Store.Update(rs.within(rec.ID, func(r room) error { r.abandonFiles(s); return nil })) // or else the sweep does
	}
	return m, err
}

// abandonFiles erases the files of a post that was refused, here and wherever they have gone already. It spares another post
// that has the same key.
func (r room) abandonFiles(s submission) {
	id := s.id(r.ID)
	if _, _, unsent := r.outbox().find(id); unsent {
		return
	}
	r.rs.cfg.Files.Abandon(r.tx, r.files(id))
	if _, linked := r.asReplica(); linked {
		r.outbox().dropUpload(id)
		r.outbox().notify("", memo{Abandon: id})
	}
}

// awaitUpload gives a post as long to be committed as one with no files has. A refusal in that time is an error, and leaves
// nothing behind.
func (rs *Rooms) awaitUpload(ctx context.Context, roomID string, m api.Message) (api.Message, error) {
	var post unsent
	rs.awaitRoom(ctx, roomID, queueAfter, func(r room) bool {
		if committed, ok := r.timeline().MessageByID(m.ID); ok {
			m = r.reader().Show(committed)
			return true
		}
		if r.outbox().discarded(m.ID) {
			m = showDiscarded(m.ID)
			return true
		}
		if u, refused, ok := r.outbox().find(m.ID); ok {
			m, post = r.outbox().showUnsent(u), u
			return refused || !rs.inReach(r.Owner.ID)
		}
		return false
	})
	if post.Refusal == "" {
		return m, nil
	}
	if err := rs.update(roomID, func(r room) error { r.outbox().discardPost(m.ID); return nil }); err != nil {
		return m, nil //nolint:nilerr // it stays as a refused post, and says why
	}
	return api.Message{}, api.Errorf(cmp.Or(post.Code, api.Conflict), "nothing was posted: %s", post.Refusal)
}

// uploads is the offers of files that a replicator has made, by the ids of their posts.
type uploads struct {
	mu   sync.Mutex
	ctx  context.Context // nil until the replicator runs, and ended once it has stopped
	wg   sync.WaitGroup
	byID map[string]*upload
}

type upload struct {
	cancel context.CancelFunc
	over   bool
	err    error
}

// start offers a post's files, unless that has been done, and returns how the offer stands. An error that may pass is
// forgotten after a pause, so that a later call offers them again.
func (us *uploads) start(rep *replicator, c credential, s submission) (over bool, err error) {
	id := s.id(rep.id)
	us.mu.Lock()
	defer us.mu.Unlock()
	if u := us.byID[id]; u != nil {
		return u.over, u.err
	}
	running := 0
	for _, u := range us.byID {
		if !u.over {
			running++
		}
	}
	if us.ctx == nil || us.ctx.Err() != nil || running >= maxUploads {
		return false, nil
	}
	ctx, cancel := context.WithCancel(us.ctx)
	u := &upload{cancel: cancel}
	us.byID[id] = u
	us.wg.Go(func() {
		defer rep.work.Raise()
		defer cancel()
		defer rep.rs.cfg.Files.Use(files.Ref{Scope: rep.id, Message: id})() // so that its progress lasts between files
		err := rep.rs.cfg.Peers.Call(ctx, rep.owner, methodFiles, filesOffer{c, s.Author, s.Key, s.Files}, nil)
		if code := api.CodeOf(err); err != nil && (!api.Final(err) && code != api.DiskFull || code == api.Revoked) {
			work.Sleep(ctx, retryPause)
			us.forget(id, u)
			return
		}
		us.mu.Lock()
		defer us.mu.Unlock()
		u.over, u.err = true, err
	})
	return false, nil
}

// forget calls off a post's offer, if that is still u or u is nil.
func (us *uploads) forget(id string, u *upload) {
	us.mu.Lock()
	defer us.mu.Unlock()
	if now := us.byID[id]; now != nil && (u == nil || u == now) {
		now.cancel()
		delete(us.byID, id)
	}
}

// run lets offers be made until ctx ends, and then waits for them.
func (us *uploads) run(ctx context.Context, started func()) {
	us.mu.Lock()
	us.ctx, us.byID = ctx, map[string]*upload{}
	us.mu.Unlock()
	started()
	<-ctx.Done()
	us.mu.Lock() // no start is under way after this
	us.ctx = nil
	us.mu.Unlock()
	us.wg.Wait()
}

// dropUpload calls off the offer of a post's files, once the post has left the outbox.
func (r outbox) dropUpload(id string) {
	r.tx.OnCommit(func() {
		if rep := r.rs.replicators.get(r.ID); rep != nil {
			rep.uploads.forget(id, nil)
			rep.work.Raise() // its author's later posts may go
		}
	})
}

// serveFiles pulls the files of a post from the link that is about to push it.
func (ps peerServer) serveFiles(ctx context.Context, from api.Peer, req filesOffer) (struct{}, error) {
	id := api.PostID(req.Room, req.Author, req.Key)
	posted, err := store.Read(ps.rs.cfg.Store, func(tx *store.Tx) (bool, error) {
		r, _, err := ps.authorizeWriter(tx, from, req.credential)
		if err != nil {
			return false, err
		}
		_, posted := r.timeline().SeqOf(id)
		if author, ok := r.timeline().Member(req.Author); !posted && (!ok || author.Node.ID != from.ID) {
			return false, r.errNotMember()
		}
		return posted, nil
	})
	if err != nil || posted {
		return struct{}{}, err
	}
	pull := ps.rs.pullFrom(from.ID, req.credential, api.Bundle{Message: id, Files: req.Files})
	pull.Sender, pull.Limited = from.ID, true
	if err = ps.rs.cfg.Files.Pull(ctx, pull); api.Final(err) || api.CodeOf(err) == api.DiskFull { // the link has discarded the post, or will
		_ = ps.rs.cfg.Store.Update(func(tx *store.Tx) error { ps.rs.cfg.Files.Erase(tx, pull.Ref); return nil })
	}
	return struct{}{}, err
}

// dropUnposted erases the files that a node has brought for a post which was then refused.
func (r owner) dropUnposted(node string, s submission) {
	if m, present := r.timeline().Member(s.Author); !present || m.Node.ID == node {
		r.rs.cfg.Files.Erase(r.tx, r.files(s.id(r.ID)))
	}
}

// dropUnclaimed erases what a node has brought for a post that will never come. The files of a message that stands are Kept.
func (r owner) dropUnclaimed(node, messageID string) {
	if ref := r.files(messageID); api.MessageID.Valid(messageID) && r.rs.cfg.Files.Sender(r.tx, ref) == node {
		r.rs.cfg.Files.Erase(r.tx, ref)
	}
}
