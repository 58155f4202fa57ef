// Package naming has the rules for names: which ones a thing may have, and how a user finds it by its name or id.
package naming

import (
	"slices"
	"strings"
	"unicode/utf8"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// Clean returns name without surrounding spaces, or an error if it can't be a name. what says
// what is being named, such as "room name".
func Clean(what, name string) (string, error) {
	name = usertext.Trim(name)
	switch {
	case !utf8.ValidString(name):
		return "", api.Errorf(api.Invalid, "the %s is not valid UTF-8", what)
	case name == "":
		return "", api.Errorf(api.Invalid, "the %s is empty", what)
	case utf8.RuneCountInString(name) > api.MaxName:
		return "", api.Errorf(api.Limit, "the %s is longer than the limit of %d characters", what, api.MaxName)
	case strings.ContainsFunc(name, usertext.IsControl):
		return "", api.Errorf(api.Invalid, "the %s %q has a control character; remove it", what, name)
	}
	return name, nil
}

// Named is anything that users refer to by id or by name.
type Named interface {
	Names() (id, name string)
}

// Match finds the one item whose id is ref or, failing that, whose name is or, failing that too, whose id ref
// shortens. It never guesses. what is the noun for errors, and hint says where to look when nothing matches.
func Match[T Named](items []T, ref, what, hint string) (T, error) {
	bare := usertext.Trim(ref)
	for _, item := range items {
		if id, _ := item.Names(); id == bare {
			return item, nil
		}
	}
	item, err := MatchName(items, ref, what, hint)
	if api.CodeOf(err) == api.NotFound {
		return Complete(slices.Values(items), ref, what, err)
	}
	return item, err
}

// MatchName is Match by name alone.
func MatchName[T Named](items []T, ref, what, hint string) (T, error) {
	var (
		found, none T
		ids         []string
		want        = usertext.Fold(ref)
	)
	for _, item := range items {
		if id, name := item.Names(); usertext.Fold(name) == want {
			found, ids = item, append(ids, id)
		}
	}
	switch len(ids) {
	case 0:
		return none, api.Errorf(api.NotFound, "there is no %s %q; %s", what, usertext.Excerpt(ref, 4*api.MaxName), hint)
	case 1:
		return found, nil
	}
	return none, api.Errorf(api.Ambiguous, "more than one %s is named %q; use one of these ids: %s", what, usertext.Trim(ref), strings.Join(ids, ", "))
}
