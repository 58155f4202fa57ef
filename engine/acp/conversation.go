package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/engine/statefile"
	"dshnode/node/usertext"
)

// verbatim stops claude-agent-acp from expanding the @paths in a prompt. Other programs ignore it.
const verbatim = `{"options":{"verbatimPrompts":true}}`

// remembered is what outlives the process.
type remembered struct {
	Conversation sdk.SessionId `json:"conversation"`
	Model        string        `json:"model"`
	// Established is set once a turn has ended well. Before that, the program may have saved nothing.
	Established bool `json:"established"`
	// Late is what the program said after its last turn, for the next one's transcript.
	Late string `json:"late,omitempty"`
}

// kept writes what is remembered only when it has changed, so that a warm turn waits for no disk.
type kept struct {
	remembered
	saved remembered
}

func statePath(s engine.Session) string { return filepath.Join(s.StateDir, "acp.json") }

func (k *kept) load(s engine.Session) error {
	if err := statefile.Load(statePath(s), &k.saved); err != nil {
		return &engine.Failure{Reason: "the session's record of its conversation can't be read", Err: err}
	}
	k.remembered = k.saved
	return nil
}

func (k *kept) save(s engine.Session) error {
	if k.remembered == k.saved {
		return nil
	}
	if err := statefile.Save(statePath(s), k.remembered); err != nil {
		return &engine.Failure{Reason: "the session's record of its conversation can't be saved", Err: err}
	}
	k.saved = k.remembered
	return nil
}

// saveLate saves nothing else, since a conversation is worth keeping only once it has had a prompt.
func (k *kept) saveLate(s engine.Session) error {
	late := usertext.Excerpt(k.Late, maxLate)
	k.remembered, k.Late = k.saved, late
	return k.save(s)
}

// opening is the request for session/new, session/load and session/resume alike.
type opening struct {
	Meta         sdk.Meta          `json:"_meta"`
	Conversation sdk.SessionId     `json:"sessionId,omitempty"`
	Cwd          string            `json:"cwd"`
	Servers      []sdk.McpServer   `json:"mcpServers"`
	SystemPrompt *sdk.SystemPrompt `json:"systemPrompt,omitempty"`
}

// greeting is the answer to initialize. Some programs give the version as a string.
type greeting struct {
	ProtocolVersion   json.RawMessage
	AgentCapabilities sdk.AgentCapabilities
}

// opened is the answer to any of the three. Models is the way to choose one that came before
// config options, and the only way that Gemini has.
type opened struct {
	SessionID     sdk.SessionId
	Modes         *sdk.SessionModeState
	Models        *struct{ CurrentModelID string }
	ConfigOptions []struct {
		ID, Category string
		CurrentValue any
	}
}

// option returns the id and the value of the config option in a category.
func (o opened) option(category string) (id, value string) {
	for _, option := range o.ConfigOptions {
		if value, ok := option.CurrentValue.(string); ok && option.Category == category {
			return option.ID, value
		}
	}
	return "", ""
}

