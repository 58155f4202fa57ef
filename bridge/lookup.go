package bridge

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

const titles = store.Key("b/title/") // a folded title's digest, session id → true

// preference says which sessions a title means when archived and active ones share it.
type preference int

const (
	preferActive preference = iota
	preferArchived
	onlyActive // for peers, who may not learn the titles of archived sessions
)

func titled(title string) store.Key { return titles.Str(digest(api.Fold(title))) }

func find(tx *store.Tx, ref string) (session, error) {
	return lookup(tx, ref, api.LookupAuto, preferActive)
}

// lookup finds the one session that ref names. An open session wins a title from a closed one. Its
// cost doesn't grow with the catalog.
func lookup(tx *store.Tx, ref string, mode api.Lookup, prefer preference) (session, error) {
	const hint = "see `dshnode session list`"
	if mode != api.LookupName {
		if s, ok := loadSession(tx, api.Fold(ref)); ok {
			return s, nil
		}
	}
	if mode == api.LookupID {
		return session{}, api.Errorf(api.NotFound, "there is no session with the id %q; %s", api.Excerpt(ref, api.MaxName), hint)
	}
	var preferred, others []session
	for _, s := range withTitle(tx, ref) {
		if s.Archived == (prefer == preferArchived) {
			preferred = append(preferred, s)
		} else {
			others = append(others, s)
		}
	}
	if len(preferred) == 0 && prefer != onlyActive {
		preferred = others
	}
	if slices.ContainsFunc(preferred, func(s session) bool { return !s.Closed }) {
		preferred = slices.DeleteFunc(preferred, func(s session) bool { return s.Closed })
	}
	return api.MatchName(preferred, ref, "session", hint)
}

func withTitle(tx *store.Tx, title string) (all []session) {
	for key := range store.Keys(tx, store.Range{Prefix: titled(title)}) {
		id, _ := key.CutStr()
		s, _ := loadSession(tx, id)
		all = append(all, s)
	}
	return all
}
