//go:build !linux

package store

// flush goes through Badger's memory map, since only Linux promises that a file's sync covers it.
func (w *wal) flush() error { return w.db.Sync() }

// pageIn has nothing to do: large folios are Linux's.
func (*wal) pageIn() {}

// pave is left out, since it mixes writes to a file with writes to its memory map.
func (*wal) pave(int64) {}
