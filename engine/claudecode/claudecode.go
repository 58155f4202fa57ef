// Package claudecode is the engine that drives the user's own Claude Code over stream-json.
//
// An open agent is one process, which keeps the conversation in Claude Code's own store. A prompt
// reaches the model as written, with no file mention or slash command expanded. Claude Code's
// permission prompts go to a person, and it is given no tool that works on after its turn.
package claudecode

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"dshnode/engine"
	"dshnode/engine/proc"
)

// ID is the engine's id.
const ID = "claude-code"

const howToInstall = "install it with `npm install -g @anthropic-ai/claude-code`"

//go:embed preset
var shipped embed.FS

// New returns the engine, with its default settings.
func New() engine.Engine {
	return claudeCode{settings{Command: []string{"claude"}, PermissionMode: "default"}}
}

type settings struct {
	Command        []string `yaml:"command"`
	PermissionMode string   `yaml:"permissionMode"`
	AllowedTools   []string `yaml:"allowedTools"`
}

type claudeCode struct{ settings settings }

func (claudeCode) ID() string { return ID }

func (c claudeCode) Configure(decode engine.Settings) (engine.Engine, error) {
	s := c.settings
	s.Command, s.AllowedTools = slices.Clone(s.Command), slices.Clone(s.AllowedTools)
	if err := decode(&s); err != nil {
		return nil, err
	}
	if len(s.Command) == 0 || s.Command[0] == "" {
		return nil, errors.New("command is empty: give the program and its arguments, such as [claude]")
	}
	modes := []string{"default", "acceptEdits", "auto", "dontAsk", "bypassPermissions"}
	if !slices.Contains(modes, s.PermissionMode) {
		return nil, fmt.Errorf("permissionMode is %q: use one of %s", s.PermissionMode, strings.Join(modes, ", "))
	}
	return claudeCode{s}, nil
}

func (c claudeCode) Describe(env []string) engine.Description {
	d := engine.Description{Name: "Claude Code", Summary: "Your own Claude Code, run headless"}
	var err error
	if d.Program, err = (proc.Program{Command: c.settings.Command, Dir: "/", Env: env}).Find(); err != nil {
		d.Missing = fmt.Sprintf("%s was not found: %s", c.settings.Command[0], howToInstall)
	}
	return d
}

func (claudeCode) Preset() fs.FS {
	folder, _ := fs.Sub(shipped, "preset") // fails only for an invalid name
	return folder
}

func (c claudeCode) Open(ctx context.Context, s engine.Session) (engine.Agent, error) {
	a := &agent{settings: c.settings, session: s}
	if err := a.launch(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}
