package room

import (
	"context"
	"errors"
	"math"

	"dshnode/node/api"
	"dshnode/node/work"
)

// follow keeps one poll open to the owner for as long as there can be news.
func (rep *replicator) follow(ctx context.Context) {
	peer := rep.rs.cfg.Store.Watch(api.Change{Topic: api.TopicPeer, ID: rep.owner})
	defer peer.Close()
	for wait := false; ctx.Err() == nil; {
		over, err := rep.poll(ctx, wait)
		if ctx.Err() != nil || api.CodeOf(err) == api.NotFound && rep.rs.replicators.get(rep.id) != rep { // it has just gone
			return
		}
		rep.setFollowing(err)
		// The first poll after a failure does not wait, so that the link can say it is online.
		wait = err == nil && !over
		switch {
		case err != nil:
			rep.pause(ctx, peer.C, rep.revived)
		case over:
			rep.revived.Wait(ctx)
		case rep.flood.flooding():
			work.Sleep(ctx, floodPause)
		}
	}
}

// poll asks the owner for news and stores it. It reports whether there can be no more.
func (rep *replicator) poll(ctx context.Context, wait bool) (over bool, err error) {
	var (
		req     pollRequest
		copying string
		leaving bool
	)
	err = rep.rs.view(rep.id, func(r room) error {
		h := r.timeline().Head()
		over, copying = r.Detached, r.incoming().copying()
		req = pollRequest{
			credential: r.credential(), Seq: h.Seq, Hash: h.Hash, Messages: h.Messages, Taken: h.Taken,
			CacheSize: rep.rs.cfg.CacheSize, Wait: wait, Era: r.Era, Returning: r.Returning,
		}
		if leaving = r.Leaving; leaving { // it polls only to learn if the room has moved
			req.Taken = math.MaxUint64
		}
		return nil
	})
	if err != nil || over {
		return over, err
	}
	var reply pollReply
	err = rep.rs.cfg.Peers.Call(ctx, rep.owner, methodPoll, req, &reply)
	if err == nil && copying != "" && len(reply.Handovers) == 0 {
		// A frozen owner answers no poll, so it has called that transfer off.
		err = rep.rs.update(rep.id, func(r room) error {
			if r.incoming().transfer().ID == copying {
				r.incoming().forget()
			}
			return nil
		})
	}
	switch {
	case api.CodeOf(err) == api.Revoked:
		return true, rep.detach(req.credential, err.Error())
	case err != nil || reply.empty():
		return false, err
	case leaving && len(reply.Handovers) == 0:
		return true, nil
	case reply.Diverged && reply.Rewind == nil:
		return true, rep.detach(req.credential, "the owner's history is no longer the one that this node followed")
	}
	if len(reply.Offers) > 0 {
		rep.flood.reset()
	}
	var forged error
	err = rep.update(req.credential, func(r replica) error {
		switch {
		case r.Detached:
		case len(reply.Handovers) > 0:
			return r.learnHandovers(reply.Handovers)
		case r.Leaving:
		case reply.Rewind != nil:
			r.rewind(*reply.Rewind, reply.Diverged)
		case reply.Returned:
			r.amend(func(rec *record) { rec.Returning = false })
		default:
			forged = r.storeReply(reply)
		}
		return forged
	})
	if errors.Is(err, errNoCopy) {
		return true, rep.detach(req.credential, err.Error())
	}
	if forged != nil {
		return true, rep.detach(req.credential, "the owner sent a history that does not verify: "+forged.Error())
	}
	return reply.Ended != "" && len(reply.Offers) == 0, err
}

// storeReply stores a poll's reply: the events, the inbox entries and both cursors together. What does
// not fit comes again with the next poll.
func (r replica) storeReply(reply pollReply) error {
	h := r.timeline().Head()
	if reply.Ended != "" {
		r.endLink(sanitize(reply.Ended))
		if b := r.outbox().state(); r.Guest && !r.Leaving && b.Queued+b.Refused == 0 {
			r.startLeaving()
			return nil
		}
	}
	if reply.Snapshot != nil {
		if err := reply.Snapshot.Check(); err != nil {
			return err
		}
		r.marks().skipOwn(reply.Snapshot.Own)
		r.cache().Replace(&h, reply.Snapshot)
		r.sessions().reconcile(h.Seq)
	}
	if err := r.cache().Apply(&h, reply.Events); err != nil {
		return err
	}
	if h.Members > api.MaxMembers {
		return api.Errorf(api.Limit, "it has more than %d members", api.MaxMembers)
	}
	for _, o := range reply.Offers {
		if r.tx.Full() || o.Event > h.Seq && reply.Ended == "" {
			break
		}
		if o.Number > h.Taken {
			h.Taken = o.Number
			r.intake().take(o, reply.Wakes[o.Seq])
		}
	}
	r.cache().ForgetHappenings(&h, r.rs.recentLimit())
	r.cache().SetHead(h)
	r.start(job{Kind: jobTrim})
	r.changed()
	return nil
}
