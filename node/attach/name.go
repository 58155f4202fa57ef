package attach

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// names are those that one message's files have so far, folded.
type names map[string]bool

// take returns the nearest name that a file of this message can have.
func (taken names) take(name string) string {
	const maxExtension = 16
	name = strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(name, "_"))
	if name == "." || name == ".." {
		name = "file"
	}
	extension := filepath.Ext(name)
	if extension == name || len(extension) > maxExtension {
		extension = ""
	}
	stem := strings.TrimSuffix(name, extension)
	for n, end := 1, extension; ; n, end = n+1, fmt.Sprintf("-%d%s", n+1, extension) {
		name = strings.ToValidUTF8(stem[:min(len(stem), api.MaxFileName-len(end))], "") + end
		if folded := usertext.Fold(name); !taken[folded] {
			taken[folded] = true
			return name
		}
	}
}
