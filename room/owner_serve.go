package room

import (
	"context"
	"errors"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

// servePoll answers as soon as there is news for the link. The capability is checked again each
// time the room changes, so that a parked poll ends with it.
func (ps peerServer) servePoll(ctx context.Context, from api.Peer, req pollRequest) (reply pollReply, err error) {
	w := ps.rs.watch(req.Room)
	defer w.Close()
	for answered := false; ; {
		if err := ps.rs.answers.Build(ctx, from, func() bool {
			reply, err = ps.poll(from, req)
			answered = err != nil && api.CodeOf(err) != api.Busy || !req.Wait || !reply.empty()
			return answered
		}); err != nil {
			return pollReply{}, err
		}
		if answered {
			return reply, err
		}
		if err := w.Wait(ctx); err != nil {
			return reply, err
		}
	}
}

func (ps peerServer) poll(from api.Peer, req pollRequest) (reply pollReply, err error) {
	var (
		seen  uint64
		fresh bool
	)
	err = ps.rs.cfg.Store.View(func(tx *store.Tx) error {
		r, s, err := ps.authorizeWriter(tx, from, req.credential)
		if err != nil {
			if reply.Handovers = ps.handedAway(tx, req.Room, from.ID); reply.Handovers != nil {
				return nil
			}
			return err
		}
		h := r.timeline().Head()
		seen = h.Seq
		ps.rs.followers.Store(follower{r.ID, from.ID}, req.Seq)
		switch {
		case req.Era != r.Era && len(r.Restores) > 0:
			reply.Rewind = &rewind{Restores: r.Restores, Taken: s.Rewind}
			reply.Diverged = !r.timeline().PassesThrough(h, req.Seq, req.Hash)
			return nil
		case req.Returning:
			reply.Returned = true
			return nil
		case s.Ended != "":
			reply.Ended, reply.Stopping = s.Ended, r.unfinished(jobStop)
		case !r.timeline().PassesThrough(h, req.Seq, req.Hash):
			reply.Diverged = true
			return nil
		case farBehind(h, req):
			reply.Snapshot = r.timeline().Snapshot(req.CacheSize)
			if reply.Snapshot.Name = r.Name; req.Seq > 0 {
				reply.Snapshot.Own = r.timeline().PostsOf(from.ID, req.Seq, reply.Snapshot.Head.Floor)
			}
		default:
			reply.Events = r.timeline().EventsAfter(req.Seq, h.Seq)
			seen = req.Seq + uint64(len(reply.Events))
		}
		reply.offerBatch = r.deliveries().collect(from.ID, req.Taken, seen)
		fresh = len(reply.Offers) > 0 && reply.Offers[len(reply.Offers)-1].Number > r.queue(from.ID).Sent
		return nil
	})
	if err == nil && reply.Returned {
		if err := ps.allowForRestore(from, req.credential); err != nil {
			return pollReply{}, err
		}
	}
	if err != nil || !fresh {
		return reply, err
	}
	// An offer may leave only once we durably know that it may have: until then the owner is free to
	// drop it. It is collected again here, in case that has just happened.
	err = ps.rs.cfg.Store.Update(func(tx *store.Tx) error {
		r, _, err := ps.authorizeWriter(tx, from, req.credential)
		if err != nil {
			return err
		}
		if reply.offerBatch = r.deliveries().collect(from.ID, req.Taken, seen); len(reply.Offers) > 0 {
			r.deliveries().markSent(from.ID, reply.Offers[len(reply.Offers)-1].Number)
		}
		return nil
	})
	if err != nil {
		return pollReply{}, err
	}
	return reply, nil
}

// farBehind reports whether most of the events that a link lacks would only pass through its cache.
func farBehind(h timeline.Head, req pollRequest) bool {
	size := uint64(max(req.CacheSize, 0))
	return req.Seq == 0 || h.Messages-req.Messages > size || h.Seq-req.Seq > 10*(size+api.MaxMembers)
}

func (ps peerServer) servePush(ctx context.Context, from api.Peer, req pushRequest) (pushReply, error) {
	if len(req.Posts) > maxBatch || len(req.Memos) > maxBatch {
		return pushReply{}, api.Errorf(api.Limit, "a batch has at most %d posts and %d memos", maxBatch, maxBatch)
	}
	malformed := make([]error, len(req.Posts))
	for i, s := range req.Posts {
		malformed[i] = s.validate()
	}
	reply, err := ps.takeBatch(ctx, from, req, malformed)
	if api.CodeOf(err) != api.Limit || len(req.Posts) == 0 {
		return reply, err
	}
	// The batch outgrew a transaction, and would again each time that it was sent. So its first post
	// goes alone, and is refused if even that is too much.
	req.Posts, req.Memos = req.Posts[:1], nil
	if reply, err = ps.takeBatch(ctx, from, req, malformed); api.CodeOf(err) == api.Limit {
		return pushReply{Verdicts: []verdict{{Refusal: api.AsError(err)}}}, nil
	}
	return reply, err
}

// takeBatch commits as much of a push as fits in one transaction.
func (ps peerServer) takeBatch(ctx context.Context, from api.Peer, req pushRequest, malformed []error) (pushReply, error) {
	return store.Write(ps.rs.cfg.Store, func(tx *store.Tx) (reply pushReply, err error) {
		r, _, err := ps.authorizeWriter(tx, from, req.credential)
		if err != nil {
			return reply, err
		}
		// A call that the link has given up on must not land behind the one that replaces it.
		if err := ctx.Err(); err != nil {
			return reply, err
		}
		size := 0
		for i, s := range req.Posts {
			if tx.Full() || size > batchBytes {
				return reply, nil
			}
			var m api.Message
			refusal := malformed[i]
			if refusal == nil {
				m, refusal = r.commit(from.ID, s)
			}
			if errors.Is(refusal, errFilesLacking) {
				reply.Verdicts = append(reply.Verdicts, verdict{LacksFiles: true})
				return reply, nil
			}
			if refusal != nil && len(s.Files) > 0 && api.CheckKey(s.Key) == nil {
				r.dropUnposted(from.ID, s)
			}
			m.Content = api.Content{}
			size += timeline.WireSize(m)
			reply.Verdicts = append(reply.Verdicts, verdict{Message: m, Refusal: api.AsError(refusal)})
		}
		for ; reply.MemosTaken < len(req.Memos) && !tx.Full(); reply.MemosTaken++ {
			r.receiveMemo(from, req.Memos[reply.MemosTaken])
		}
		return reply, nil
	})
}
