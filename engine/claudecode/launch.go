package claudecode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"dshnode/engine"
	"dshnode/engine/proc"
	"dshnode/engine/statefile"
)

// The files in a session's state folder. The token and the instructions go by file because other
// users can read a program's arguments.
const (
	conversationFile = "claude-code.json"
	serversFile      = "claude-code-mcp.json"
	instructionsFile = "claude-code-instructions.txt"
)

// builtInTools names what is in rather than what is out, since releases add tools that don't ask.
// Those left out wait for a keyboard, start turns of their own, or reach the user's other sessions.
const builtInTools = "Agent,Bash,Edit,Glob,Grep,NotebookEdit,Read,Skill,TodoWrite,WebFetch,WebSearch,Write"

var errNoConversation = errors.New("no saved conversation")

// conversation is what outlives the process. It is stored before Claude Code hears of the id.
type conversation struct {
	ID    string `json:"id"`
	Model string `json:"model,omitempty"` // the full name of the first model that answered
	Lost  bool   `json:"lost,omitempty"`  // it replaces one that is gone, and the transcript doesn't say so yet
}

type agent struct {
	settings     settings
	session      engine.Session
	conversation conversation
	program      *program // nil while none runs
}

func (a *agent) path(file string) string { return filepath.Join(a.session.StateDir, file) }

func (a *agent) save() error { return statefile.Save(a.path(conversationFile), a.conversation) }

// launch resumes the conversation, or starts one. Only Claude Code knows whether it saved one before
// a crash, so it is asked. A new start takes a new id, since a half-saved one may count as in use.
func (a *agent) launch(ctx context.Context) error {
	if err := a.checkVersion(ctx); err != nil {
		return err
	}
	if err := statefile.Load(a.path(conversationFile), &a.conversation); err != nil {
		return &engine.Failure{Reason: "the session's record of its Claude Code conversation is unreadable", Err: err}
	}
	if a.conversation.ID != "" {
		if err := a.start(ctx, "--resume"); !errors.Is(err, errNoConversation) {
			return err
		}
		a.conversation.Lost = a.conversation.Model != ""
	}
	a.conversation.ID = uuid.NewString()
	if err := a.save(); err != nil {
		return err
	}
	return a.start(ctx, "--session-id")
}

func (a *agent) start(ctx context.Context, idFlag string) error {
	args, err := a.arguments()
	if err != nil {
		return err
	}
	process, err := a.spawn(append(args, idFlag, a.conversation.ID)...)
	if err != nil {
		return err
	}
	a.program = attach(process)
	if err := a.program.greet(ctx); err != nil {
		a.stop()
		return err
	}
	return nil
}

// patternSyntax matches what is special in the path of a permission rule.
var patternSyntax = regexp.MustCompile(`[][*?\\]`)

// homeRules keeps Claude Code out of the node's home, which has every room and the node's key. It
// reads its workspace unasked, also with commands such as grep -r that name no file for a rule to
// match, so every command asks if the home is in there.
func (a *agent) homeRules() (args []string) {
	if a.session.Home == "" {
		return nil
	}
	home := withoutLinks(a.session.Home)
	for _, dir := range slices.Compact([]string{a.session.Home, home}) {
		pattern := "/" + patternSyntax.ReplaceAllString(dir, `\$0`) + "/**"
		args = append(args, "--disallowedTools=Read("+pattern+")", "--disallowedTools=Edit("+pattern+")")
	}
	if local, err := filepath.Rel(withoutLinks(a.session.Workspace), home); err == nil && filepath.IsLocal(local) {
		args = append(args, `--settings={"permissions":{"ask":["Bash"]}}`)
	}
	return args
}

func withoutLinks(path string) string {
	resolved, _ := filepath.EvalSymlinks(path) // what isn't there has no other name
	return cmp.Or(resolved, path)
}

