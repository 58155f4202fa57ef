package bridge

import (
	"context"
	"maps"
	"slices"

	"dshnode/bridge/catalog"
	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Advise says with whom a new session would share its checkout, and whether to offer it a worktree. It creates nothing.
//
// A command is often there to test what an agent has written, which it couldn't from a worktree. So the offer
// is only for an agent that would join another.
func (b *Bridge) Advise(ctx context.Context, n api.NewSession) (advice api.Advice, _ error) {
	s, err := b.draft(n)
	if err != nil || n.Worktree {
		return advice, err
	}
	if s.Checkout = worktree.CheckoutOf(s.Workspace); s.Checkout == "" {
		return advice, nil
	}
	b.surveyCheckouts(ctx)
	var agents bool
	err = b.cfg.Store.View(func(tx *store.Tx) error {
		advice.SharesWith = catalog.Checkouts{}.SharedWith(tx, s)
		agents = slices.ContainsFunc(catalog.All(tx), func(other catalog.Session) bool {
			return other.Occupies() == s.Checkout && len(other.Command) == 0
		})
		return nil
	})
	advice.OfferWorktree = agents && len(s.Command) == 0 && b.worktrees.CanAdd(ctx, s.Workspace)
	return advice, err
}

// surveyCheckouts records anew which checkout each session is in, since a repository can be made, moved or deleted at any time.
func (b *Bridge) surveyCheckouts(ctx context.Context) {
	all, err := store.Read(b.cfg.Store, func(tx *store.Tx) ([]catalog.Session, error) { return catalog.All(tx), nil })
	moved := map[string]catalog.Session{}
	for _, s := range all {
		if s.Archived || s.Closed || ctx.Err() != nil {
			continue
		}
		if now := worktree.CheckoutOf(s.Workspace); now != s.Checkout {
			s.Checkout = now
			moved[s.ID] = s
		}
	}
	if len(moved) > 0 {
		err = b.changeEach(slices.Collect(maps.Keys(moved)), func(tx *store.Tx, id string) {
			if s, ok := catalog.Load(tx, id); ok && s.Workspace == moved[id].Workspace {
				s.Checkout = moved[id].Checkout
				catalog.Save(tx, s)
			}
		})
	}
	if err != nil && ctx.Err() == nil {
		b.cfg.Log.Warn().Err(err).Msg("could not record the sessions' checkouts")
	}
}
