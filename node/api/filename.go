package api

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"dshnode/node/usertext"
)

// FreeFileName mends a name so that CheckFileName takes it, and numbers it if one of taken is the same on some disk.
func FreeFileName(name string, taken []File) string {
	const longestExtension = 20
	name = strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(name, "_"))
	if name == "" || name == "." || name == ".." {
		name = "file"
	}
	extension := path.Ext(name)
	if extension == name || len(extension) > longestExtension {
		extension = ""
	}
	stem := strings.TrimSuffix(name, extension)
	for n := 1; ; n++ {
		tail := extension
		if n > 1 {
			tail = "-" + strconv.Itoa(n) + extension
		}
		name = strings.ToValidUTF8(stem[:min(len(stem), MaxFileName-len(tail))], "") + tail
		folded := usertext.Fold(name)
		if !slices.ContainsFunc(taken, func(f File) bool { return usertext.Fold(f.Name) == folded }) {
			return name
		}
	}
}
