package claudecode

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"dshnode/engine"
)

// patternSyntax matches what is special in the path of a permission rule.
var patternSyntax = regexp.MustCompile(`[][*?\\]`)

func literal(path string) string { return patternSyntax.ReplaceAllString(path, `\$0`) }

// homeRules keeps Claude Code out of the node's home, which has every room and the node's key, but for reading the
// session's own files. It reads its workspace unasked, also with commands such as grep -r that name no file for a rule
// to match, so every command asks if the home is in there.
func (a *agent) homeRules(overrides object) (args []string) {
	s := a.session
	if s.Home == "" {
		return nil
	}
	resolved, _ := filepath.EvalSymlinks(s.Home) // what isn't there has no other name
	home := cmp.Or(resolved, s.Home)
	closed := []string{"**"}
	if own, err := filepath.Rel(s.Home, s.FilesDir); s.FilesDir != "" && err == nil && filepath.IsLocal(own) {
		closed = allBut(s.Home, own)
	}
	for _, dir := range slices.Compact([]string{s.Home, home}) {
		args = append(args, "--disallowedTools=Edit(/"+literal(dir)+"/**)")
		for _, pattern := range closed {
			args = append(args, "--disallowedTools=Read(/"+literal(dir)+"/"+pattern+")")
		}
	}
	for _, dir := range s.FilesDirs() {
		args = append(args, "--allowedTools=Read(/"+literal(dir)+"/**)")
	}
	if engine.Within(s.Workspace, home) {
		overrides["permissions"] = object{"ask": []string{"Bash"}}
	}
	return args
}

// nameCharacters are all that the node uses in the names that it gives.
const nameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789._"

// allBut returns patterns for everything in dir, now or later, that is not on the way to the folder own or in it. A rule
// that denies outranks any that allows, and no pattern can be negated. So for each folder on the way there is one for
// every place at which another name could first differ, and one for each odd name that is there now.
func allBut(dir, own string) (patterns []string) {
	var above string
	for name := range strings.SplitSeq(own, "/") {
		for i := range name {
			others := strings.ReplaceAll(nameCharacters, name[i:i+1], "")
			patterns = append(patterns, above+literal(name[:i])+"["+others+"]*")
		}
		patterns = append(patterns, above+literal(name)+"?*")
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if e.Name() != name && (strings.HasPrefix(name, e.Name()) || strings.Trim(e.Name(), nameCharacters) != "") {
				patterns = append(patterns, above+literal(e.Name()))
			}
		}
		dir, above = filepath.Join(dir, name), above+literal(name)+"/"
	}
	return patterns
}
