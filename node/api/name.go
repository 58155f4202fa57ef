package api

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
	return trim(string(out))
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

// trim also removes the invisible marks that copying and pasting leaves around a word.
func trim(name string) string {
	return strings.TrimFunc(name, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B'
	})
}

// CleanName returns name without surrounding spaces, or an error if it can't be a name. what says
// what is being named, such as "room name".
func CleanName(what, name string) (string, error) {
	name = trim(name)
	switch {
	case !utf8.ValidString(name):
		return "", Errorf(Invalid, "the %s is not valid UTF-8", what)
	case name == "":
		return "", Errorf(Invalid, "the %s is empty", what)
	case utf8.RuneCountInString(name) > MaxName:
		return "", Errorf(Limit, "the %s is longer than the limit of %d characters", what, MaxName)
	case strings.ContainsFunc(name, IsControl):
		return "", Errorf(Invalid, "the %s %q has a control character; remove it", what, name)
	}
	return name, nil
}

// Named is anything that users refer to by id or by name.
type Named interface {
	Names() (id, name string)
}

// Match finds the one item whose id is ref or, failing that, whose name is. It never guesses. what
// is the noun for errors, and hint says where to look when nothing matches.
func Match[T Named](items []T, ref, what, hint string) (T, error) {
	bare := trim(ref)
	for _, item := range items {
		if id, _ := item.Names(); id == bare {
			return item, nil
		}
	}
	return MatchName(items, ref, what, hint)
}

// MatchName is Match by name alone.
func MatchName[T Named](items []T, ref, what, hint string) (T, error) {
	var (
		found, none T
		ids         []string
		want        = Fold(ref)
	)
	for _, item := range items {
		if id, name := item.Names(); Fold(name) == want {
			found, ids = item, append(ids, id)
		}
	}
	switch len(ids) {
	case 0:
		return none, Errorf(NotFound, "there is no %s %q; %s", what, Excerpt(ref, 4*MaxName), hint)
	case 1:
		return found, nil
	}
	return none, Errorf(Ambiguous, "more than one %s is named %q; use one of these ids: %s", what, trim(ref), strings.Join(ids, ", "))
}
