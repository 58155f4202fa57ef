package bridge

import (
	"context"

	"dshnode/bridge/catalog"
	"dshnode/bridge/transcript"
	"dshnode/bridge/trust"
	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/node/store"
)

// DraftWorker returns the record of a worker for a lead, and stores nothing. With no preset it has the lead's or, if the
// lead lives in a program that is also an engine, that engine's. On the lead's preset and engine it has the lead's model.
func (b *Bridge) DraftWorker(lead catalog.Session, title, preset string) (catalog.Session, error) {
	if preset == "" {
		preset = lead.Preset
		if _, isEngine := b.cfg.Switch.Engine(string(lead.Program)); isEngine {
			preset = string(lead.Program)
		}
	}
	s, err := b.draft(api.NewSession{Title: title, Workspace: lead.Workspace, Preset: preset})
	if s.Lead = lead.ID; lead.ModelNamed && s.Engine == lead.Engine && (s.Preset == lead.Preset || s.Preset == s.Engine) {
		s.Model, s.ModelNamed = lead.Model, true
	}
	return s, err
}

// CreateWorker gives a draft a worktree that begins at the HEAD of from, and stores it together with all that also does. If
// anything fails, nothing is left.
func (b *Bridge) CreateWorker(ctx context.Context, s catalog.Session, from worktree.Tree, also func(*store.Tx) error) (err error) {
	if s.Worktree, err = b.worktrees.AddBeside(ctx, from, s.Title); err != nil {
		return err
	}
	return b.add(ctx, &s, also)
}

// Confiners returns the untrusted origins of what a session is working on.
func (b *Bridge) Confiners(tx *store.Tx, s catalog.Session) []trust.Origin {
	return b.runnerOf(s).Confiners(tx, s.ID)
}

// Note adds the node's own words to a session's transcript, if it still has one.
func (b *Bridge) Note(tx *store.Tx, session, text string) {
	if _, ok := catalog.Load(tx, session); ok {
		transcript.Append(tx, session, transcript.NewEntry(api.EntryNotice, "", text))
	}
}
