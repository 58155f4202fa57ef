package api

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"dshnode/node/usertext"
)

// extension is the end of a name that says what kind of file it is. A compressor's includes that of the file inside.
var extension = regexp.MustCompile(`(?is)^.+?((?:\.[a-z][a-z0-9]{0,7})?\.(?:gz|bz2|xz|zst|lz|lz4|lzma|br|z)|\.[^.]{0,16})$`)

// FreeFileNames returns the names under which files can go with one message: CheckFiles takes them. A name that can be had goes
// to the first file that was given it, and never to one that was mended or numbered.
func FreeFileNames(given []string) []string {
	names, taken := make([]string, len(given)), map[string]bool{}
	take := func(i int, name string) {
		if folded := usertext.Fold(name); !taken[folded] {
			names[i], taken[folded] = name, true
		}
	}
	for i, name := range given {
		if CheckFileName(name) == nil {
			take(i, name)
		}
	}
	for i, name := range given {
		for n := 1; names[i] == ""; n++ {
			take(i, nthFileName(name, n))
		}
	}
	return names
}

// nthFileName mends a name so that CheckFileName takes it and, unless n is 1, numbers it.
func nthFileName(name string, n int) string {
	name = strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(name, "_"))
	if name == "" || name == "." || name == ".." {
		name = "file"
	}
	tail := ""
	if found := extension.FindStringSubmatch(name); found != nil {
		tail = found[1]
	}
	stem := strings.TrimSuffix(name, tail)
	if n > 1 {
		tail = "-" + strconv.Itoa(n) + tail
	}
	return strings.ToValidUTF8(stem[:min(len(stem), MaxFileName-len(tail))], "") + tail
}

// TellRenamed returns a warning for the sender of the files at paths whose names are not the given ones, or "".
func TellRenamed(paths, given, names []string) string {
	const told = 10
	var changes []string
	for i, name := range names {
		if name != given[i] {
			changes = append(changes, fmt.Sprintf("%q is attached as %q", usertext.Excerpt(paths[i], MaxFileName), name))
		}
	}
	if len(changes) > told {
		changes = append(changes[:told], fmt.Sprintf("and %d more are renamed", len(changes)-told))
	}
	return strings.Join(changes, ", ")
}
