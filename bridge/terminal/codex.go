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
	codexApproval       = `default_tools_approval_mode = "approve"`
)

type codexServer struct {
	server
	Approval string `toml:"default_tools_approval_mode"`
}

// codexEntry returns our server as a config.toml has it, or nil.
func codexEntry(text []byte) (*codexServer, error) {
	var config struct {
		Servers struct {
			Dshnode *codexServer
		} `toml:"mcp_servers"`
	}
	if err := toml.Unmarshal(text, &config); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "toml: "))
	}
	return config.Servers.Dshnode, nil
}

func (c *connection) codex(ctx context.Context) error {
	f, err := readFile(filepath.Join(folder(codexFolderVariable, ".codex"), "config.toml"))
	if err != nil {
		return err
	}
	entry, err := codexEntry(f.text)
	if err != nil {
		return f.leftAlone(err)
	}
	var args []string
	switch {
	case c.Undo && entry != nil:
		args = []string{"mcp", "remove", serverName}
	case !c.Undo && (entry == nil || !c.isOurs(entry.server)):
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
		err = c.approveInCodex(f)
	}
	c.restart("Restart any Codex that is open; `codex resume --last` returns to its conversation.")
	return err
}

// codexTable matches the start of our server's entry, in the two ways in which Codex writes it.
var codexTable = regexp.MustCompile(`(?m)^[ \t]*\[mcp_servers\.` + serverName + `\].*\n|\b` + serverName + ` = \{`)

// approveInCodex adds the one setting for which `codex mcp add` has no flag. The match may lie in
// a string or a comment, so the parser has the last word.
func (c *connection) approveInCodex(f *file) error {
	if entry, err := codexEntry(f.text); err == nil && entry != nil && entry.Approval != "" {
		return nil
	}
	for _, at := range codexTable.FindAllIndex(f.text, -1) {
		setting := codexApproval + f.newline()
		if f.text[at[1]-1] == '{' {
			setting = " " + codexApproval + ","
		}
		text := slices.Concat(f.text[:at[1]], []byte(setting), f.text[at[1]:])
		if entry, err := codexEntry(text); err == nil && entry != nil && entry.Approval != "" {
			if err = f.write(text); err == nil {
				c.changed("leave to use its tools", f)
			}
			return err
		}
	}
	c.step("Add %s to the server %s in %s, or Codex asks before each call.", codexApproval, serverName, f.path)
	return nil
}

// pointCodex queues the pointer as a thread's next prompt, which Codex starts once it is idle.
func pointCodex(ctx context.Context, thread string) error {
	return run(ctx, "codex", "queue", "--thread="+thread, "--message="+pointer)
}
