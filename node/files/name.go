package files

import (
	"cmp"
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

// joiners hold an emoji or a word of some scripts together. Some disks ignore them when they compare names.
const joiners = "\u200c\u200d"

// onDisk returns a form that two names share if they are the same on some disk.
func onDisk(name string) string {
	return usertext.Fold(strings.Map(func(r rune) rune {
		if strings.ContainsRune(joiners, r) {
			return -1
		}
		return r
	}, name))
}

// visible replaces the characters that don't show, but for a joiner between two characters that it could join.
func visible(name string) string {
	runes := []rune(name)
	joinable := func(i int) bool {
		return i >= 0 && i < len(runes) && runes[i] > unicode.MaxASCII && unicode.IsGraphic(runes[i])
	}
	for i, r := range runes {
		if joins := strings.ContainsRune(joiners, r) && joinable(i-1) && joinable(i+1); !joins && !unicode.IsGraphic(r) {
			runes[i] = '_'
		}
	}
	return string(runes)
}

// harmless returns the name under which a file is only a file and, if that is another, why. Most names are that already.
func harmless(name string) (_, why string) {
	shown := visible(name)
	folded := onDisk(shown)
	stem, _, _ := strings.Cut(folded, ".")
	switch {
	case strings.HasPrefix(folded, "."):
		return fit("_"+shown, ""), "a program could load it as settings"
	case strings.HasPrefix(folded, "-"):
		return fit("_"+shown, ""), "a command could take it for an option"
	case slices.Contains(loadedStems, stem) && slices.Contains(loadedExtensions, path.Ext(folded)):
		return fit(shown, ".txt"), "an agent could load it as instructions or settings"
	case shown != name:
		return shown, "it has a character that doesn't show"
	}
	return name, ""
}

// WhyRenamed says why LocalNames has changed a name.
func WhyRenamed(name string) string {
	_, why := harmless(name)
	return cmp.Or(why, "some disks would take it for another file's name")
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
		if !taken[onDisk(name)] {
			names[i], taken[onDisk(name)] = name, true
		}
	}
	for i, f := range files {
		if name, _ := harmless(f.Name); name == f.Name {
			take(i, f.Name)
		}
	}
	for i, f := range files {
		name, _ := harmless(f.Name)
		if names[i] == "" {
			take(i, name)
		}
		for n := 2; names[i] == ""; n++ {
			take(i, fit(strconv.Itoa(n)+"-"+name, ""))
		}
	}
	return names
}
