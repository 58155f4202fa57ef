package managed

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	envHome  = "DSHNODE_HOME="
	envToken = "DSHNODE_TOKEN="
)

// EnginesConfig is what Engines needs.
type EnginesConfig struct {
	Store  *store.Store
	Switch *engine.Switch
	Home   string
	// FilesDir returns the folder of a session's copies of files.
	FilesDir func(session string) string
	Env      []string // the base environment of agents
	// Tools returns the node's tools for the session that a token belongs to. It may be nil.
	Tools func(token string) []engine.Tool
	// Executable is the dshnode program, which serves the same tools over MCP. It may be empty.
	Executable string
	// UserServers are the MCP servers that every session on a model gets besides the node's.
	UserServers []engine.UserServer
}

// Engines matches sessions with engines, and decides what an engine is told of a session.
type Engines struct{ cfg EnginesConfig }

// NewEngines returns the engines of cfg.Switch.
func NewEngines(cfg EnginesConfig) *Engines { return &Engines{cfg} }

// Assign is the one place that decides which engine and model a session runs on.
func (es *Engines) Assign(s *catalog.Session, preset string) error {
	if len(s.Command) > 0 {
		e, ok := es.cfg.Switch.Engine(engine.Exec)
		switch {
		case preset != "" || s.Model != "" || s.Parent != "":
			return api.Errorf(api.Invalid, "a session that runs a command has no preset, model or parent; leave them out")
		case !ok:
			return api.Errorf(api.Invalid, "this node was started without the %s engine, so it can't run a command", engine.Exec)
		}
		s.Engine = e.ID()
		return es.checkWith(e, *s)
	}
	c, err := es.cfg.Switch.Choose(preset, s.Parent != "")
	if err != nil {
		return err
	}
	s.Preset, s.Engine = c.Preset, c.Engine.ID()
	if !s.ModelNamed {
		s.Model = es.cfg.Switch.Describe(c.Engine).DefaultModel
	}
	return es.checkWith(c.Engine, *s)
}

func (es *Engines) checkWith(e engine.Engine, s catalog.Session) error {
	if checker, ok := e.(engine.Checker); ok {
		return checker.Check(es.describe(s))
	}
	return nil
}

// engineOf finds a session's engine again. One engine can't continue another's conversation, so the
// recorded preset must still lead to the recorded engine.
func (es *Engines) engineOf(s catalog.Session) (engine.Choice, error) {
	e, ok := es.cfg.Switch.Engine(s.Engine)
	if !ok {
		return engine.Choice{}, &engine.Failure{Reason: "its node no longer has the engine " + s.Engine}
	}
	if len(s.Command) > 0 {
		return engine.Choice{Engine: e}, nil
	}
	what := fmt.Sprintf("its preset %q", s.Preset)
	if s.Preset == "" {
		what = "having no preset"
	}
	c, err := es.cfg.Switch.Choose(s.Preset, s.Parent != "")
	switch {
	case err != nil:
		err = &engine.Failure{Reason: what + " no longer leads to an engine; `dshnode session log` on its node says why", Err: err}
	case c.Engine.ID() != e.ID():
		err = &engine.Failure{Reason: fmt.Sprintf(
			"the session is on the engine %s, but %s now means %s (rule: %s); undo that on its node and retry, or make a new session",
			s.Engine, what, c.Engine.ID(), c.Rule)}
	}
	return c, err
}

func (es *Engines) stateDir(id string) string { return filepath.Join(es.cfg.Home, "sessions", id) }

// describe returns what an engine is told of a session, but for the instructions and in-process tools.
func (es *Engines) describe(s catalog.Session) engine.Session {
	identity := []string{envHome + es.cfg.Home, envToken + s.Token}
	env := slices.DeleteFunc(slices.Clone(es.cfg.Env), func(v string) bool {
		return strings.HasPrefix(v, envHome) || strings.HasPrefix(v, envToken)
	})
	described := engine.Session{
		ID:        s.ID,
		Workspace: s.Workspace,
		StateDir:  es.stateDir(s.ID),
		FilesDir:  es.cfg.FilesDir(s.ID),
		Model:     s.Model,
		Command:   s.Command,
		Reply:     s.Reply,
		Env:       append(env, identity...),
		Home:      es.cfg.Home,
	}
	if es.cfg.Executable != "" {
		described.MCP = engine.Server{Name: "dshnode", Command: []string{es.cfg.Executable, "mcp"}, Env: identity}
		described.RelayCommand = []string{es.cfg.Executable, "mcp-relay"}
	}
	return described
}

// open starts or resumes a session's agent, and gives up after patience.
func (es *Engines) open(ctx context.Context, s catalog.Session, patience time.Duration) (engine.Agent, error) {
	c, err := es.engineOf(s)
	if err != nil {
		return nil, err
	}
	described := es.describe(s)
	if err := os.MkdirAll(described.FilesDir, 0o700); err != nil {
		return nil, &engine.Failure{Reason: "the folder for the session's files can't be made", Err: err}
	}
	described.Instructions = strings.NewReplacer("{{cwd}}", s.Workspace, "{{model}}", cmp.Or(s.Model, s.Engine)).Replace(c.Instructions)
	if es.cfg.Tools != nil && len(s.Command) == 0 {
		described.Tools = es.cfg.Tools(s.Token)
	}
	if len(s.Command) == 0 {
		described.UserServers = es.cfg.UserServers
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	agent, err := c.Engine.Open(ctx, described)
	if err != nil {
		if ctx.Err() != nil {
			err = &engine.Failure{Reason: "the session did not wake within " + span(patience), Err: err}
		}
		return nil, err
	}
	return agent, nil
}

// Forget erases from the conversation that a session's engine keeps, if it can, and reports whether it found anything.
func (es *Engines) Forget(s catalog.Session, what []api.Erasure) (found bool, err error) {
	e, _ := es.cfg.Switch.Engine(s.Engine)
	if forgetter, ok := e.(engine.Forgetter); ok {
		return forgetter.Forget(es.stateDir(s.ID), what)
	}
	return false, nil
}
