package store

import (
	"iter"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"
)

// pastAll sorts after whatever follows a prefix in a key. Text has no 0xff byte, but a number may
// have eight, so this allows for three of the largest numbers in a row.
const pastAll = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"

// Range selects rows in the order of their keys.
//
// A scan steps over deleted rows and old versions until Badger compacts them away. So a queue
// keeps the position of its head and scans From there, and a row that changes with every message
// stays out of tables that are scanned often.
type Range struct {
	Prefix  Key
	From    Key // what follows Prefix in the first key, or where that would sort
	Reverse bool
}

// Scan yields what follows the prefix in each key, and the row. The loop may write; it is not
// shown rows that it adds.
func Scan[T any](tx *Tx, r Range) iter.Seq2[Key, T] {
	return func(yield func(Key, T) bool) {
		for k, item := range tx.scan(r) {
			var v T
			if item == nil && !tx.Get(k, &v) || item != nil && !tx.decodeItem(k, item, &v) {
				return
			}
			if !yield(k[len(r.Prefix):], v) {
				return
			}
		}
	}
}

// Keys is Scan without the rows.
func Keys(tx *Tx, r Range) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for k := range tx.scan(r) {
			if !yield(k[len(r.Prefix):]) {
				return
			}
		}
	}
}

// Starting yields, in order, each part that follows table in a key, was written by Str and begins with start.
func Starting(tx *Tx, table Key, start string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range Keys(tx, Range{Prefix: table + Key(start)}) {
			if rest, _ := key.CutStr(); !yield(start + rest) {
				return
			}
		}
	}
}

// All returns every row under prefix. It never returns nil.
func All[T any](tx *Tx, prefix Key) []T {
	rows := []T{}
	for _, v := range Scan[T](tx, Range{Prefix: prefix}) {
		rows = append(rows, v)
	}
	return rows
}

// scan merges Badger's rows with the unsynced ones, for which it yields no item.
func (tx *Tx) scan(r Range) iter.Seq2[Key, *badger.Item] {
	return func(yield func(Key, *badger.Item) bool) {
		start, order := r.Prefix+r.From, 1
		if r.Reverse {
			order = -1
			if r.From == "" {
				start += pastAll
			}
		}
		compare := func(a, b Key) int { return order * strings.Compare(string(a), string(b)) }
		fresh := tx.unsyncedKeys(r.Prefix, func(k Key) bool { return compare(k, start) >= 0 })
		slices.SortFunc(fresh, compare)
		fresh = slices.Compact(fresh)

		emit := func(k Key, item *badger.Item) bool {
			if raw, ok := tx.unsynced(k); ok {
				return raw == nil || tx.err == nil && yield(k, nil)
			}
			return tx.err == nil && yield(k, item)
		}
		var it *badger.Iterator
		tx.read(func() {
			it = tx.snapshot().NewIterator(badger.IteratorOptions{Prefix: []byte(r.Prefix), Reverse: r.Reverse})
		})
		if it == nil {
			return
		}
		defer it.Close()
		for tx.read(func() { it.Seek([]byte(start)) }); tx.err == nil && it.Valid(); tx.read(it.Next) {
			k := Key(it.Item().Key())
			if !tx.checkRead() {
				return
			}
			for ; len(fresh) > 0 && compare(fresh[0], k) <= 0; fresh = fresh[1:] {
				if fresh[0] != k && !emit(fresh[0], nil) {
					return
				}
			}
			if !emit(k, it.Item()) {
				return
			}
		}
		if !tx.checkRead() {
			return
		}
		for _, k := range fresh {
			if !emit(k, nil) {
				return
			}
		}
	}
}

func (tx *Tx) unsyncedKeys(prefix Key, keep func(Key) bool) (keys []Key) {
	if tx.group == nil {
		return nil
	}
	for _, rows := range []map[Key][]byte{tx.group.rows, tx.own.rows} {
		for k := range rows {
			if strings.HasPrefix(string(k), string(prefix)) && keep(k) {
				keys = append(keys, k)
			}
		}
	}
	return keys
}

// LastNum returns the number that follows prefix in the last key that has it, or 0.
func LastNum(tx *Tx, prefix Key) (n uint64) {
	for key := range Keys(tx, Range{Prefix: prefix, Reverse: true}) {
		n, _ = key.CutNum()
		break
	}
	return n
}
