package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
)

const (
	ownerStateRows = 1000 // in one page
	stallRows      = 8    // the rows that the report of a stall is as large as
)

// stagedCopy is a whole room that is being built under a prefix of its own, in a transfer or a repair.
// No record leads to it yet, and it can reach nothing but its own rows: its events are long past, and
// must wake or change nothing.
type stagedCopy struct {
	tx     *store.Tx
	prefix string
	log    timeline.Log
}

func newStagedCopy(tx *store.Tx, prefix string) stagedCopy {
	return stagedCopy{tx, prefix, timeline.OpenLog(tx, prefix, timeline.Unobserved)}
}

func (r stagedCopy) key(table store.Key) store.Key { return table.Str(r.prefix) }

// ownerState is a page of what an owner keeps that its log does not say: who may ask, and what is on
// its way to whom. It travels as typed rows, so a peer can't store anything that we couldn't read.
type ownerState struct {
	Nodes  []row[memberNode] `json:"seats,omitempty"`
	Queues []row[offerQueue] `json:"queues,omitempty"`
	Offers []row[offer]      `json:"offers,omitempty"`
	Open   []row[tracking]   `json:"unended,omitempty"`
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

// ownerStateCursor has, for each table, where its next page starts.
type ownerStateCursor map[store.Key]store.Key

// statePage returns the next rows, and whether they were the last.
func (r frozenOwner) statePage(at ownerStateCursor) (l ownerState, last bool) {
	left := ownerStateRows
	l.Nodes = nextRows[memberNode](r, memberNodes, at, &left)
	l.Queues = nextRows[offerQueue](r, offerQueues, at, &left)
	l.Offers = nextRows[offer](r, offers, at, &left)
	l.Open = nextRows[tracking](r, openDeliveries, at, &left)
	return l, left > 0
}

func nextRows[T any](r frozenOwner, table store.Key, at ownerStateCursor, left *int) []row[T] {
	var rows []row[T]
	for key, v := range store.Scan[T](r.tx, store.Range{Prefix: r.key(table), From: at[table]}) {
		if *left <= 0 {
			break
		}
		if *left--; holdsStall(v) {
			*left -= stallRows
		}
		w := row[T]{Value: v}
		id, rest := key.CutStr()
		if w.ID = id; rest != "" {
			w.Number, _ = rest.CutNum()
		}
		rows, at[table] = append(rows, w), key+"\x00"
	}
	return rows
}

func holdsStall(row any) bool {
	o, isOffer := row.(offer)
	return isOffer && o.Stall != nil
}

// adopt stores a page of the owner's state, and returns how many open deliveries are new to it. Storing a
// page again changes nothing.
func (r stagedCopy) adopt(l ownerState) (opened int) {
	for _, w := range l.Nodes {
		w.Value.Told = false
		putRow(r, memberNodes, w, false)
	}
	for _, w := range l.Queues {
		putRow(r, offerQueues, w, false)
	}
	for _, w := range l.Offers {
		w.Value.Number = w.Number // under any other, it would be taken again and again
		putRow(r, offers, w, true)
	}
	h, _ := store.Get[heldCounts](r.tx, r.key(heldTotals))
	for _, w := range l.Open {
		if r.tx.Has(w.key(r.key(openDeliveries))) {
			continue
		}
		putRow(r, openDeliveries, w, true)
		opened++
		if w.Value.Hold != notHeld {
			h.All++
		}
		if w.Value.Hold == heldForBudget {
			h.Budget++
			r.tx.Put(r.key(overBudget).Num(w.Number).Str(w.ID), nothing)
		}
	}
	r.tx.Put(r.key(heldTotals), h)
	return opened
}

func putRow[T any](r stagedCopy, table store.Key, w row[T], numbered bool) {
	if !isName(w.ID) || numbered != (w.Number != 0) {
		r.tx.Fail(api.Errorf(api.Invalid, "a row of the room is malformed"))
		return
	}
	r.tx.Put(w.key(r.key(table)), w.Value)
}
