package bridge_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/bridge"
	. "dshnode/bridge/bridgetest"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// model is the rig's script under a model's name. It hears each prompt unless it is deaf, and meets its limits first.
type model struct {
	*Script
	id      string
	deaf    bool
	limits  []error
	prompts []string
}

type modelAgent struct {
	engine.Agent
	*model
}

func (m *model) ID() string { return m.id }

func (m *model) Open(ctx context.Context, s engine.Session) (engine.Agent, error) {
	agent, err := m.Script.Open(ctx, s)
	return modelAgent{agent, m}, errors.Join(err, os.MkdirAll(s.StateDir, 0o700))
}

func (a modelAgent) Run(ctx context.Context, t engine.Turn) (_ engine.Result, limit error) {
	a.With(func() {
		if a.prompts = append(a.prompts, t.Prompt); !a.deaf {
			t.Heard()
		}
		if len(a.limits) > 0 {
			limit, a.limits = a.limits[0], a.limits[1:]
		}
	})
	t.Spent(api.Tokens{Input: 1})
	if limit != nil {
		return engine.Result{}, limit
	}
	return a.Agent.Run(ctx, t)
}

func (m *model) lastPrompt() (p string) {
	m.With(func() { p = m.prompts[len(m.prompts)-1] })
	return p
}

// steered is a rig with one session on a model.
type steered struct {
	*Rig
	model *model
	id    string
	told  []api.Session // of limits
}

func steering(t *testing.T, test func(*testing.T, *steered)) {
	synctest.Test(t, func(t *testing.T) {
		s := &steered{model: &model{id: engine.DeepSeek}}
		other := &model{id: "other"}
		s.Rig = NewRig(t, "alder", func(c *bridge.Config) {
			script, _ := c.Switch.Engine(engine.Exec)
			s.model.Script, other.Script = script.(*Script), script.(*Script)
			c.Switch = must.Get(engine.NewSwitch(engine.SwitchConfig{Enabled: true, Engines: []engine.Engine{script, s.model, other}}))(t)
			c.Paused = func(_ *store.Tx, paused api.Session) { s.told = append(s.told, paused) }
			c.RecentMessages, c.SilenceTimeout = 2, 1000*time.Hour
		})
		s.id = must.Get(s.Create(t.Context(), api.NewSession{Title: "worker", Workspace: s.Config.Home}))(t).ID
		test(t, s)
	})
}

func (s *steered) pause() api.Session {
	defer synctest.Wait()
	return must.Get(s.Pause(s.T.Context(), s.id))(s.T)
}

func (s *steered) resume() { must.Get(s.Resume(s.id))(s.T); synctest.Wait() }

func (s *steered) session() api.Session { return must.Get(s.Find(s.id))(s.T) }

func (s *steered) limit(until ...time.Time) {
	s.Engine.With(func() {
		for _, at := range until {
			s.model.limits = append(s.model.limits, &engine.Limited{Until: at, Reason: "the quota is used up", Err: errors.New("/secret")})
		}
	})
}
