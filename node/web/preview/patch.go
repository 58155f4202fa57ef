package preview

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"dshnode/node/usertext"
)

const (
	maxPatch     = 32 << 10 // bytes that are shown
	maxPatchLine = 1 << 10
)

var (
	fileHeader = regexp.MustCompile(`(?m)^diff --git |^--- .*\n\+\+\+ .*\n@@ `)
	opening    = regexp.MustCompile(`^(diff |--- |Index: |From [0-9a-f]{40}|commit [0-9a-f]{40})`)
	// git writes a path's bytes beyond ASCII in octal. A doubled backslash is a real one, and starts no such escape.
	escapes = regexp.MustCompile(`\\\\|(\\[23][0-7]{2})+`)
)

// Patch returns the inert lines that are shown of a patch, given its start, and whether any were cut. The data of binary
// files is left out. For anything else it returns "". Unless a patch is expected it must begin as one, since a log may quote one.
func Patch(head []byte, size int64, expected bool) (text string, cut bool) {
	if !expected && !opening.Match(head) || !fileHeader.Match(head) {
		return "", false
	}
	var (
		shown          strings.Builder
		binary, header bool
	)
	for line := range strings.Lines(string(head)) {
		if binary = binary && !strings.HasPrefix(line, "diff "); binary {
			continue
		}
		binary, cut = line == "GIT binary patch\n", cut || len(line) > maxPatchLine
		if header = strings.HasPrefix(line, "diff --git ") || header && !strings.HasPrefix(line, "@@"); header {
			line = readablePaths(line)
		}
		line = usertext.InertLines(usertext.Excerpt(line, maxPatchLine))
		if shown.Len()+len(line) > maxPatch {
			return shown.String(), true
		}
		shown.WriteString(line)
	}
	return shown.String(), cut || size > int64(len(head))
}

// readablePaths undoes the octal escapes that spell characters.
func readablePaths(line string) string {
	return escapes.ReplaceAllStringFunc(line, func(run string) string {
		if text, err := strconv.Unquote(`"` + run + `"`); err == nil && text != `\` && utf8.ValidString(text) {
			return text
		}
		return run
	})
}
