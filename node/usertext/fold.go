// Package usertext handles what people and peers have typed: it folds a name for comparing, reads a count,
// cuts a text short, and makes one harmless to show. It imports nothing of the project's.
package usertext

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold returns the form in which names are compared: compatibility-normalised, case-folded and
// without surrounding spaces.
func Fold(name string) string {
	// Searches fold whole histories, and the Unicode tables are slow. Nothing combines with an ASCII
	// character from the left, so only the other runs need them, each with the character before it.
	out := make([]byte, 0, len(name))
	for i := 0; i < len(name); {
		end := i + 1
		for end < len(name) && name[end] >= utf8.RuneSelf {
			end++
		}
		switch c := name[i]; {
		case end > i+1 || c >= utf8.RuneSelf:
			out = append(out, foldRun(name[i:end])...)
		case 'A' <= c && c <= 'Z':
			out = append(out, c-'A'+'a')
		default:
			out = append(out, c)
		}
		i = end
	}
	return Trim(string(out))
}

// foldRun gives cases.Fold its Cherokee letters in one case, because it swaps their two.
func foldRun(s string) string {
	return norm.NFKC.String(cases.Fold().String(strings.Map(lowerCherokee, norm.NFKC.String(s))))
}

func lowerCherokee(r rune) rune {
	if unicode.Is(unicode.Cherokee, r) {
		return unicode.ToLower(r)
	}
	return r
}

// Trim removes the spaces and the invisible marks that copying and pasting leaves around a word.
func Trim(name string) string {
	return strings.TrimFunc(name, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B'
	})
}
