package preview

import (
	"regexp"
	"strings"

	"dshnode/node/usertext"
)

const (
	maxPatch     = 32 << 10 // bytes that are shown
	maxPatchLine = 1 << 10
)

var (
	fileHeader = regexp.MustCompile(`(?m)^diff --git |^--- .*\n\+\+\+ .*\n@@ `)
	opening    = regexp.MustCompile(`^(diff |--- |Index: |From [0-9a-f]{40}|commit [0-9a-f]{40})`)
)

// Patch returns the inert lines that are shown of a patch, given its start, and whether any were cut. The data of binary
// files is left out. For anything else it returns "". Unless a patch is expected it must begin as one, since a log may quote one.
func Patch(head []byte, size int64, expected bool) (text string, cut bool) {
	if !expected && !opening.Match(head) || !fileHeader.Match(head) {
		return "", false
	}
	var (
		shown  strings.Builder
		binary bool
	)
	for line := range strings.Lines(string(head)) {
		if binary = binary && !strings.HasPrefix(line, "diff "); binary {
			continue
		}
		binary, cut = line == "GIT binary patch\n", cut || len(line) > maxPatchLine
		line = usertext.InertLines(usertext.Excerpt(line, maxPatchLine))
		if shown.Len()+len(line) > maxPatch {
			return shown.String(), true
		}
		shown.WriteString(line)
	}
	return shown.String(), cut || size > int64(len(head))
}
