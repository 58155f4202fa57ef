package lost

import (
	"context"
	"slices"
	"sync"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	// answerWait is how long the person waits for the peers' answers.
	answerWait = 5 * time.Second
	// callTimeout bounds a call that nobody waits for.
	callTimeout = 30 * time.Second
	// askAgain is the pause before a failed call is repeated, or a peer that is asking its person is asked what came of that.
	askAgain = 10 * time.Second
)

// Run tells each peer that is still to hear of a loss as soon as it is online, until ctx ends.
func (b *Book) Run(ctx context.Context) {
	w := b.cfg.Store.Watch(api.Change{Topic: api.TopicPeer})
	defer w.Close()
	var calls sync.WaitGroup
	defer calls.Wait()
	for {
		w.Take()
		all, err := store.Read(b.cfg.Store, func(tx *store.Tx) ([]loss, error) { return store.All[loss](tx, losses), nil })
		var again <-chan time.Time
		if err != nil {
			again = time.After(askAgain)
		}
		for _, l := range all {
			for id, state := range l.Told {
				if p, _ := b.cfg.Weave.Peer(id); p.State != api.Online || state != api.HearingWaiting && state != api.HearingAsking {
					continue
				}
				again = time.After(askAgain)
				calls.Go(func() {
					_, _, _ = b.telling.Do(l.Report+id, func() (any, error) { b.tell(ctx, l, id, callTimeout); return nil, nil })
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-w.C:
		case <-again:
		}
	}
}

// tellAll also asks those that have answered before, whose persons may have changed their minds.
func (b *Book) tellAll(ctx context.Context, l loss) {
	var calls sync.WaitGroup
	for id := range l.Told {
		calls.Go(func() { b.tell(ctx, l, id, answerWait) })
	}
	calls.Wait()
}

// tell gives a peer the news, and stores its answer. A repeat only asks how it stands there.
func (b *Book) tell(ctx context.Context, l loss, peer string, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var answer api.Hearing
	err := b.cfg.Weave.Call(ctx, peer, methodReport, report{ID: l.Report, Node: l.Node}, &answer)
	if err == nil && slices.Contains([]api.Hearing{api.HearingAsking, api.HearingSuspended, api.HearingDeclined}, answer) {
		err = b.cfg.Store.Update(func(tx *store.Tx) error {
			now, _ := store.Get[loss](tx, losses.Str(l.Node.ID))
			if was, owed := now.Told[peer]; owed && now.Report == l.Report && was != answer {
				now.Told[peer] = answer
				now.save(tx)
			}
			return nil
		})
	}
	if err != nil {
		b.cfg.Log.Debug().Err(err).Str("peer", peer).Msg("a peer was not told of a lost node")
	}
}