// begin brings a new process to where it can take a prompt.
func (a *agent) begin(ctx context.Context) error {
	hello, err := sdk.SendRequest[greeting](a.conn.Connection, ctx, sdk.AgentMethodInitialize,
		sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	if err != nil {
		return err
	}
	switch version, err := strconv.ParseFloat(plain(hello.ProtocolVersion), 64); {
	case err != nil:
		return a.driver.failure(fmt.Errorf("its version is %.40q", hello.ProtocolVersion), "named no version of ACP: check its version and the engine's command setting")
	case version != sdk.ProtocolVersionNumber:
		return a.driver.failure(nil, "speaks version %v of ACP, and the node speaks version %d", version, sdk.ProtocolVersionNumber)
	}
	a.can = hello.AgentCapabilities
	request := opening{Meta: sdk.Meta{"claudeCode": json.RawMessage(verbatim)}, Cwd: a.session.Workspace, Servers: servers(a.session)}
	switch text := a.session.Instructions; {
	case text == "" || a.driver.filesInstructions:
	case hello.AgentCapabilities.SessionCapabilities.SystemPrompt != nil:
		request.SystemPrompt = &sdk.SystemPrompt{Mode: sdk.SystemPromptModeAppend, Content: []sdk.ContentBlock{sdk.TextBlock(text)}}
	default:
		a.standing = "Standing instructions for this whole session, from its owner:\n\n" + text + "\n\n"
	}
	a.opening, a.preface = request, a.standing
	o, err := a.attach(ctx)
	if err != nil {
		return err
	}
	return a.setUp(ctx, o)
}

func (a *agent) setUp(ctx context.Context, o opened) error {
	if err := a.setMode(ctx, o); err != nil {
		return err
	}
	return a.setModel(ctx, o)
}

// attach resumes the conversation, or starts one if there is none to lose.
func (a *agent) attach(ctx context.Context) (opened, error) {
	var method string
	switch {
	case a.kept.Conversation == "":
	case a.can.SessionCapabilities.Resume != nil:
		method = sdk.AgentMethodSessionResume
	case a.can.LoadSession:
		method = sdk.AgentMethodSessionLoad
	default:
		a.notices = append(a.notices, a.driver.name+" can't resume a conversation, so this is a new one.")
	}
	if method != "" {
		o, err := a.resume(ctx, method, func(sdk.SessionNotification) {})
		switch {
		case !a.refused(ctx, err):
			a.used = true
			return o, err
		case a.kept.Established:
			return o, a.driver.failure(err, "could not resume the conversation: if it was deleted, use `dshnode session reset`")
		}
		a.notices = append(a.notices, a.driver.name+" kept nothing of the unfinished first turn, so this is a new conversation.")
	}
	return a.create(ctx)
}

func (a *agent) create(ctx context.Context) (opened, error) {
	o, err := sdk.SendRequest[opened](a.conn.Connection, ctx, sdk.AgentMethodSessionNew, a.opening)
	if err == nil && o.SessionID == "" {
		return o, a.driver.failure(nil, "started a conversation that has no id")
	}
	a.kept.Conversation, a.kept.Established = o.SessionID, false
	return o, err
}

// resume gives replay the history that the program repeats, which must not pass for new words.
func (a *agent) resume(ctx context.Context, method string, replay func(sdk.SessionNotification)) (opened, error) {
	a.updates.setReplay(replay)
	defer a.updates.setReplay(nil)
	if method == sdk.AgentMethodSessionLoad && !a.driver.answersLast {
		defer a.updates.awaitQuiet(ctx, a.conn.Done())
	}
	request := a.opening
	request.Conversation = a.kept.Conversation
	o, err := sdk.SendRequest[opened](a.conn.Connection, ctx, method, request)
	if !needsLogin(err) || a.driver.authMethod == nil {
		return o, err
	}
	login := a.driver.authMethod(a.session.Env)
	if login == "" {
		return o, err
	}
	if err := a.conn.SendRequestNoResult(ctx, sdk.AgentMethodAuthenticate, map[string]string{"methodId": login}); err != nil {
		return o, err
	}
	return sdk.SendRequest[opened](a.conn.Connection, ctx, method, request)
}

func (a *agent) setMode(ctx context.Context, o opened) error {
	var offered []string
	if o.Modes != nil {
		for _, m := range o.Modes.AvailableModes {
			offered = append(offered, string(m.Id))
		}
	}
	mode := a.driver.Mode
	for _, asks := range []string{"read-only", "default"} {
		if mode == "" && slices.Contains(offered, asks) {
			mode = asks
		}
	}
	if mode == "" {
		a.notices = append(a.notices, a.driver.name+" has no mode setting, so it may act without asking.")
		return nil
	}
	var err error
	if id, _ := o.option("mode"); o.Modes == nil && id != "" {
		err = a.setOption(ctx, id, mode)
	} else {
		err = a.conn.SendRequestNoResult(ctx, sdk.AgentMethodSessionSetMode,
			sdk.SetSessionModeRequest{SessionId: a.kept.Conversation, ModeId: sdk.SessionModeId(mode)})
	}
	if a.refused(ctx, err) {
		if len(offered) > 0 {
			err = fmt.Errorf("its modes are %s: %w", strings.Join(offered, ", "), err)
		}
		return a.driver.failure(fmt.Errorf("set the mode %q: %w", mode, err), "refused its mode: correct the engine's mode setting")
	}
	return err
}

func (a *agent) setModel(ctx context.Context, o opened) error {
	id, current := o.option("model")
	if id == "" && o.Models != nil {
		current = o.Models.CurrentModelID
	}
	model := a.session.Model
	if model == "" || model == current {
		a.kept.Model = current
		return nil
	}
	var err error
	switch {
	case id != "":
		err = a.setOption(ctx, id, model)
	case o.Models != nil:
		err = a.conn.SendRequestNoResult(ctx, "session/set_model", map[string]any{"sessionId": a.kept.Conversation, "modelId": model})
	default:
		return a.driver.failure(nil, "offers no choice of model: create the session without one")
	}
	if a.refused(ctx, err) {
		return a.driver.failure(fmt.Errorf("set the model %q: %w", model, err), "doesn't have the session's model: create a session with one that it lists")
	}
	a.kept.Model = model
	return err
}

func (a *agent) setOption(ctx context.Context, id, value string) error {
	return a.conn.SendRequestNoResult(ctx, sdk.AgentMethodSessionSetConfigOption, sdk.SetSessionConfigOptionValueId{
		SessionId: a.kept.Conversation, ConfigId: sdk.SessionConfigId(id), Value: sdk.SessionConfigValueId(value),
	})
}

func servers(session engine.Session) []sdk.McpServer {
	all := []sdk.McpServer{}
	for _, s := range append([]engine.Server{session.MCP}, session.Relays(session.Env)...) {
		if len(s.Command) == 0 {
			continue
		}
		stdio := &sdk.McpServerStdio{Name: s.Name, Command: s.Command[0], Args: s.Command[1:], Env: []sdk.EnvVariable{}}
		for _, v := range s.Env {
			name, value, _ := strings.Cut(v, "=")
			stdio.Env = append(stdio.Env, sdk.EnvVariable{Name: name, Value: value})
		}
		all = append(all, sdk.McpServer{Stdio: stdio})
	}
	return all
}
