package files

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// An agent's program loads a file as instructions or settings if its name starts with one of these words and a dot, and
// ends in one of these extensions: CLAUDE.local.md, AGENTS.override.md, opencode.jsonc.
var (
	loadedStems = []string{
		"agent", "agents", "claude", "codex", "context", "conventions", "copilot-instructions", "crush", "dsh", "gemini",
		"gemini-extension", "mcp", "memory", "opencode", "qwen", "skill", "warp",
	}
	loadedExtensions = []string{".md", ".json", ".jsonc", ".toml", ".yaml", ".yml"}
)

// harmless returns the name under which a file is only a file. Most names are that already.
func harmless(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) { // some disks ignore these when they compare names
			return '_'
		}
		return r
	}, name)
	folded := usertext.Fold(name)
	stem, _, _ := strings.Cut(folded, ".")
	switch {
	case strings.HasPrefix(folded, "."), strings.HasPrefix(folded, "-"): // settings, or an option to a script's command
		return fit("_"+name, "")
	case slices.Contains(loadedStems, stem) && slices.Contains(loadedExtensions, path.Ext(folded)):
		return fit(name, ".txt")
	}
	return name
}

// fit joins the two, and shortens the first so that a disk takes the name.
func fit(start, end string) string {
	return strings.ToValidUTF8(start[:min(len(start), api.MaxFileName-len(end))], "") + end
}

// LocalNames returns the names for copies of files outside the store. No program loads one by itself, no two are the same
// on any disk, and a name that needs no change is never the one to give way.
func LocalNames(files []api.File) []string {
	names, taken := make([]string, len(files)), map[string]bool{}
	take := func(i int, name string) {
		if !taken[usertext.Fold(name)] {
			names[i], taken[usertext.Fold(name)] = name, true
		}
	}
	for i, f := range files {
		if harmless(f.Name) == f.Name {
			take(i, f.Name)
		}
	}
	for i, f := range files {
		if names[i] == "" {
			take(i, harmless(f.Name))
		}
		for n := 2; names[i] == ""; n++ {
			take(i, fit(strconv.Itoa(n)+"-"+harmless(f.Name), ""))
		}
	}
	return names
}
