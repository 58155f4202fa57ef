package managed

import (
	"context"
	"errors"

	"dshnode/bridge/catalog"
	"dshnode/bridge/worktree"
	"dshnode/engine"
)

// checkWorkspace comes before each turn, and not only before a resume: an idle program may have lost its folder.
func (ms *Sessions) checkWorkspace(ctx context.Context, s catalog.Session) error {
	if worktree.CheckoutOf(s.Workspace) != s.Checkout {
		ms.cfg.SurveyCheckouts(ctx)
	}
	if s.Worktree.Dir == "" {
		return nil
	}
	err := s.Worktree.Check()
	if err == nil {
		return nil
	}
	ms.closeAgent(s.ID)
	return &engine.Failure{Reason: errors.Unwrap(err).Error() + "; `dshnode session log` on its node says how to mend that", Err: err}
}
