package catalog

import (
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

// Workers returns the sessions that a lead has started. It reads the whole catalog.
func Workers(tx *store.Tx, lead string) []Session {
	return slices.DeleteFunc(All(tx), func(s Session) bool { return s.Lead != lead })
}

// ActiveWorkers is Workers without those that are archived.
func ActiveWorkers(tx *store.Tx, lead string) []Session {
	return slices.DeleteFunc(Workers(tx, lead), func(s Session) bool { return s.Archived })
}

// CheckTeamSize refuses one more worker beside these.
func CheckTeamSize(active []Session) error {
	if len(active) >= api.MaxWorkers {
		return api.Errorf(api.Limit, "a lead can have %d workers at once; archive one first, with session_stop or `dshnode session archive`", api.MaxWorkers)
	}
	return nil
}
