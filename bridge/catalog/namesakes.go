package catalog

import (
	"errors"
	"strings"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const maxDescribed = 10 // namesakes in one error; the others have only their ids

// namesakesError reads as the error that lists bare ids, which is all that an agent or a peer may be told.
type namesakesError struct{ bare, described error }

func (e namesakesError) Error() string { return e.bare.Error() }
func (e namesakesError) Unwrap() error { return e.bare }

// MatchTitle picks the one session out of those that have the title ref.
func MatchTitle(tx *store.Tx, titled []Session, ref, hint string) (Session, error) {
	found, err := naming.MatchName(titled, ref, "session", hint)
	if api.CodeOf(err) != api.Ambiguous {
		return found, err
	}
	list := make([]string, len(titled))
	for i, s := range titled {
		if list[i] = s.ID; i < maxDescribed {
			list[i] += " (" + marks(tx, s) + ")"
		}
	}
	return found, namesakesError{err, api.Errorf(api.Ambiguous, "more than one %s is named %q; use one of these ids: %s",
		"session", usertext.Trim(ref), strings.Join(list, ", "))}
}

func marks(tx *store.Tx, s Session) string {
	all := []string{s.Engine, usertext.InertExcerpt(s.Workspace, api.MaxDetail), s.Created.Local().Format("2006-01-02 15:04")}
	if lead, ok := Load(tx, s.Lead); ok {
		all = append(all, "worker of "+lead.Title)
	}
	if s.Archived {
		all = append(all, "archived")
	}
	return strings.Join(all, ", ")
}

// TellApart adds to the error for a shared title what tells its sessions apart. It is only for those who manage the node.
func TellApart(err error) error {
	if e, ok := errors.AsType[namesakesError](err); ok {
		return e.described
	}
	return err
}
