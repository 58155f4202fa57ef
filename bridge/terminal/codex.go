package terminal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

const (
	codexFolderVariable = "CODEX_HOME"
	// codexResultTokens holds a page and the longest message. By default Codex drops what passes 10,000
	// tokens of a tool's result, or with some models 10,000 bytes, and that would be mail.
	codexResultTokens = "100_000"
)

func codexPath() string { return filepath.Join(folder(codexFolderVariable, ".codex"), "config.toml") }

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
		err = c.tuneCodex(f)
	}
	c.restart("Restart any Codex that is open; `codex resume --last` returns to its conversation.")
	return err
}

// codexTable matches the start of our server's entry, in the two ways in which Codex writes it.
var codexTable = regexp.MustCompile(`(?m)^[ \t]*\[mcp_servers\.` + serverName + `\].*\n|\b` + serverName + ` = \{`)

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

// withCodexSetting puts a setting first in our server's entry. What looks like the entry may lie in
// a string or a comment, so the parser has the last word.
func withCodexSetting(text []byte, key, value, newline string) (_ []byte, ok bool) {
	has := func(text []byte) bool {
		_, keys, err := codexEntry(text)
		return err == nil && keys.IsDefined(strings.Split("mcp_servers."+serverName+"."+key, ".")...)
	}
	if has(text) {
		return text, true
	}
	for _, at := range codexTable.FindAllIndex(text, -1) {
		setting := key + " = " + value + newline
		if text[at[1]-1] == '{' {
			setting = " " + key + " = " + value + ","
		}
		if edited := slices.Concat(text[:at[1]], []byte(setting), text[at[1]:]); has(edited) {
			return edited, true
		}
	}
	return text, false
}

// pointCodex queues the pointer as a thread's next prompt, which Codex starts once it is idle.
func pointCodex(ctx context.Context, thread string) error {
	return run(ctx, "codex", "queue", "--thread="+thread, "--message="+pointer)
}
