package timeline

import (
	"cmp"
	"iter"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
)

const (
	defaultPage = 50
	maxPage     = 10_000
	// PageBytes ends a page of messages.
	PageBytes = 1 << 20
)

// PageRequest selects a page of messages, as api.Read does.
type PageRequest struct {
	After      *uint64 `json:"after,omitempty"`
	Before     uint64  `json:"before,omitempty"`
	Limit      int     `json:"limit,omitempty"`
	Happenings bool    `json:"happenings,omitempty"`
	Since      int64   `json:"since,omitempty"` // with After: and from this time on, in microseconds since 1970
	// Threads, if it is set, is all that the page may have. It then has no happenings.
	Threads api.Threads `json:"threads,omitempty"`
}

func (req PageRequest) limit() int { return min(cmp.Or(max(req.Limit, 0), defaultPage), maxPage) }

// Page returns a page of the messages that the view has.
func (r Reader) Page(req PageRequest) api.Page {
	h := r.Head()
	if req.Since > 0 && req.After != nil {
		req.After = new(max(*req.After, r.SeqBefore(req.Since)))
	}
	if req.Threads != "" {
		return r.threadPage(h, req)
	}
	page := r.messagePage(h, req)
	if !req.Happenings {
		return page
	}
	after, upTo := h.Floor, h.Seq
	if req.Before != 0 {
		upTo = req.Before - 1
	}
	switch {
	case req.After != nil && page.More:
		after, upTo = *req.After, page.Cursor
	case req.After != nil:
		after = *req.After
	case page.More:
		after = page.Messages[0].Seq
	}
	page.Happenings, page.Head = r.HappeningsBetween(after, upTo), h.Seq
	if n := len(page.Happenings); n > 0 && req.After != nil {
		page.Cursor = max(page.Cursor, page.Happenings[n-1].Seq) // so that a follower gets each once
	}
	return page
}

// SeqBefore returns the cursor after which the view's messages are from a time on. It bisects, and so takes the
// owner's clock never to have gone back across that time.
func (v View) SeqBefore(micros int64) uint64 {
	h := v.Head()
	low, high := h.Floor, h.Last // every message up to low is earlier, and none after high is
	for low < high {
		middle, earlier := low+(high-low)/2, false
		for m := range v.MessagesFrom(middle+1, high) {
			if earlier = m.At < micros; earlier {
				low = m.Seq
			}
			break
		}
		if !earlier {
			high = middle
		}
	}
	return low
}

func (r Reader) messagePage(h Head, req PageRequest) api.Page {
	page := api.Page{Messages: []api.Message{}}
	var (
		from  uint64
		found iter.Seq[Message]
	)
	switch {
	case req.After != nil && *req.After >= h.Last:
		page.Cursor = *req.After
		return page
	case req.After != nil:
		page.Cursor, from = *req.After, max(*req.After, h.Floor)+1
		found = r.MessagesFrom(from, h.Last)
	case req.Before != 0:
		from = req.Before - 1
		found = r.MessagesBack(from)
	default:
		from = h.Last
		found = r.MessagesBack(from)
	}
	reverse := req.After == nil
	limit, size := req.limit(), 0
	var nth uint64
	if reverse || h.Last-from > uint64(limit) {
		page.Messages = make([]api.Message, 0, min(limit, PageBytes/512))
	}
	for m := range found {
		if m.Seq <= h.Floor {
			break
		}
		if page.More = len(page.Messages) == limit || size > PageBytes; page.More {
			break
		}
		shown := r.Show(m)
		size += WireSize(shown)
		page.Messages = append(page.Messages, shown)
		page.Cursor, nth = max(page.Cursor, m.Seq), m.Nth
	}
	if !r.unbroken(h, from, reverse, page, nth) {
		r.tx.Doubt()
	}
	if reverse {
		slices.Reverse(page.Messages)
	}
	return page
}

// unbroken reports whether a page that was read from a seq skips no message. Some damage to the store
// leaves no other sign. nth is the place of the message that was read last.
func (v View) unbroken(h Head, from uint64, reverse bool, page api.Page, nth uint64) bool {
	count := uint64(len(page.Messages))
	switch {
	case h.Seq == 0: // a cache that awaits a snapshot
		return true
	case reverse && count == 0:
		return v.nthAfter(h, from) == h.uncached()+1
	case reverse:
		return nth+count == v.nthAfter(h, from) && (page.More || nth == h.uncached()+1)
	case count == 0:
		return from > h.Last
	}
	adjacent := page.Cursor-from+1 == count // no event lies between them, which saves a scan
	return (adjacent || nth-count == v.nthBefore(h, from)) && (page.More || nth == h.Messages)
}

// uncached is how many messages lie at or below a cache's floor.
func (h Head) uncached() uint64 {
	if h.Floor == 0 {
		return 0
	}
	return h.Messages - uint64(h.Cached)
}

// nthBefore is the place of the last message before seq, or 0.
func (v View) nthBefore(h Head, seq uint64) uint64 {
	for _, m := range store.Scan[Header](v.tx, store.Range{Prefix: v.key(messages), From: store.Key("").Num(seq - 1), Reverse: true}) {
		if m.Seq > h.Floor {
			return m.Nth
		}
		break
	}
	return h.uncached()
}

// nthAfter is the place of the first message after seq that can be read, or of the next to be posted.
func (v View) nthAfter(h Head, seq uint64) uint64 {
	if seq < h.Last {
		for _, m := range store.Scan[Header](v.tx, store.Range{Prefix: v.key(messages), From: store.Key("").Num(max(seq, h.Floor) + 1)}) {
			return m.Nth
		}
	}
	return h.Messages + 1
}
