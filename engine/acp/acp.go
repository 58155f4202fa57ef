// Package acp runs sessions on programs that speak the Agent Client Protocol: Codex, Gemini CLI,
// opencode, and any other that the user's settings name.
//
// An open session has one process, which gets one prompt at a time. The program keeps the
// conversation; this package keeps its id and its model. A shipped engine starts in a mode that asks
// before it writes or runs anything with effects, and is put in that mode again on every resume.
// The program is never given a standing permission, so the node alone remembers what is allowed.
package acp

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/v1"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/proc"
	"dshnode/node/api"
)

// settings is an engine's part of config.yaml.
type settings struct {
	Command []string          `yaml:"command"`
	Env     map[string]string `yaml:"env"`
	Mode    string            `yaml:"mode"`
	Model   string            `yaml:"model"`
}

// driver is an engine: its settings, and what its program needs beyond the protocol.
type driver struct {
	settings
	id, name, summary string
	install, login    string // what to do about a missing program, and about missing credentials

	// The rest is optional.

	// prepare returns the variables to add to the session's environment.
	prepare func(s engine.Session) ([]string, error)
	// arguments returns those to add to the command.
	arguments func(s engine.Session) []string
	// filesClosed says why the program's tools can't read the session's files, if they can't, and what to change.
	filesClosed func(s engine.Session) string
	// filesInstructions says that prepare hands over the session's instructions.
	filesInstructions bool
	// mcpServer names the server whose tool a permission request is about, or returns "". It goes
	// only by what the program itself states, never by a title or arguments that a model wrote.
	mcpServer func(request sdk.Meta, c *call) string
	// authMethod names a way to log in that needs no person, for a program that asks for one on resuming.
	authMethod func(env []string) string
	// watch sees each update of a turn, for a program that doesn't report its model's failures as errors.
	watch func(u sdk.SessionUpdate, h *health)
	// aside reports whether words or a tool call are the program's own, and not its model's.
	aside func(u sdk.SessionUpdate) bool
	// retry returns the error of which an update says that the program will ask its model again, and whether it
	// may first sleep for any time without a word.
	retry func(u sdk.SessionUpdate) (said string, unknownWait bool)
	// patience is how long such a sleep may last.
	patience time.Duration
	// lastMessageOnly says that the answer is one message, and any before it a remark or a failed try.
	lastMessageOnly bool
	// rollsBack says that the program takes a prompt out of the conversation if its first request fails, and with
	// all that it did if it is cancelled.
	rollsBack bool
	// servesHTTP says that the program is an openCodeServer too.
	servesHTTP bool
	// toolsOff says what to change if the program's settings turn the node's tools off, and names no path.
	toolsOff func(s engine.Session, command []string) string
	// toolsLost reports whether an update says that this MCP server did not start.
	toolsLost func(u sdk.SessionUpdate, server string) bool
	// checkMCPStart says that the program starts its MCP servers before it asks its model, and keeps quiet if it doesn't.
	checkMCPStart bool
	// subject stands in for call.subject.
	subject func(c *call, s engine.Session) string
	// asksEarly says that a request for permission may come before the update with the call's arguments.
	asksEarly bool
	// answersLast says that the program sends all of a turn's words before its answer.
	answersLast bool
}

// Custom returns an engine for any ACP agent. Its settings must give the command.
func Custom(id string) engine.Engine {
	return driver{
		id: id, name: id, summary: "An ACP agent from the settings.",
		install: "install it, or correct the engine's command setting",
		login:   "log in with the program itself",
	}
}

func (d driver) ID() string { return d.id }

func (d driver) Configure(decode engine.Settings) (engine.Engine, error) { return d.configure(decode) }

func (d driver) configure(decode engine.Settings) (driver, error) {
	d.Command, d.Env = slices.Clone(d.Command), maps.Clone(d.Env)
	mode := d.Mode
	if err := decode(&d.settings); err != nil {
		return d, err
	}
	if d.Mode == "" {
		d.Mode = mode // a blank setting must not leave the mode to the program
	}
	if len(d.Command) == 0 || strings.TrimSpace(d.Command[0]) == "" {
		return d, api.Errorf(api.Invalid, "the engine %q has no command: give the program and its arguments, as in `command: [my-agent, --acp]`", d.id)
	}
	for name := range d.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.HasPrefix(name, "DSHNODE_") {
			return d, api.Errorf(api.Invalid, "the engine %q can't set the variable %q: remove it from env", d.id, name)
		}
	}
	return d, nil
}

func (d driver) Describe(env []string) engine.Description {
	about := engine.Description{Name: d.name, Summary: d.summary, DefaultModel: d.Model}
	var err error
	if about.Program, err = (proc.Program{Command: d.Command, Env: d.environment(env)}).Find(); err != nil {
		about.Missing = fmt.Sprintf("the program for %s was not found: %s", d.name, d.install)
	}
	return about
}

func (d driver) environment(base []string) []string {
	env := slices.Clone(base)
	for name, value := range d.Env {
		env = append(env, name+"="+value)
	}
	return env
}

//go:embed presets
var presets embed.FS

// shipped is an engine that comes with a preset.
type shipped struct{ driver }

func (s shipped) Configure(decode engine.Settings) (engine.Engine, error) {
	d, err := s.configure(decode)
	return shipped{d}, err
}

func (s shipped) Preset() fs.FS {
	folder, _ := fs.Sub(presets, "presets/"+s.id) // fails only on a malformed path
	return folder
}

// amendJSONVariable returns the assignment of a variable that holds a JSON object, after change has added to
// whatever the user put there.
func amendJSONVariable(env []string, name string, change func(config map[string]any)) (string, error) {
	var given map[string]any
	if text := proc.Getenv(env, name); text != "" {
		if err := json.Unmarshal([]byte(text), &given); err != nil {
			return "", &engine.Failure{Reason: name + " is not a JSON object: correct it or unset it", Err: err}
		}
	}
	config := map[string]any{}
	maps.Copy(config, given)
	change(config)
	text, err := json.Marshal(config)
	return name + "=" + string(text), err
}
