package catalog

import (
	"dshnode/bridge/internal/digest"
	"dshnode/node/api"
	"dshnode/node/store"
)

const occupants = store.Key("b/checkout/") // a checkout's digest, the id of a session that occupies it → true

// Occupies returns the checkout in which the session may take a turn, or "".
func (s Session) Occupies() string {
	if s.Archived || s.Closed {
		return ""
	}
	return s.Checkout
}

func occupantsOf(checkout string) store.Key { return occupants.Str(digest.Of(checkout)) }

// indexCheckout must be called before s is stored.
func indexCheckout(tx *store.Tx, s Session) {
	if was, _ := Load(tx, s.ID); was.Occupies() != "" && was.Occupies() != s.Occupies() {
		tx.Delete(occupantsOf(was.Occupies()).Str(s.ID))
	}
	if s.Occupies() != "" {
		tx.Put(occupantsOf(s.Occupies()).Str(s.ID), true)
	}
}

// Checkouts tells who shares a checkout. It reads each one once, and so serves a single view of the store.
type Checkouts map[string][]Session

// SharedWith returns the titles of at most api.MaxSharers others that occupy the session's checkout.
func (c Checkouts) SharedWith(tx *store.Tx, s Session) (titles []string) {
	checkout := s.Occupies()
	if checkout == "" {
		return nil
	}
	first, known := c[checkout]
	if !known {
		for key := range store.Keys(tx, store.Range{Prefix: occupantsOf(checkout)}) {
			id, _ := key.CutStr()
			if id == s.ID {
				first = append(first, s)
			} else if other, ok := Load(tx, id); ok {
				first = append(first, other)
			}
			if len(first) > api.MaxSharers {
				break
			}
		}
		c[checkout] = first
	}
	for _, other := range first {
		if other.ID != s.ID && len(titles) < api.MaxSharers {
			titles = append(titles, other.Title)
		}
	}
	return titles
}
