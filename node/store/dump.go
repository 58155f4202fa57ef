package store

// Dump gives every row of one snapshot, as it is stored. The slices last only for the call. Close
// waits for it, so row must not block once the node is stopping.
func (s *Store) Dump(row func(key, value []byte) error) error {
	return s.View(func(tx *Tx) error { return tx.Dump(row) })
}

// Dump is Store.Dump for the snapshot of a View.
func (tx *Tx) Dump(row func(key, value []byte) error) error {
	for key, item := range tx.scan(Range{}) {
		if err := item.Value(func(value []byte) error { return row([]byte(key), value) }); err != nil {
			return err
		}
	}
	return nil
}

// Loader puts the rows of a Dump into a store, in few updates. They may be of an older format, so
// open the store again before using it.
type Loader struct {
	Store *Store
	rows  [][2][]byte
	size  int
}

// Row adds a row or, with a nil value, deletes it. It keeps the slices until it is written.
func (l *Loader) Row(key, value []byte) error {
	l.rows = append(l.rows, [2][]byte{key, value})
	if l.size += len(key) + len(value); l.size < maxBatch {
		return nil
	}
	return l.Flush()
}

// Flush writes the rows that are still in memory.
func (l *Loader) Flush() error {
	for len(l.rows) > 0 {
		var done int
		if err := l.Store.Update(func(tx *Tx) error {
			for done = 0; done < len(l.rows) && !tx.Full(); done++ {
				tx.write(Key(l.rows[done][0]), l.rows[done][1])
			}
			return nil
		}); err != nil {
			return err
		}
		l.rows = l.rows[done:]
	}
	l.rows, l.size = nil, 0
	return nil
}
