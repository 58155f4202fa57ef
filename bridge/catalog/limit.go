package catalog

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

// Payer returns the session whose MaxTokens holds for s: its lead or, if it has none or that is deleted, s itself.
func Payer(tx *store.Tx, s Session) Session {
	if lead, ok := Load(tx, s.Lead); ok {
		return lead
	}
	return s
}

// Spent counts the tokens of a payer, and of all the workers that it has ever had.
func Spent(tx *store.Tx, payer string) int64 {
	a := ActivityOf(tx, payer)
	return a.Used().Total() + a.ByWorkers
}

// PaidBy returns a payer and its workers. It reads the whole catalog.
func PaidBy(tx *store.Tx, payer string) (team []Session) {
	for s := range From(tx, "") {
		if s.ID == payer || s.Lead == payer {
			team = append(team, s)
		}
	}
	return team
}

// chargeLead keeps a worker's tokens with its lead, where they outlast the worker.
func chargeLead(tx *store.Tx, worker string, tokens int64) {
	s, _ := Load(tx, worker)
	if lead, ok := Load(tx, s.Lead); ok {
		a := ActivityOf(tx, lead.ID)
		a.ByWorkers += tokens
		tx.Put(activities.Str(lead.ID), a)
		tx.Notify(api.TopicSession, lead.ID)
	}
}

// bequeathLimit splits what is left of a deleted lead's limit among its workers, so that deleting it frees none of them.
func bequeathLimit(tx *store.Tx, lead Session) {
	if lead.MaxTokens == 0 {
		return
	}
	workers, left := Workers(tx, lead.ID), max(0, lead.MaxTokens-Spent(tx, lead.ID))
	for _, w := range workers {
		w.MaxTokens, w.Exhausted = max(1, Spent(tx, w.ID)+left/int64(len(workers))), lead.Exhausted
		Save(tx, w)
	}
}
