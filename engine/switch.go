package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/usertext"
)

// The engines that the switch knows by name.
const (
	DeepSeek = "deepseek"     // runs subagents, and everything while the switch is off
	Exec     = api.ExecEngine // runs the sessions that are made with a command; no preset leads to it
)

// SwitchConfig is what a switch needs. Ids in it match in any letter case.
type SwitchConfig struct {
	Engines []Engine // already configured
	// PresetDir holds the user's presets, and is where shipped ones are installed.
	PresetDir string
	// ReadOnlyPresetDirs are searched in order after PresetDir, and need not exist.
	ReadOnlyPresetDirs []string
	Enabled            bool
	DefaultEngine      string // empty means DeepSeek
	EngineByPreset     map[string]string
	Env                []string // the environment that agents get
}

// Switch picks a session's engine by its preset. It reads presets anew each time, so an edit needs
// no restart, and it never falls back from what a preset or a setting asks for. It is safe for
// concurrent use.
type Switch struct {
	engines       map[string]Engine // by folded id
	dirs          presetDirs
	enabled       bool
	defaultEngine string
	byPreset      map[string]string // by folded preset id
	env           []string
}

// Choice is what a preset means for a session.
type Choice struct {
	Preset       string // its id; empty for a session with none
	Engine       Engine
	Rule         api.Rule
	Instructions string // the preset's persona
}

// NewSwitch registers the engines, checks the settings against them, and installs the presets that
// they ship.
func NewSwitch(cfg SwitchConfig) (*Switch, error) {
	s := &Switch{
		engines: map[string]Engine{}, dirs: append(presetDirs{cfg.PresetDir}, cfg.ReadOnlyPresetDirs...),
		enabled: cfg.Enabled, defaultEngine: cmp.Or(cfg.DefaultEngine, DeepSeek), byPreset: map[string]string{}, env: cfg.Env,
	}
	for _, e := range cfg.Engines {
		if err := s.register(e); err != nil {
			return nil, err
		}
	}
	if err := s.checkSetting("engineSwitch.defaultEngine", s.defaultEngine); err != nil {
		return nil, err
	}
	for _, preset := range slices.Sorted(maps.Keys(cfg.EngineByPreset)) {
		id, name := usertext.Fold(preset), cfg.EngineByPreset[preset]
		if err := s.checkSetting("engineSwitch.engineByPreset."+usertext.Inert(preset), name); err != nil {
			return nil, err
		}
		if _, twice := s.byPreset[id]; twice {
			return nil, api.Errorf(api.Invalid, "engineSwitch.engineByPreset names the preset %q twice; remove one", id)
		}
		s.byPreset[id] = name
	}
	for _, e := range cfg.Engines {
		if shipper, ok := e.(WithPreset); ok && cfg.Enabled {
			if err := s.dirs.install(usertext.Fold(e.ID()), shipper.Preset()); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *Switch) register(e Engine) error {
	id, err := naming.Clean("id of an engine", usertext.Fold(e.ID()))
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(id, ".") || strings.Contains(id, "/"):
		return api.Errorf(api.Invalid, "the engine id %q can't be the name of a preset's folder; use letters, digits and hyphens", e.ID())
	case s.engines[id] != nil:
		return api.Errorf(api.Invalid, "the engine id %q is used twice; give each engine its own", e.ID())
	}
	s.engines[id] = e
	return nil
}

// checkSetting lets DeepSeek be absent, as on an embedded node that runs only commands.
func (s *Switch) checkSetting(setting, name string) error {
	if usertext.Fold(name) == DeepSeek {
		return nil
	}
	_, err := s.named(setting, name)
	return err
}

// Engine returns the engine with this id.
func (s *Switch) Engine(id string) (Engine, bool) {
	e, ok := s.engines[usertext.Fold(id)]
	return e, ok
}

// named returns an engine that a preset can lead to. by says what asked for it.
func (s *Switch) named(by, name string) (Engine, error) {
	if id := usertext.Fold(name); s.switchable(id) {
		return s.engines[id], nil
	}
	name = usertext.Excerpt(name, api.MaxName)
	if ids := s.switchableIDs(); len(ids) > 0 {
		return nil, api.Errorf(api.Invalid, "%s names the unknown engine %q; use one of %s", by, name, strings.Join(ids, ", "))
	}
	return nil, api.Errorf(api.Invalid,
		"%s names the engine %q, but this node has no model engine; give the session a command: `dshnode session new TITLE -- COMMAND…`", by, name)
}

func (s *Switch) switchable(id string) bool { return id != Exec && s.engines[id] != nil }

func (s *Switch) switchableIDs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.engines)), func(id string) bool { return id == Exec })
}

