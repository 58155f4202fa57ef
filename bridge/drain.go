package bridge

import (
	"context"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Drain lets no turn start and no mail be handed over, until the node has stopped.
func (b *Bridge) Drain() error {
	all, err := b.List(false)
	if err != nil {
		return err
	}
	// An update orders it after the turns that are starting, so that Draining sees them all.
	if err := b.cfg.Store.Update(func(*store.Tx) error { b.inboxes.Drain(); return nil }); err != nil {
		return err
	}
	if err := b.changeEach(idsOf(all), b.inboxes.HoldChanged); err != nil {
		b.cfg.Log.Warn().Err(err).Msg("could not tell the waiting mail that the node is stopping")
	}
	return nil
}

// Draining returns what a node that drains is waiting for, or nil if it doesn't.
func (b *Bridge) Draining() (*api.Drain, error) {
	since, ok := b.inboxes.Draining()
	if !ok {
		return nil, nil
	}
	return store.Read(b.cfg.Store, func(tx *store.Tx) (*api.Drain, error) { return &api.Drain{Since: since, Running: running(tx)}, nil })
}

// AwaitTurns returns once no turn is running.
func (b *Bridge) AwaitTurns(ctx context.Context) error {
	return b.await(ctx, "", func(tx *store.Tx) bool { return len(running(tx)) == 0 })
}

// running returns the titles of the sessions with a running turn. A hand-over that was never confirmed is none.
func running(tx *store.Tx) []string {
	titles := []string{}
	for s := range catalog.From(tx, "") {
		if d := inbox.Running(tx, s.ID); d != nil && d.State == api.Running {
			titles = append(titles, s.Title)
		}
	}
	return titles
}