// arguments also writes the files that they name.
func (a *agent) arguments() ([]string, error) {
	args := []string{
		"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
		"--replay-user-messages", "--include-partial-messages",
		"--permission-mode", a.settings.PermissionMode, "--permission-prompt-tool", "stdio",
		"--tools", builtInTools, "--strict-mcp-config",
	}
	for _, rule := range a.settings.AllowedTools {
		args = append(args, "--allowedTools="+rule)
	}
	args = append(args, a.homeRules()...)
	if model := cmp.Or(a.conversation.Model, a.session.Model); model != "" {
		args = append(args, "--model="+model)
	}
	if server := a.session.MCP; len(server.Command) > 0 {
		if err := statefile.Save(a.path(serversFile), serverConfig(server)); err != nil {
			return nil, err
		}
		args = append(args, "--mcp-config", a.path(serversFile), "--allowedTools=mcp__"+server.Name)
	}
	if a.session.Instructions != "" {
		if err := os.WriteFile(a.path(instructionsFile), []byte(a.session.Instructions), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--append-system-prompt-file", a.path(instructionsFile))
	}
	return args, nil
}

func serverConfig(server engine.Server) object {
	env := object{}
	for _, v := range server.Env {
		name, value, _ := strings.Cut(v, "=")
		env[name] = value
	}
	return object{"mcpServers": object{server.Name: object{
		"type": "stdio", "command": server.Command[0], "args": server.Command[1:], "env": env,
		"alwaysLoad": true, // the first turn waits for the tools
	}}}
}

// environment is the session's, between a default that it may override and rules that it may not.
func (a *agent) environment() []string {
	env := slices.Concat([]string{"CLAUDE_CODE_MAX_RETRIES=5"}, a.session.Env, []string{
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1", // a task that ends starts a turn that the node didn't
		"CLAUDE_CODE_DISABLE_CRON=1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", // it is written unasked, and the user's own sessions obey it
	})
	dropped := []string{
		// A node that was started from inside Claude Code is no part of that session.
		"CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN",
		"CLAUDE_CODE_RESUME_INTERRUPTED_TURN", // a message would run twice
		"CLAUDE_CODE_RETRY_WATCHDOG",          // retries would have no bound
	}
	return slices.DeleteFunc(env, func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains(dropped, name)
	})
}

func (a *agent) spawn(args ...string) (*proc.Process, error) {
	p := proc.Program{Command: slices.Concat(a.settings.Command, args), Dir: a.session.Workspace, Env: a.environment()}
	process, err := proc.Start(p)
	if err != nil {
		reason := p.WhyNotStarted("Claude Code", err)
		if strings.HasSuffix(reason, "not found") {
			reason += ": " + howToInstall
		}
		return nil, &engine.Failure{Reason: reason, Err: err}
	}
	return process, nil
}

var versionLine = regexp.MustCompile(`(?m)^(\d{1,6})\.(\d{1,6})\.(\d{1,9})\S* \(Claude Code\)`)

// checkVersion refuses a Claude Code that would ignore client_composed, and so send the model any
// file that a peer's message names.
func (a *agent) checkVersion(ctx context.Context) error {
	process, err := a.spawn("--version")
	if err != nil {
		return err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, process.Stop)()
	process.Stdin.Close()
	var stderr proc.Tail
	drained := drain(&stderr, process.Stderr)
	out, _ := io.ReadAll(io.LimitReader(process.Stdout, 4<<10)) // what is missing fails the match
	process.Stop()
	<-drained
	if ctx.Err() != nil {
		return ctx.Err()
	}
	match := versionLine.FindStringSubmatch(string(out))
	if match == nil {
		return &engine.Failure{
			Reason: "the program did not report a Claude Code version: check that `claude --version` works",
			Err:    fmt.Errorf("it printed %.200q, and on stderr %q", out, stderr.Take()),
		}
	}
	version := make([]int, 3)
	for i := range version {
		version[i], _ = strconv.Atoi(match[i+1]) // a few digits
	}
	if slices.Compare(version, []int{2, 1, 248}) < 0 {
		return &engine.Failure{Reason: "Claude Code " + strings.Join(match[1:], ".") +
			" is too old to be given other people's text safely: run `claude update` to get 2.1.248 or newer"}
	}
	return nil
}

func (a *agent) stop() {
	if a.program != nil {
		a.program.close()
		a.program = nil
	}
}

func (a *agent) Close() error {
	a.stop()
	if err := os.Remove(a.path(serversFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
