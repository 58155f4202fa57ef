package catalog

import (
	"iter"
	"slices"
	"sync"
	"unicode/utf8"

	"dshnode/bridge/internal/digest"
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const titles = store.Key("b/title/") // a folded title's digest, session id → true

// Preference says what a lookup makes of archived sessions.
type Preference int

// The preferences. An id finds an archived session under all but ActiveOnly.
const (
	PreferActive   Preference = iota // a title means an archived session only if no active one has it
	PreferArchived                   // the other way round
	ActiveTitles                     // a title never means an archived session
	ActiveOnly                       // nor does an id
)

func titled(title string) store.Key { return titles.Str(digest.Of(usertext.Fold(title))) }

// Find returns the session with this id, title or prefix, and prefers an active one.
func Find(tx *store.Tx, ref string) (Session, error) {
	return Lookup(tx, ref, api.LookupAuto, PreferActive)
}

const hint = "see `dshnode session list`"

// Lookup finds the one session that ref names. An open session wins a title from a closed one, and any title wins over a
// prefix. Its cost doesn't grow with the catalog.
func Lookup(tx *store.Tx, ref string, mode api.Lookup, prefer Preference) (Session, error) {
	s, missing := lookupExact(tx, ref, mode, prefer)
	if api.CodeOf(missing) != api.NotFound || mode == api.LookupName || mode != api.LookupID && len(WithTitle(tx, ref)) > 0 {
		return s, missing
	}
	s, err := naming.Complete(starting(tx, ref, func(Session) bool { return true }), ref, "session", missing)
	if s.Archived && prefer == ActiveOnly {
		return Session{}, missing
	}
	return s, err
}

// starting yields those that count of the sessions whose ids ref shortens.
func starting(tx *store.Tx, ref string, counts func(Session) bool) iter.Seq[Session] {
	return func(yield func(Session) bool) {
		prefix, _ := naming.Prefix(ref)
		for id := range store.Starting(tx, sessions, prefix) {
			if s, _ := Load(tx, id); counts(s) && !yield(s) {
				return
			}
		}
	}
}

func lookupExact(tx *store.Tx, ref string, mode api.Lookup, prefer Preference) (Session, error) {
	if mode != api.LookupName {
		if s, ok := Load(tx, usertext.Fold(ref)); ok && (!s.Archived || prefer != ActiveOnly) {
			return s, nil
		}
	}
	if mode == api.LookupID {
		return Session{}, api.Errorf(api.NotFound, "there is no session with the id %q; %s", usertext.Excerpt(ref, api.MaxName), hint)
	}
	var preferred, others []Session
	for _, s := range WithTitle(tx, ref) {
		if s.Archived == (prefer == PreferArchived) {
			preferred = append(preferred, s)
		} else {
			others = append(others, s)
		}
	}
	if len(preferred) == 0 && (prefer == PreferActive || prefer == PreferArchived) {
		preferred = others
	}
	if slices.ContainsFunc(preferred, func(s Session) bool { return !s.Closed }) {
		preferred = slices.DeleteFunc(preferred, func(s Session) bool { return s.Closed })
	}
	return MatchTitle(tx, preferred, ref, hint)
}

// Companions returns, in order, the ids of this node's sessions that share a room with a peer.
type Companions func(tx *store.Tx, peer string) []string

// LookupFor is Lookup for a peer of the node self. A peer may not learn the titles of archived sessions, and
// the errors name no session that it may not list. Nor does a prefix count any, or it could find them all by trying.
func LookupFor(tx *store.Tx, self api.NodeRef, peer api.Peer, companions Companions, ref string, mode api.Lookup) (Session, error) {
	s, err := lookupExact(tx, ref, mode, ActiveTitles)
	switch code := api.CodeOf(err); {
	case code == api.NotFound && mode != api.LookupName:
		shared := sync.OnceValue(func() []string { return companions(tx, peer.ID) })
		listed := func(s Session) bool {
			return !s.Archived && (peer.Has(api.GrantListSessions) || slices.Contains(shared(), s.ID))
		}
		return naming.Complete(starting(tx, ref, listed), ref, "session", NotFoundOn(self, ref))
	case code == api.NotFound:
		err = NotFoundOn(self, ref)
	case code == api.Ambiguous && !peer.Has(api.GrantListSessions):
		err = api.Errorf(api.Ambiguous, "more than one session on %s is named %q; ask its person for the id of the one that you mean",
			self.Name, usertext.Excerpt(ref, 4*api.MaxName))
	}
	return s, err
}

// NotFoundOn is the error that tells a peer that the node self has no such session.
func NotFoundOn(self api.NodeRef, ref string) error {
	return api.Errorf(api.NotFound, "there is no session %q on %s; give its whole title or its id, which its person can tell you",
		usertext.Excerpt(ref, 4*api.MaxName), self.Name)
}

// CheckMode refuses a lookup mode that doesn't exist.
func CheckMode(mode api.Lookup) error {
	if mode != "" && mode != api.LookupAuto && mode != api.LookupID && mode != api.LookupName {
		return api.Errorf(api.Invalid, "there is no lookup mode %q; use auto, id or name", usertext.Excerpt(string(mode), api.MaxName))
	}
	return nil
}

// CheckRef refuses what could name no session on any node.
func CheckRef(ref string, mode api.Lookup) error {
	if err := CheckMode(mode); err != nil {
		return err
	}
	if len(ref) > api.MaxDetail || !utf8.ValidString(ref) || usertext.Fold(ref) == "" {
		return api.Errorf(api.Invalid, "that is not a session's id or title; see `dshnode session list`")
	}
	return nil
}

// WithTitle returns every session that has this title.
func WithTitle(tx *store.Tx, title string) (all []Session) {
	for key := range store.Keys(tx, store.Range{Prefix: titled(title)}) {
		id, _ := key.CutStr()
		s, _ := Load(tx, id)
		all = append(all, s)
	}
	return all
}
