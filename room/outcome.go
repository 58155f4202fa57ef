package room

import (
	"context"
	"time"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/work"
	"dshnode/room/timeline"
)

// mentionsPerMillisecond sets the pause before a followed broadcast is reported again. That is
// several times what the report costs, and a small part of what the turns do.
const mentionsPerMillisecond = 8

// Outcome says what has come of a message so far. While a link can't reach the owner, the answer is
// what it last knew, and is never settled.
func (rs *Rooms) Outcome(ctx context.Context, who api.Caller, ref, messageID string, f api.Follow) (api.Outcome, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.Outcome{}, err
	}
	if messageID, err = rs.MessageID(ctx, who, rec.ID, messageID); err != nil {
		return api.Outcome{}, err
	}
	if !api.MessageID.Valid(messageID) {
		return api.Outcome{}, timeline.NoSuchMessage(messageID)
	}
	if f.Wait > 0 {
		rs.awaitNews(ctx, rec.ID, messageID, f)
	}
	o, err := rs.outcome(ctx, rec, timeline.OutcomeRequest{Message: messageID, After: f.After, Threads: who.Threads}, f)
	if rs.missedAsDiscarded(rec.ID, messageID, err) {
		return api.Outcome{Message: showDiscarded(messageID), Replies: []api.Message{}, Waiting: []api.Delivery{}, Settled: true}, nil
	}
	return o, err
}

func (rs *Rooms) outcome(ctx context.Context, rec record, req timeline.OutcomeRequest, f api.Follow) (api.Outcome, error) {
	var (
		known api.Outcome
		ask   bool
	)
	err := rs.view(rec.ID, func(r room) (err error) {
		rec = r.record
		known = api.Outcome{Replies: []api.Message{}, Waiting: []api.Delivery{}, Cursor: r.timeline().Head().Seq}
		_, linked := r.asReplica()
		switch post, unsent := r.outbox().unsentByID(req.Message); {
		case unsent:
			known.Message, known.Settled = post, post.State == api.Refused
		case !linked:
			known, err = r.reader().Outcome(req)
		case r.Ended != "":
			err = r.errEnded()
		default:
			if m, cached := r.timeline().MessageByID(req.Message); cached {
				known.Message = r.reader().Show(m)
			}
			ask = true
		}
		r.outbox().overlay(&known.Message)
		return err
	})
	if err != nil || !ask {
		return known, err
	}
	fresh, err := rs.askOutcome(ctx, rec, req)
	if api.Final(err) || err != nil && known.Message.ID == "" {
		return api.Outcome{}, err
	} else if err != nil {
		// The caller is to come back soon, since the owner's return need not move the room.
		work.Sleep(ctx, min(f.Wait, retryPause))
		known.Cursor = 0
		return known, nil
	}
	fresh.Message, fresh.Replies = withLists(fresh.Message), allWithLists(fresh.Replies)
	fresh.Waiting = append([]api.Delivery{}, fresh.Waiting...)
	return fresh, nil
}

// askOutcome takes the messages' content from the cache, where the poll brings it anyway. So each crosses
// the network once, unless it is too old for the cache.
func (rs *Rooms) askOutcome(ctx context.Context, rec record, req timeline.OutcomeRequest) (api.Outcome, error) {
	req.Brief = true
	o, err := outcomeQuery.ask(ctx, rs, rec, req)
	if err != nil {
		return o, err
	}
	newest, filled := o.Message.Seq, false
	if n := len(o.Replies); n > 0 {
		newest = o.Replies[n-1].Seq
	}
	polling, cancel := peercall.WhileMoving(ctx, rs.cfg.Peers, rec.Owner.ID, patience)
	defer cancel()
	rs.await(polling, rec.ID, func(r room) bool {
		if r.timeline().Head().Seq < newest {
			return !r.role().following()
		}
		filled = fillContent(r.timeline(), &o.Message)
		for i := range o.Replies {
			filled = filled && fillContent(r.timeline(), &o.Replies[i])
		}
		return true
	})
	if filled {
		return o, nil
	}
	req.Brief = false
	return outcomeQuery.ask(ctx, rs, rec, req)
}

// fillContent reports whether the cache had the message.
func fillContent(cache timeline.View, m *api.Message) bool {
	cached, ok := cache.MessageByID(m.ID)
	if ok && cached.Withdrawn() {
		m.State = api.Withdrawn
	} else if m.State != api.Withdrawn {
		m.Content = cached.Content
	}
	return ok
}

// awaitNews waits for the room to move past f.Since, or for a peer to come or go. Then, for a broadcast,
// it lets more news gather. Each answer lists all of its deliveries, so one for every receipt would
// cost their square.
func (rs *Rooms) awaitNews(ctx context.Context, id, messageID string, f api.Follow) {
	ctx, cancel := context.WithTimeout(ctx, f.Wait)
	defer cancel()
	anyPeer := api.Change{Topic: api.TopicPeer}
	peers := rs.cfg.Store.Watch(anyPeer)
	defer peers.Close()
	var m timeline.Message
	rs.await(ctx, id, func(r room) bool {
		if r.timeline().Head().Seq > f.Since {
			m, _ = r.timeline().MessageByID(messageID)
			return true
		}
		return r.Ended != "" || r.outbox().refused(messageID) || r.outbox().discarded(messageID) || len(peers.Take()) > 0
	}, anyPeer)
	if pause := len(m.Mentions) / mentionsPerMillisecond; pause > 0 {
		work.Sleep(ctx, time.Duration(pause)*time.Millisecond)
	}
}
