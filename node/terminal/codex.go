package terminal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"dshnode/node/api"

	"github.com/BurntSushi/toml"
)

const (
	codexFolderVariable = "CODEX_HOME"
	// codexResultTokens holds a page and the longest message. By default Codex drops what passes 10,000
	// tokens of a tool's result, or with some models 10,000 bytes, and that would be mail.
	codexResultTokens = "100_000"
	// codexToolSeconds lets a call wait for as long as an approval does by default.
	codexToolSeconds = "86_400"
)

func codexPath() string { return filepath.Join(folder(codexFolderVariable, ".codex"), "config.toml") }

func codexHooksPath() string { return filepath.Join(filepath.Dir(codexPath()), "hooks.json") }

// codexEntry returns our server as a config.toml has it, or nil, and which keys the file sets.
func codexEntry(text []byte) (*server, toml.MetaData, error) {
	var config struct {
		Servers struct{ Dshnode *server } `toml:"mcp_servers"`
	}
	keys, err := toml.Decode(string(text), &config)
	if err != nil {
		return nil, keys, errors.New(strings.TrimPrefix(err.Error(), "toml: "))
	}
	return config.Servers.Dshnode, keys, nil
}

func (c *connection) codex(ctx context.Context) error {
	f, err := readFile(codexPath())
	if err != nil {
		return err
	}
	entry, _, err := codexEntry(f.text)
	if err != nil {
		return f.leftAlone(err)
	}
	hooks, err := readDocument(codexHooksPath())
	if err != nil {
		return err
	}
	if c.editCodexHooks(hooks); hooks.err != nil {
		return hooks.err
	}
	var args []string
	switch {
	case c.Undo && entry != nil:
		args = []string{"mcp", "remove", serverName}
	case !c.Undo && (entry == nil || !c.isOurs(*entry)):
		args = []string{"mcp", "add", serverName}
		if os.Getenv(codexFolderVariable) != "" { // Codex hides it from its servers, and `codex queue` needs it
			args = append(args, "--env="+codexFolderVariable+"="+filepath.Dir(f.path))
		}
		args = slices.Concat(args, []string{"--", c.Executable}, c.serverArgs())
	}
	if args != nil {
		if err := f.editBy(func() error { return run(ctx, "codex", args...) }); err != nil {
			return err
		}
		c.changed(theServer, f)
	}
	if !c.Undo {
		if err := c.tuneCodex(f); err != nil {
			return err
		}
	}
	before := len(c.Changed)
	if err := c.save(hooks, "the hooks that tell of the end of a turn"); err != nil {
		return err
	}
	c.restart("Restart any Codex that is open; `codex resume --last` returns to its conversation.")
	if len(c.Changed) > before {
		c.step("Trust the two hooks when Codex asks, or later with /hooks. Until then, a message that it doesn't answer stays `handed`.")
	}
	return nil
}

// editCodexHooks leaves Codex's notify alone, since there can be only one and it is the user's. Whether to trust
// a hook is the user's to say too.
func (c *connection) editCodexHooks(d *document) {
	args := "ended " + string(api.Codex)
	c.setHooks(d, eventStop, c.awaitedHook(args, 10))
	c.setHooks(d, eventInterrupt, c.awaitedHook(args, 3)) // the longest that Codex allows
}

// tuneCodex adds the settings for which `codex mcp add` has no flag, unless the user has chosen them.
func (c *connection) tuneCodex(f *file) error {
	text := f.text
	add := func(key, value string) {
		var ok bool
		if text, ok = withCodexSetting(text, key, value, f.newline()); !ok {
			c.step("Add %s = %s to the server %s in %s.", key, value, serverName, f.path)
		}
	}
	for _, tool := range slices.Backward(c.Tools) {
		add("tools."+tool+".output_token_limit", codexResultTokens)
	}
	if slices.Contains(c.Tools, "session_new") {
		add("tool_timeout_sec", codexToolSeconds)
	}
	add("default_tools_approval_mode", `"approve"`)
	if len(text) == len(f.text) {
		return nil
	}
	err := f.write(text)
	if err == nil {
		c.changed("leave to use its tools, and room for their results,", f)
	}
	return err
}

// withCodexSetting puts a setting of our server first in the innermost table that the file declares
// for it. TOML forbids a dotted key to reach into such a table from outside, and Codex would refuse
// the file, though our parser doesn't. What looks like the table may lie in a string or a comment,
// so the parser has the last word on that.
func withCodexSetting(text []byte, key, value, newline string) (_ []byte, ok bool) {
	path := strings.Split("mcp_servers."+serverName+"."+key, ".")
	_, keys, err := codexEntry(text)
	if err != nil || keys.IsDefined(path...) {
		return text, err == nil
	}
	table := path[:2]
	for _, declared := range keys.Keys() {
		if n := len(declared); n > len(table) && n < len(path) && slices.Equal(declared, path[:n]) {
			table = declared
		}
	}
	setting := strings.Join(path[len(table):], ".") + " = " + value
	for _, at := range codexTable(table).FindAllIndex(text, -1) {
		before, after := text[:at[1]], text[at[1]:]
		added := setting + newline
		if bytes.HasSuffix(before, []byte("{")) {
			if added = " " + setting; !bytes.HasPrefix(bytes.TrimLeft(after, spaces), []byte("}")) {
				added += ","
			}
		}
		edited := slices.Concat(before, []byte(added), after)
		if _, keys, err := codexEntry(edited); err == nil && keys.IsDefined(path...) {
			return edited, true
		}
	}
	return text, false
}

// codexTable matches the start of a table, in the two ways in which Codex writes one.
func codexTable(path []string) *regexp.Regexp {
	header, name := regexp.QuoteMeta("["+strings.Join(path, ".")+"]"), regexp.QuoteMeta(path[len(path)-1])
	return regexp.MustCompile(`(?m)^[ \t]*` + header + `.*\n|\b` + name + ` = \{`)
}

// promptCodex queues text as a thread's next prompt, which Codex starts once it is idle.
func promptCodex(ctx context.Context, thread, text string) error {
	return run(ctx, "codex", "queue", "--thread="+thread, "--message="+text)
}