// Choose resolves a preset, or the lack of one if ref is empty.
func (s *Switch) Choose(ref string, subagent bool) (Choice, error) {
	id := usertext.Fold(ref)
	if id == "" {
		return s.resolve(preset{}, subagent)
	}
	folders, err := s.dirs.scan()
	if err != nil {
		return Choice{}, err
	}
	p, err := s.load(id, folders[id])
	if err != nil {
		return Choice{}, err
	}
	return s.resolve(p, subagent)
}

// load reads a preset. An engine's id is a preset even with no folder, so that every engine can be
// chosen.
func (s *Switch) load(id string, folders []string) (preset, error) {
	switch {
	case len(folders) > 0:
		return readPreset(id, folders)
	case s.switchable(id):
		d := s.Describe(s.engines[id])
		return preset{id: id, name: d.Name, description: d.Summary}, nil
	}
	return preset{}, api.Errorf(api.NotFound, "there is no preset %q; see `dshnode preset list`", usertext.Excerpt(id, api.MaxName))
}

func (s *Switch) resolve(p preset, subagent bool) (Choice, error) {
	c := Choice{Preset: p.id, Instructions: p.persona}
	var by, name string
	switch mapped := s.byPreset[p.id]; {
	case !s.enabled:
		c.Rule, by, name = api.RuleDisabled, "engineSwitch.enabled: false", DeepSeek
	case subagent:
		c.Rule, by, name = api.RuleSubagent, "the rule for subagents", DeepSeek
	case p.engine != "":
		c.Rule, by, name = api.RuleDeclared, `the preset "`+usertext.Inert(p.id)+`"`, p.engine
	case p.id != "" && mapped != "":
		c.Rule, by, name = api.RuleMapped, "engineSwitch.engineByPreset", mapped
	case s.switchable(p.id):
		c.Rule, name = api.RuleSameName, p.id
	default:
		c.Rule, by, name = api.RuleDefault, "engineSwitch.defaultEngine", s.defaultEngine
	}
	var err error
	c.Engine, err = s.named(by, name)
	return c, err
}

// Presets lists the presets by their order and then their id. One that can't be used is listed with
// the reason.
func (s *Switch) Presets() ([]api.Preset, error) {
	folders, err := s.dirs.scan()
	if err != nil {
		return nil, err
	}
	ids := slices.AppendSeq(s.switchableIDs(), maps.Keys(folders))
	slices.Sort(ids)
	list, order := []api.Preset{}, map[string]float64{}
	for _, id := range slices.Compact(ids) {
		var c Choice
		p, err := s.load(id, folders[id])
		if err == nil {
			c, err = s.resolve(p, false)
		}
		row := api.Preset{ID: id, Name: cmp.Or(p.name, id), Description: p.description}
		if err != nil {
			row.Error = err.Error()
		} else {
			row.Engine, row.Rule = c.Engine.ID(), c.Rule
		}
		list, order[id] = append(list, row), p.rank()
	}
	slices.SortStableFunc(list, func(x, y api.Preset) int { return cmp.Compare(order[x.ID], order[y.ID]) })
	return list, nil
}

// Engines lists the engines by id.
func (s *Switch) Engines() []api.Engine {
	list := []api.Engine{}
	for _, id := range slices.Sorted(maps.Keys(s.engines)) {
		e := s.engines[id]
		d := s.Describe(e)
		list = append(list, api.Engine{
			ID: e.ID(), Name: d.Name, Summary: d.Summary, Ready: d.Missing == "", Program: d.Program, Missing: d.Missing,
		})
	}
	return list
}

// Describe returns what an engine says of itself in the agents' environment.
func (s *Switch) Describe(e Engine) Description {
	var d Description
	if described, ok := e.(Described); ok {
		d = described.Describe(s.env)
	}
	d.Name = cmp.Or(d.Name, e.ID())
	return d
}
