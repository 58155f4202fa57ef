package store

import (
	"encoding/binary"
	"strings"
)

// Key is a row's key, or the prefix of several. Build one from a table's constant:
//
//	const messages = store.Key("r/msg/")
//	messages.Str(room).Num(seq)
//
// Every part is terminated or has a fixed width, so no key is the prefix of its sibling.
type Key string

// Str appends a part, which must hold no zero byte. Ids and checked names never do.
func (k Key) Str(part string) Key { return k + Key(part) + "\x00" }

// Num appends a number so that keys sort as numbers do.
func (k Key) Num(n uint64) Key {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], n)
	return k + Key(b[:])
}

// CutStr splits off the first part of k, which Str wrote.
func (k Key) CutStr() (string, Key) {
	part, rest, _ := strings.Cut(string(k), "\x00")
	return part, Key(rest)
}

// CutNum splits off the first part of k, which Num wrote.
func (k Key) CutNum() (uint64, Key) {
	return binary.BigEndian.Uint64([]byte(k[:8])), k[8:]
}
