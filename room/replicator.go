package room

import (
	"context"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/work"
)

// replicator is the running side of a replica. One goroutine follows the owner's timeline, and one sends
// it this node's posts and memos.
type replicator struct {
	rs      *Rooms
	id      string
	owner   string      // a room that changes owners gets a new replicator
	work    work.Signal // for the sender: there is something to send
	revived work.Signal // for the follower: there is a new capability
	dropped chan struct{}
	started bool // guarded by replicatorSet.mu
	flood   floodDetector
	uploads uploads

	mu        sync.Mutex
	waiting   []*waiter
	stopped   bool
	following bool   // the owner has answered since the last failure
	problem   string // what that failure was
}

func (rep *replicator) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { rep.follow(ctx) })
	wg.Go(func() { rep.uploads.run(ctx, rep.work.Raise) })
	wg.Go(func() { rep.send(ctx) })
	select {
	case <-ctx.Done():
	case <-rep.dropped:
	}
	cancel()
	wg.Wait()
}

func (rep *replicator) setFollowing(err error) {
	problem := ""
	if code := api.CodeOf(err); err != nil && code != api.Unreachable && code != api.Unanswered {
		problem = err.Error()
	}
	rep.mu.Lock()
	changed := rep.following != (err == nil) || rep.problem != problem
	rep.following, rep.problem = err == nil, problem
	rep.mu.Unlock()
	if changed {
		rep.rs.cfg.Store.Notify(api.TopicRoom, rep.id)
		if problem != "" {
			rep.rs.cfg.Log.Warn().Str("room", rep.id).Err(err).Msg("can't follow the room")
		}
	}
}

// pause waits, after a failed call, for a reason to think that the next one could go better.
func (rep *replicator) pause(ctx context.Context, peerChanged, other <-chan struct{}) {
	var again <-chan time.Time
	if rep.rs.inReach(rep.owner) {
		again = time.After(retryPause)
	}
	select {
	case <-ctx.Done():
	case <-peerChanged:
	case <-other:
	case <-again:
	}
}

// update runs fn on the replica, unless it has had another owner or capability since a call with c.
func (rep *replicator) update(c credential, fn func(replica) error) error {
	return rep.rs.update(rep.id, func(r room) error {
		if link, linked := r.asReplica(); linked && link.Capability == c.Capability && link.Owner.ID == rep.owner {
			return fn(link)
		}
		return nil
	})
}

// detach ends the link because the owner has turned down the capability in c.
func (rep *replicator) detach(c credential, why string) error {
	return rep.update(c, func(r replica) error { r.start(job{Kind: jobDetach, Why: why}); return nil })
}
