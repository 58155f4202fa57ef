package bridge

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"dshnode/bridge/catalog"
	"dshnode/bridge/worktree"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

// Create adds a session. Nothing is started until its first message.
func (b *Bridge) Create(ctx context.Context, n api.NewSession) (api.Session, error) {
	s, err := b.draft(n)
	if err != nil {
		return api.Session{}, err
	}
	if n.Worktree {
		if s.Worktree, err = b.worktrees.Add(ctx, s.Workspace, s.Title); err != nil {
			return api.Session{}, err
		}
	}
	var made api.Session
	err = b.add(ctx, &s, func(tx *store.Tx) error { made = b.describe(tx, s); return nil })
	return made, err
}

// add stores a draft together with all that also does. If that fails, it takes the draft's worktree back.
func (b *Bridge) add(ctx context.Context, s *catalog.Session, also func(*store.Tx) error) error {
	s.Workspace = cmp.Or(s.Worktree.Dir, s.Workspace)
	s.Checkout = worktree.CheckoutOf(s.Workspace)
	err := b.cfg.Store.Update(func(tx *store.Tx) error {
		catalog.Add(tx, s)
		return also(tx)
	})
	if err != nil && s.Worktree.Dir != "" {
		b.worktrees.Undo(context.WithoutCancel(ctx), s.Worktree)
	}
	return err
}

// draft checks a request, and returns the record that it asks for, which has no worktree yet.
func (b *Bridge) draft(n api.NewSession) (s catalog.Session, err error) {
	s = catalog.Session{ID: api.SessionID.New(), Workspace: filepath.Clean(n.Workspace), Command: n.Command, Reply: n.Reply, MaxTokens: n.MaxTokens}
	s.Manager = n.Manager.ID
	if s.Title, err = naming.Clean("session title", n.Title); err != nil {
		return s, err
	}
	if err = cmp.Or(checkWorkspace(n.Workspace), checkCommand(n.Command), checkMaxTokens(n.MaxTokens)); err != nil {
		return s, err
	}
	if s.ModelNamed = n.Model != ""; s.ModelNamed {
		if s.Model, err = naming.Clean("model's name", n.Model); err != nil {
			return s, err
		}
	}
	if n.Parent != "" {
		parent, err := b.Find(n.Parent)
		if err != nil {
			return s, err
		}
		s.Parent = parent.ID
	}
	err = b.Engines.Assign(&s, n.Preset)
	return s, err
}

func checkWorkspace(dir string) error {
	if !filepath.IsAbs(dir) || !utf8.ValidString(dir) {
		return api.Errorf(api.Invalid, "the workspace %q is not an absolute path in UTF-8; name a folder with --dir", dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return api.Errorf(api.Invalid, "the workspace %q is not a folder; create it, or name another with --dir", dir)
	}
	return nil
}

func checkCommand(command []string) error {
	for i, arg := range command {
		if i == 0 && arg == "" {
			return api.Errorf(api.Invalid, "the command's name is empty; give the program to run after --")
		}
		if !utf8.ValidString(arg) || strings.ContainsRune(arg, 0) {
			return api.Errorf(api.Invalid, "word %d of the command is not UTF-8 text; put it in a script and run that", i+1)
		}
	}
	return nil
}
