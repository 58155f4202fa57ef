package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

const ledgerRows = 1000 // in one page

// ledger is a page of what an owner keeps that its log does not say: who may ask, and what is on
// its way to whom. It travels as typed rows, so a peer can't store anything that we couldn't read.
type ledger struct {
	Seats   []row[seat]     `json:"seats,omitempty"`
	Queues  []row[queue]    `json:"queues,omitempty"`
	Offers  []row[offer]    `json:"offers,omitempty"`
	Unended []row[tracking] `json:"unended,omitempty"`
}

// row is keyed by a node or a member and, in some tables, a number.
type row[T any] struct {
	ID     string `json:"id"`
	Number uint64 `json:"number,omitempty"`
	Value  T      `json:"value"`
}

func (w row[T]) key(prefix store.Key) store.Key {
	if w.Number == 0 {
		return prefix.Str(w.ID)
	}
	return prefix.Str(w.ID).Num(w.Number)
}

// ledgerCursor holds, for each table, where its next page starts.
type ledgerCursor map[store.Key]store.Key

// ledgerPage returns the next rows, and whether they were the last.
func (r room) ledgerPage(at ledgerCursor) (l ledger, last bool) {
	left := ledgerRows
	l.Seats = nextRows[seat](r, seats, at, &left)
	l.Queues = nextRows[queue](r, queues, at, &left)
	l.Offers = nextRows[offer](r, offers, at, &left)
	l.Unended = nextRows[tracking](r, unended, at, &left)
	return l, left > 0
}

func nextRows[T any](r room, table store.Key, at ledgerCursor, left *int) []row[T] {
	var rows []row[T]
	for key, v := range store.Scan[T](r.tx, store.Range{Prefix: r.key(table), From: at[table]}) {
		if *left == 0 {
			break
		}
		*left--
		w := row[T]{Value: v}
		id, rest := key.CutStr()
		if w.ID = id; rest != "" {
			w.Number, _ = rest.CutNum()
		}
		rows, at[table] = append(rows, w), key+"\x00"
	}
	return rows
}

// adopt stores a page of the ledger in a staged room, and returns how many open deliveries are new
// to it. Storing a page again changes nothing.
func (r room) adopt(l ledger) (opened int) {
	for _, w := range l.Seats {
		w.Value.Told = false
		putRow(r, seats, w, false)
	}
	for _, w := range l.Queues {
		putRow(r, queues, w, false)
	}
	for _, w := range l.Offers {
		w.Value.Number = w.Number // under any other, it would be taken again and again
		putRow(r, offers, w, true)
	}
	h := r.holding()
	for _, w := range l.Unended {
		if r.tx.Has(w.key(r.key(unended))) {
			continue
		}
		putRow(r, unended, w, true)
		opened++
		if w.Value.Hold != notHeld {
			h.All++
		}
		if w.Value.Hold == heldForBudget {
			h.Budget++
			r.tx.Put(r.key(overdraw).Num(w.Number).Str(w.ID), nothing)
		}
	}
	r.tx.Put(r.key(holdings), h)
	return opened
}

func putRow[T any](r room, table store.Key, w row[T], numbered bool) {
	if !isName(w.ID) || numbered != (w.Number != 0) {
		r.tx.Fail(api.Errorf(api.Invalid, "a row of the room is malformed"))
		return
	}
	r.tx.Put(w.key(r.key(table)), w.Value)
}
