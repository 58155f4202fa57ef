package terminal

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// hookMark ends our hooks' commands, by which they are known wherever the program has moved.
const hookMark = " # added by dshnode connect"

// hookEntry is a hook in the settings of Claude Code, Codex or Gemini CLI, which share one form.
type hookEntry struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"` // in seconds, but for Gemini CLI in milliseconds

	Name string `json:"name,omitempty"` // what Gemini CLI calls it

	AsyncRewake   bool   `json:"asyncRewake,omitempty"`
	RewakeMessage string `json:"rewakeMessage,omitempty"` // or Claude Code tells the model of a "blocking error"
	RewakeSummary string `json:"rewakeSummary,omitempty"` // what its user sees
}

type hookGroup struct {
	Hooks []hookEntry `json:"hooks"`
}

// hookCommand is the shell's command for `dshnode hook`.
func (c *connection) hookCommand(args string) string {
	return shellQuote(c.Executable) + " --home=" + shellQuote(c.Home) + " hook " + args
}

// awaitedHook is one that the program waits for. It never exits 2, which would refuse a prompt or repeat a turn.
func (c *connection) awaitedHook(args string, timeout int) hookEntry {
	return hookEntry{Type: "command", Command: c.hookCommand(args) + " || true" + hookMark, Timeout: timeout}
}

// setHooks leaves exactly these hooks of ours on an event or, in an undo, none. The user's own stay.
func (c *connection) setHooks(d *document, event string, want ...hookEntry) {
	groups := find(&d.root, "hooks", event)
	var have []hookEntry
	for _, group := range elements(groups) {
		have = append(have, slices.DeleteFunc(decode[hookGroup](&group).Hooks, isUsersHook)...)
	}
	if !c.Undo && slices.Equal(have, want) {
		return
	}
	emptied := d.drop(groups, func(group *hujson.Value) bool {
		return d.drop(find(group, "hooks"), func(h *hujson.Value) bool { return !isUsersHook(decode[hookEntry](h)) })
	})
	if !c.Undo {
		d.push(hookGroup{want}, "hooks", event)
	} else if emptied {
		d.unset("hooks", event)
	}
}

// changesHooks reports whether edit changes a document's hooks. Nothing is saved.
func changesHooks(d *document, edit func(*document)) bool {
	hooks := func() []byte {
		if v := find(&d.root, "hooks"); v != nil {
			return v.Pack()
		}
		return nil
	}
	before := hooks()
	edit(d)
	return !bytes.Equal(before, hooks())
}

func isUsersHook(h hookEntry) bool { return !strings.HasSuffix(h.Command, hookMark) }

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
