package managed_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/bridge"
	. "dshnode/bridge/bridgetest"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/must"
)

// modelEngine is the script under another id. It marks the sessions that it opens with that id.
type modelEngine struct {
	*Script
	id, model string
}

func (e modelEngine) ID() string { return e.id }

func (e modelEngine) Describe([]string) engine.Description {
	return engine.Description{DefaultModel: e.model}
}

func (e modelEngine) Open(ctx context.Context, s engine.Session) (engine.Agent, error) {
	s.Command = []string{e.id}
	return e.Script.Open(ctx, s)
}

func (modelEngine) Check(s engine.Session) error {
	if s.Model == "refused" {
		return api.Errorf(api.Invalid, "no such model")
	}
	return nil
}

// withModels restarts the node with two model engines and the preset "research".
func withModels(r *Rig, model, research string) {
	dir := filepath.Join(r.Config.Home, "presets")
	must.OK(r.T, os.MkdirAll(filepath.Join(dir, "research"), 0o700))
	must.OK(r.T, os.WriteFile(filepath.Join(dir, "research", "agent.cordis.yml"), []byte(
		"- {id: persona, config: {text: 'Be {{model}} in {{cwd}}.'}}\n- {name: dsh-engine-switch, config: {engine: "+research+"}}"), 0o600))
	r.Config.Switch = must.Get(engine.NewSwitch(engine.SwitchConfig{
		Engines:   []engine.Engine{r.Engine, modelEngine{r.Engine, "deepseek", model}, modelEngine{r.Engine, "codex", ""}},
		PresetDir: dir, Enabled: true,
	}))(r.T)
	r.Restart()
}

func lastOpened(r *Rig) (s engine.Session) {
	r.Engine.With(func() { s = r.Engine.Opened[len(r.Engine.Opened)-1] })
	return s
}

func TestThePresetChangesUntilTheFirstMessageIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		withModels(r, "flash", "codex")
		create := func(n api.NewSession) (api.Session, error) {
			n.Title, n.Workspace = "s", r.Config.Home
			return r.Create(t.Context(), n)
		}
		setup := func(s api.Session, err error) string {
			must.OK(t, err)
			return s.Preset + "/" + s.Engine + "/" + s.Model
		}
		id := must.Get(create(api.NewSession{}))(t).ID
		Equal(t, setup(r.Find(id)), "/deepseek/flash")
		Equal(t, setup(r.SetPreset(id, " Research")), "research/codex/")
		Equal(t, setup(r.SetPreset(id, "deepseek")), "deepseek/deepseek/flash")
		Equal(t, CodeOf(r.SetPreset(id, "absent")), api.NotFound)
		must.Get(r.SetArchived(id, true))(t)
		r.WantStates(r.Mention(id, "hi"), "rejected")
		must.Get(r.SetArchived(id, false))(t)
		must.Get(r.SetPreset(id, "research"))(t)
		r.Mention(id, "hi")
		Equal(t, lastOpened(r).Command[0], "codex")
		r.Restart()
		Equal(t, CodeOf(r.SetPreset(id, "deepseek")), api.Conflict)
		Equal(t, setup(r.SetPreset(id, "research")), "research/codex/")

		child := must.Get(create(api.NewSession{Parent: "S", Preset: "codex", Model: "pro"}))(t)
		Equal(t, child.Parent, id)
		Equal(t, setup(r.SetPreset(child.ID, "research")), "research/deepseek/pro")
		Equal(t, CodeOf(create(api.NewSession{Parent: "absent"})), api.NotFound)
		Equal(t, CodeOf(create(api.NewSession{Model: "refused"})), api.Invalid)
		Equal(t, CodeOf(r.SetPreset(r.NewSession("command"), "codex")), api.Invalid)
	})
}

