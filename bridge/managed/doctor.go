package managed

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"dshnode/bridge/catalog"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
)

const testPrompt = "This is `dshnode doctor`, checking that you can answer. Use no tool, and reply with the one word: ok"

// EnginesInUse returns, by each engine's id, the managed sessions on it that are not archived.
func EnginesInUse(tx *store.Tx) map[string][]api.Session {
	users := map[string][]api.Session{}
	for _, s := range catalog.All(tx) {
		if !s.Archived && !s.Attached() {
			users[s.Engine] = append(users[s.Engine], api.Session{
				ID: s.ID, Title: s.Title, Engine: s.Engine, Model: s.Model, Workspace: s.Workspace,
				LastActive: catalog.ActivityOf(tx, s.ID).LastActive,
			})
		}
	}
	return users
}

// Check says why a managed session's next turn could not start, as far as that shows without
// running anything.
func (es *Engines) Check(ref string) error {
	s, c, err := es.findWithEngine(ref)
	if err != nil {
		return err
	}
	if info, err := os.Stat(s.Workspace); err != nil || !info.IsDir() {
		return api.Errorf(api.NotFound, "its workspace %s is missing", s.Workspace)
	}
	return es.checkWith(c.Engine, s)
}

// TryTurn has a stand-in for a session take one short turn, on the session's engine and model. That
// tries the program, the key and the endpoint together. The stand-in has an empty workspace, a token
// that the node refuses and no permission for anything, and the session is untouched.
func (es *Engines) TryTurn(ctx context.Context, ref string) error {
	s, c, err := es.findWithEngine(ref)
	if err != nil {
		return err
	}
	if len(s.Command) > 0 {
		return api.Errorf(api.Invalid, "a session's command may have effects, so only a message runs it")
	}
	return es.withStandIn(s, func(standIn engine.Session) error {
		agent, err := c.Engine.Open(ctx, standIn)
		if err != nil {
			return err
		}
		_, err = agent.Run(ctx, engine.Turn{
			Heard: func() {},
			Wake:  api.Wake{Session: standIn.ID, Content: api.Content{Text: testPrompt}}, Prompt: testPrompt,
			Ask:    func(context.Context, engine.Permission) bool { return false },
			Spent:  func(api.Tokens) {},
			Record: func(api.EntryKind, string, string) {},
		})
		return errors.Join(err, agent.Close())
	})
}

// Inspect asks a session's engine what would fail every turn in the session's workspace, which
// TryTurn, in an empty one, can't show.
func (es *Engines) Inspect(ctx context.Context, ref string) error {
	s, c, err := es.findWithEngine(ref)
	inspector, ok := c.Engine.(engine.Inspector)
	if err != nil || !ok {
		return err
	}
	return es.withStandIn(s, func(standIn engine.Session) error {
		standIn.Workspace = s.Workspace
		return inspector.Inspect(ctx, standIn)
	})
}

// withStandIn calls use with a session on s's model, whose folders are empty and last as long as the call.
func (es *Engines) withStandIn(s catalog.Session, use func(engine.Session) error) (err error) {
	scratch, err := os.MkdirTemp("", "dshnode-doctor-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	standIn := es.describe(catalog.Session{ID: api.SessionID.New(), Workspace: filepath.Join(scratch, "work"), Model: s.Model, Token: rand.Text()})
	standIn.StateDir, standIn.FilesDir = filepath.Join(scratch, "state"), filepath.Join(scratch, "files")
	if es.cfg.Executable != "" { // `mcp` would exit on that token, and with no server the user's own would start
		standIn.MCP.Command = []string{es.cfg.Executable, "trial-tools"}
	}
	if err := errors.Join(os.Mkdir(standIn.Workspace, 0o700), os.Mkdir(standIn.FilesDir, 0o700)); err != nil {
		return err
	}
	return use(standIn)
}

func (es *Engines) findWithEngine(ref string) (catalog.Session, engine.Choice, error) {
	s, err := store.Read(es.cfg.Store, func(tx *store.Tx) (catalog.Session, error) { return catalog.Find(tx, ref) })
	if err != nil {
		return s, engine.Choice{}, err
	}
	c, err := es.engineOf(s)
	return s, c, err
}
