package bridge

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"dshnode/engine"
	"dshnode/node/api"
)

const (
	execEngine = "exec"

	envHome  = "DSHNODE_HOME="
	envToken = "DSHNODE_TOKEN="
)

func indexEngines(list []engine.Engine) (map[string]engine.Engine, error) {
	engines := map[string]engine.Engine{}
	for _, e := range list {
		if e.ID() == "" || engines[e.ID()] != nil {
			return nil, api.Errorf(api.Invalid, "the engine id %q is empty or used twice; give each engine its own", e.ID())
		}
		engines[e.ID()] = e
	}
	return engines, nil
}

// chooseEngine is the one place that decides which engine a new session runs on.
func (b *Bridge) chooseEngine(n api.NewSession) (string, error) {
	switch {
	case len(n.Command) == 0:
		return "", api.Errorf(api.Invalid,
			"this node has no model engine, so a session needs a command: `dshnode session new TITLE -- COMMAND…`")
	case n.Preset != "" || n.Model != "" || n.Parent != "":
		return "", api.Errorf(api.Invalid, "a session that runs a command has no preset, model or parent; leave them out")
	case b.engines[execEngine] == nil:
		return "", api.Errorf(api.Invalid, "this node was started without the %s engine, so it can't run a command", execEngine)
	}
	return execEngine, nil
}

// openAgent starts or resumes a session's agent on the engine that the session recorded.
func (b *Bridge) openAgent(ctx context.Context, s session) (engine.Agent, error) {
	e := b.engines[s.Engine]
	if e == nil {
		return nil, &engine.Failure{Reason: "its node no longer has the engine " + s.Engine}
	}
	ctx, cancel := context.WithTimeout(ctx, b.cfg.SilenceTimeout)
	defer cancel()
	env := slices.DeleteFunc(slices.Clone(b.cfg.Env), func(v string) bool {
		return strings.HasPrefix(v, envHome) || strings.HasPrefix(v, envToken)
	})
	agent, err := e.Open(ctx, engine.Session{
		ID:        s.ID,
		Workspace: s.Workspace,
		StateDir:  filepath.Join(b.cfg.Home, "sessions", s.ID),
		Model:     s.Model,
		Command:   s.Command,
		Reply:     s.Reply,
		Env:       append(env, envHome+b.cfg.Home, envToken+s.Token),
	})
	if err != nil {
		if ctx.Err() != nil {
			err = &engine.Failure{Reason: "the session did not wake within " + span(b.cfg.SilenceTimeout), Err: err}
		}
		return nil, err
	}
	b.turns.seat(s.ID, agent)
	b.cfg.Store.Notify(api.TopicSession, s.ID)
	return agent, nil
}

// closeAgent leaves a session cold.
func (b *Bridge) closeAgent(id string) {
	agent := b.turns.agent(id)
	if agent == nil {
		return
	}
	if err := agent.Close(); err != nil {
		b.cfg.Log.Warn().Err(err).Str("session", id).Msg("could not close an agent")
	}
	b.turns.seat(id, nil)
	b.cfg.Store.Notify(api.TopicSession, id)
}