func TestAResumeKeepsTheModelAndRefusesAnotherEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder", func(c *bridge.Config) {
			c.Executable, c.Tools = "/bin/dshnode", func(token string) []engine.Tool { return []engine.Tool{{Name: token}} }
		})
		withModels(r, "flash", "deepseek")
		id := must.Get(r.Create(t.Context(), api.NewSession{Title: "s", Workspace: r.Config.Home, Preset: "research"}))(t).ID
		r.Mention(id, "first")

		withModels(r, "newer", "nope")
		detail := r.WantStates(r.Mention(id, "lost"), "delivered running failed")
		Contains(t, detail, `preset "research"`)
		Equal(t, strings.Contains(detail, r.Config.Home), false)
		withModels(r, "newer", "codex")
		Contains(t, r.WantStates(r.Mention(id, "second"), "delivered running failed"), `deepseek, but its preset "research" now means codex`)
		withModels(r, "newer", "deepseek")
		must.Get(r.RetryDelivery(id, ""))(t)
		synctest.Wait()
		Equal(t, r.Engine.Ran(), "first second")

		s := lastOpened(r)
		Equal(t, s.Model, "flash")
		Equal(t, s.Instructions, "Be flash in "+r.Config.Home+".")
		Equal(t, s.Home, r.Config.Home)
		Equal(t, must.Get(r.Authenticate(s.Tools[0].Name))(t).Session, id)
		Equal(t, strings.Join(s.MCP.Command, " "), "/bin/dshnode mcp")
		Equal(t, strings.Join(s.MCP.Env, " "), "DSHNODE_HOME="+r.Config.Home+" DSHNODE_TOKEN="+s.Tools[0].Name)
	})
}

func TestIdleAgentsAreClosedAndResumedOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder", func(c *bridge.Config) { c.MaxIdleAgents = 2 })
		ids := r.ManySessions(4)
		states := func() (words string) {
			synctest.Wait()
			for _, id := range ids {
				words += string(must.Get(r.Find(id))(t).State) + " "
			}
			return strings.TrimSpace(words)
		}
		r.Mention(ids[3], "hold")
		for _, id := range ids[:3] {
			time.Sleep(time.Minute)
			r.Mention(id, "hi")
		}
		Equal(t, states(), "offline idle idle running")
		time.Sleep(9 * time.Minute)
		Equal(t, states(), "offline offline idle running")
		time.Sleep(time.Minute)
		Equal(t, states(), "offline offline offline running")
		Equal(t, r.Engine.Closed, 3)
		r.WantStates(r.Mention(ids[0], "again"), "delivered running done")
		Equal(t, len(r.Engine.Opened), 5)
	})
}

func TestABacklogKeepsFewAgentsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder", func(c *bridge.Config) { c.MaxIdleAgents, c.MaxTurns = 2, 1 })
		ids := r.ManySessions(6)
		for range 2 {
			for _, id := range ids {
				r.Mention(id, "hold")
			}
		}
		for range 2 * len(ids) {
			r.Proceed()
			if open := len(r.Engine.Opened) - r.Engine.Closed; open > 3 {
				t.Fatalf("%d agents are open", open)
			}
		}
		Equal(t, strings.Count(r.Log(""), "hold:done"), 2*len(ids))
	})
}

func TestColdSessionsCostNoAgentAndNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		ours := func() int {
			synctest.Wait()
			stacks := make([]byte, 1<<20)
			return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "created by sync.(*WaitGroup).Go")
		}
		before := ours()
		r.ManySessions(1000)
		r.Restart()
		Equal(t, ours(), before)
		Equal(t, len(r.Engine.Opened)+r.Managed.Remembered(), 0)
	})
}

func TestTokensAreCountedByTurnAndBySession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder")
		r.Engine.OnRun = func(_ context.Context, turn engine.Turn) {
			turn.Spent(api.Tokens{Input: 10, Output: 1})
			turn.Spent(api.Tokens{Input: 20, Output: 2})
		}
		s := r.NewSession("worker")
		for _, text := range []string{"fine", "fail", "hold"} {
			r.Mention(s, text)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		Equal(t, must.Get(r.Find(s))(t).Usage, api.Tokens{Input: 90, Output: 9})
		r.Crash()
		r.Start()
		Equal(t, must.Get(r.Find(s))(t).Usage, api.Tokens{Input: 90, Output: 9})
		entries := must.Get(r.Transcript(t.Context(), s, 0, 0))(t).Entries
		Equal(t, len(entries), 6)
		for i := 1; i < len(entries); i += 2 {
			Equal(t, entries[i].Usage, api.Tokens{Input: 30, Output: 3})
		}
	})
}

func TestABareSignOfLifeIsNotRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(t, "alder", func(c *bridge.Config) { c.SilenceTimeout = time.Minute })
		r.Engine.OnRun = func(_ context.Context, turn engine.Turn) {
			for range 10 {
				time.Sleep(20 * time.Second)
				turn.Record("", "", "")
			}
		}
		s := r.NewSession("worker")
		seq := r.Mention(s, "think")
		time.Sleep(5 * time.Minute)
		r.WantStates(seq, "delivered running done")
		Equal(t, len(must.Get(r.Transcript(t.Context(), s, 0, 0))(t).Entries), 2)
	})
}
