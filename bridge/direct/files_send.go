package direct

import (
	"context"
	"crypto/rand"
	"io"
	"slices"
	"sync"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/copies"
	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/work"
)

const (
	methodFile = "bridge.file"

	// filePatience is how long a send may go with no byte of its files being asked for. It covers what a slow line
	// still holds after the last, and the recipient's sync.
	filePatience = 5 * time.Minute
)

// fileRequest asks the sender of a direct message for the rest of one of its files.
type fileRequest struct {
	Message string `json:"message"`
	SHA256  string `json:"sha256"`
	Offset  int64  `json:"offset"`
}

// offer is a send with files that is under way. Only while it is can its recipient's node pull them.
type offer struct {
	session, key  string // the sender's; the person has no session
	node, message string
}

type offers struct {
	mu  sync.Mutex
	all []offer
}

func (of *offers) add(o offer) (remove func()) {
	of.mu.Lock()
	defer of.mu.Unlock()
	of.all = append(of.all, o)
	return func() {
		of.mu.Lock()
		defer of.mu.Unlock()
		i := slices.Index(of.all, o)
		of.all = slices.Delete(of.all, i, i+1)
	}
}

func (of *offers) find(matches func(offer) bool) (offer, bool) {
	of.mu.Lock()
	defer of.mu.Unlock()
	if i := slices.IndexFunc(of.all, matches); i >= 0 {
		return of.all[i], true
	}
	return offer{}, false
}

// sendFiles is send for a message with files. It gives the message its own copy of them first. After an error that may
// pass the uploads remain, so that the same request can be made again.
func (ds *Sends) sendFiles(ctx context.Context, who api.Caller, peer api.Peer, req Request, uploads []api.Upload) (api.Sent, error) {
	if req.Key == "" { // the message's id must be known before it is sent
		req.Key, req.keyless = rand.Text(), true
	}
	from, err := store.Read(ds.cfg.Store, func(tx *store.Tx) (api.Member, error) { return catalog.Author(tx, ds.cfg.Self, who) })
	if err != nil {
		return api.Sent{}, err
	}
	id := req.id(from, peer.ID)
	ref := copies.DirectRef(ds.cfg.Self.ID, id)
	defer ds.cfg.Files.Use(ref)()
	defer ds.offers.add(offer{who.Session, req.Key, peer.ID, id})()
	var sent api.Sent
	if err = ds.cfg.Files.Claim(ctx, ref, uploads); err == nil {
		err = ds.cfg.Files.Sync(ctx, ref, req.Files)
	}
	if err == nil {
		sent, err = ds.send(ctx, who, peer, req)
	}
	if err == nil && (!who.OnBehalf || sent.State != api.Rejected) { // a held write may be allowed again, under a new key
		ds.cfg.Files.Discard(uploads)
	}
	if err == nil && (sent.MessageID != id || !sent.Delivered && !sent.State.Open()) || api.Final(err) {
		ds.dropUnneeded(ref)
	}
	return sent, err
}

// dropUnneeded erases a message's files unless a delivery has them. It leaves a failure to the sweep.
func (ds *Sends) dropUnneeded(ref files.Ref) {
	_ = ds.cfg.Store.Update(func(tx *store.Tx) error {
		if ds.NeedFiles(tx, ref) != files.Kept {
			ds.cfg.Files.Abandon(tx, ref)
		}
		return nil
	})
}

// Moving returns how far the files have come of the send that who is making under a key, or nil.
func (ds *Sends) Moving(who api.Caller, key string) *api.FileProgress {
	o, ok := ds.offers.find(func(o offer) bool { return o.session == who.Session && o.key == key })
	if !ok {
		return nil
	}
	return ds.cfg.Files.Progress(copies.DirectRef(ds.cfg.Self.ID, o.message))
}

// serveFile gives a peer a file of a message that is being sent to it.
func (ds *Sends) serveFile(_ context.Context, caller api.Peer, req fileRequest) (io.ReadCloser, error) {
	if _, ok := ds.offers.find(func(o offer) bool { return o.node == caller.ID && o.message == req.Message }); !ok {
		return nil, api.Errorf(api.Unreachable, "%s is not sending that message now", ds.cfg.Self.Name) // it may again
	}
	return ds.cfg.Files.Serve(copies.DirectRef(ds.cfg.Self.ID, req.Message), req.SHA256, req.Offset)
}

// whileMoving returns a context for the call that sends o, which ends once nothing has moved for a while.
func (ds *Sends) whileMoving(ctx context.Context, o outgoing) (context.Context, context.CancelFunc) {
	if len(o.Files) == 0 {
		return peercall.WhileMoving(ctx, ds.cfg.Peers, o.peer.ID, sendPatience)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		var last api.FileProgress
		for work.Sleep(ctx, filePatience) {
			now := ds.cfg.Files.Progress(copies.DirectRef(ds.cfg.Self.ID, o.id))
			if now == nil || *now == last {
				return
			}
			last = *now
		}
	}()
	return ctx, cancel
}
