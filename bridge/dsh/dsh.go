// Package dsh owns all that we know of DeepSeek Harness: where its files are, the plugin that makes
// its sessions attached sessions, and the format of dsh-chat's rooms.
//
// It promises that installing the plugin changes nothing of the user's but one row of the web
// profile's patch file, and that dsh-chat's store is only ever read. The plugin holds no rules: the
// node decides who is woken, with which words, and what the tools do.
package dsh

import (
	"path/filepath"
	"strings"

	"dshnode/node/api"
)

// Home is DSH's folder.
type Home string

// FindHome finds the folder as DSH does, in an environment that getenv reads.
func FindHome(getenv func(string) string) (Home, error) {
	dir := getenv("DSH_HOME")
	if strings.TrimSpace(dir) == "" {
		dir = "~/.dsh"
	}
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		if getenv("HOME") == "" {
			return "", api.Errorf(api.Invalid, "$HOME is not set; name DeepSeek Harness's folder in DSH_HOME")
		}
		dir = getenv("HOME") + dir[1:]
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Presets returns the folder of the user's presets.
func (h Home) Presets() string { return filepath.Join(string(h), ".agent-presets") }

// Only the web profile gets the plugin. The patch file in the home itself would load it into
// profiles that lack the services it needs, and those would no longer boot.
func (h Home) profile(name string) string { return filepath.Join(string(h), "profiles", "web", name) }
