package overview

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/peercall"
	"dshnode/node/usertext"
)

const (
	// A caller waits for a peer until nothing has moved for patience, and for no longer than longestWait.
	patience    = time.Second
	longestWait = 10 * time.Second
	// The call itself goes on until nothing has moved for stalled, so that a later caller gets what a slow line brings.
	stalled = 30 * time.Second
	// An answer is dropped after keptFor, since it may quote what has been withdrawn since.
	keptFor = time.Minute
)

// inquiry is one call to a peer. Its answer is set before done is closed.
type inquiry struct {
	began   time.Time
	done    chan struct{}
	overdue bool // a caller has given up on it, so no other waits; guarded by the board's lock

	answer api.Overview
	err    error
	ended  time.Time
}

// Of returns a peer's lines, which may be maxAge old, or the one line that says why it has none. The caller must not change
// them. The error is the peer's refusal, which that line tells of too.
func (b *Board) Of(ctx context.Context, peer api.Peer, maxAge time.Duration) ([]api.LiveSession, error) {
	if peer.State != api.Online {
		return absent(peer, api.LiveOffline, cmp.Or(peer.Absence(), peer.Name+" is offline")), nil
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	moving, stop := peercall.WhileMoving(ctx, b.cfg.Peers, peer.ID, patience)
	defer stop()
	for asked := time.Now(); ; {
		q, overdue := b.inquire(peer, maxAge)
		if overdue {
			break
		}
		select {
		case <-q.done:
		case <-moving.Done():
			if !errors.Is(ctx.Err(), context.Canceled) { // a caller that has left says nothing of the peer
				b.giveUp(q)
			}
			return unanswered(peer), nil
		}
		switch {
		case maxAge == 0 && q.began.Before(asked): // it may lack what the caller has just done
		case q.err == nil:
			return q.answer.Sessions, nil
		case api.Final(q.err):
			return absent(peer, api.LiveUnknown, q.err.Error()), q.err
		default:
			return absent(peer, api.LiveUnknown, q.err.Error()), nil
		}
	}
	return unanswered(peer), nil
}

// inquire returns the call to a peer that is open or has ended within maxAge, or else starts one.
func (b *Board) inquire(peer api.Peer, maxAge time.Duration) (_ *inquiry, overdue bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var known api.Overview
	if last := b.latest[peer.ID]; last != nil {
		select {
		case <-last.done:
			if time.Since(last.ended) < maxAge {
				return last, false
			}
			known = last.answer
		default:
			return last, last.overdue
		}
	}
	q := &inquiry{began: time.Now(), done: make(chan struct{})}
	b.latest[peer.ID] = q
	b.calls.Go(func() {
		defer close(q.done)
		q.answer, q.err = b.ask(peer, known)
		q.ended = time.Now()
		time.AfterFunc(keptFor, func() { b.drop(peer.ID, q) })
	})
	return q, false
}

func (b *Board) ask(peer api.Peer, known api.Overview) (api.Overview, error) {
	if len(known.Sessions) > 0 && known.Sessions[0].Node != peer.Name { // it has been renamed here
		known = api.Overview{}
	}
	ctx, cancel := peercall.WhileMoving(b.life, b.cfg.Peers, peer.ID, stalled)
	defer cancel()
	switch o, err := b.cfg.Ask(ctx, peer.Ref(), known.Edition); {
	case err != nil:
		return api.Overview{}, err
	case o.Edition == known.Edition && len(o.Sessions) == 0:
		return known, nil
	default:
		return vet(peer, o)
	}
}

func (b *Board) drop(peer string, q *inquiry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest[peer] == q {
		delete(b.latest, peer)
	}
}

func (b *Board) giveUp(q *inquiry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q.overdue = true
}

// keepOnly forgets what all other peers have said.
func (b *Board) keepOnly(peers []api.Peer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.latest, func(id string, _ *inquiry) bool {
		return !slices.ContainsFunc(peers, func(p api.Peer) bool { return p.ID == id })
	})
}

func unanswered(peer api.Peer) []api.LiveSession {
	return absent(peer, api.LiveUnknown, peer.Name+" has not answered")
}

func absent(peer api.Peer, state api.LiveState, why string) []api.LiveSession {
	line := api.LiveSession{Node: peer.Name, NodeID: peer.ID, State: state, WaitingFor: usertext.InertExcerpt(why, api.MaxDetail), Absent: true}
	if state == api.LiveOffline && peer.LastSeen != nil {
		line.Since = peer.LastSeen.UTC()
	}
	return []api.LiveSession{line}
}
