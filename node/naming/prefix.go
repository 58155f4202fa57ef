package naming

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// maxCandidates bounds the ids that an error lists, and so those that a lookup reads.
const maxCandidates = 10

// A prefix has the start that all ids of its kind share, and something more. So no ordinary word is one, and a
// mistyped name finds nothing. A whole id is not one either.
var (
	idPrefix   = regexp.MustCompile(`^[a-z]_[a-z2-7]{1,15}$`)
	nodePrefix = regexp.MustCompile(`^12D3KooW[1-9A-Za-z]{1,43}$`)
)

// Prefix returns ref as the start of an id, if it has the form of one.
func Prefix(ref string) (string, bool) {
	if folded := usertext.Fold(ref); idPrefix.MatchString(folded) {
		return folded, true
	}
	bare := usertext.Trim(ref) // a node's id has letters of both cases
	return bare, nodePrefix.MatchString(bare)
}

// Shortens reports whether ref is a prefix of this id. It says nothing of other ids.
func Shortens(ref, id string) bool {
	prefix, ok := Prefix(ref)
	return ok && strings.HasPrefix(id, prefix)
}

// Number returns the seq of a message that is named as #104, or as 104.
func Number(ref string) (uint64, bool) {
	seq, err := strconv.ParseUint(strings.TrimPrefix(usertext.Fold(ref), "#"), 10, 63)
	return seq, err == nil && seq > 0
}

// ID is a thing that has no name.
type ID string

// Names implements Named.
func (id ID) Names() (string, string) { return string(id), "" }

// Complete finds the one item whose id ref shortens. If there is none, it returns missing, which may be nil. It stops
// reading items once it has enough to list.
func Complete[T Named](items iter.Seq[T], ref, what string, missing error) (T, error) {
	var (
		found, none T
		ids, listed []string
	)
	prefix, ok := Prefix(ref)
	if !ok {
		return none, missing
	}
	for item := range items {
		id, name := item.Names()
		if !strings.HasPrefix(id, prefix) || slices.Contains(ids, id) {
			continue
		}
		if len(ids) == maxCandidates {
			listed = append(listed, "and more")
			break
		}
		if name != "" {
			name = " (" + name + ")"
		}
		found, ids, listed = item, append(ids, id), append(listed, id+name)
	}
	switch len(ids) {
	case 0:
		return none, missing
	case 1:
		return found, nil
	}
	return none, api.Errorf(api.Ambiguous, "more than one %s has an id that starts with %q; give more of one of these: %s",
		what, prefix, strings.Join(listed, ", "))
}

// CompleteID is Complete for bare ids.
func CompleteID(ids iter.Seq[string], ref, what string, missing error) (string, error) {
	id, err := Complete(func(yield func(ID) bool) {
		ids(func(id string) bool { return yield(ID(id)) })
	}, ref, what, missing)
	return string(id), err
}
