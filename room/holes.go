package room

import (
	"dshnode/node/api"
	"dshnode/node/store"
)

// unbroken reports whether a page that was read from a seq skips no message. Some damage to the store
// leaves no other sign. nth is the place of the message that was read last.
func (r room) unbroken(h head, from uint64, reverse bool, page api.Page, nth uint64) bool {
	count := uint64(len(page.Messages))
	switch {
	case h.Seq == 0: // a link that awaits a snapshot
		return true
	case reverse && count == 0:
		return r.nthAfter(h, from) == h.uncached()+1
	case reverse:
		return nth+count == r.nthAfter(h, from) && (page.More || nth == h.uncached()+1)
	case count == 0:
		return from > h.Last
	}
	adjacent := page.Cursor-from+1 == count // no event lies between them, which saves a scan
	return (adjacent || nth-count == r.nthBefore(h, from)) && (page.More || nth == h.Messages)
}

// uncached is how many messages lie at or below a link's floor.
func (h head) uncached() uint64 {
	if h.Floor == 0 {
		return 0
	}
	return h.Messages - uint64(h.Cached)
}

// nthBefore is the place of the last message before seq, or 0.
func (r room) nthBefore(h head, seq uint64) uint64 {
	for _, m := range store.Scan[glance](r.tx, store.Range{Prefix: r.key(messages), From: store.Key("").Num(seq - 1), Reverse: true}) {
		if m.Seq > h.Floor {
			return m.Nth
		}
		break
	}
	return h.uncached()
}

// nthAfter is the place of the first message after seq that can be read, or of the next to be posted.
func (r room) nthAfter(h head, seq uint64) uint64 {
	if seq < h.Last {
		for _, m := range store.Scan[glance](r.tx, store.Range{Prefix: r.key(messages), From: store.Key("").Num(max(seq, h.Floor) + 1)}) {
			return m.Nth
		}
	}
	return h.Messages + 1
}
