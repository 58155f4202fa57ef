package transcript

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/store"
)

const unmistakable = 16 // bytes, below which a text may be a part of anything

// scrubTranscript takes erased texts out of what a session said and its tools returned, and reports
// whether there were any. It reads beside the writer, since most of a transcript has none.
func (sc *Scrubber) scrubTranscript(ctx context.Context, id string, list []scrub) (found bool, err error) {
	r := &redactor{session: id, scrubs: list}
	for more := true; more && err == nil; err = cmp.Or(err, ctx.Err()) {
		r.changed = map[uint64]Entry{}
		err = sc.cfg.Store.View(func(tx *store.Tx) error { more = r.readOn(tx); return nil })
		for found = found || len(r.changed) > 0; err == nil && len(r.changed) > 0; {
			err = sc.cfg.Store.Update(func(tx *store.Tx) error {
				tx.Erase()
				for seq, e := range r.changed {
					if tx.Full() {
						break
					}
					if key := transcripts.Str(id).Num(seq); tx.Has(key) { // its session may have been deleted since
						tx.Put(key, e)
					}
					delete(r.changed, seq) // a failed update ends the whole pass
				}
				tx.Notify(api.TopicSession, id)
				return nil
			})
		}
	}
	return found, err
}

// redactor goes through one transcript in order. It leaves alone the calls of an agent's other tools:
// they are the record of what it did, which no peer may rewrite by withdrawing a message.
type redactor struct {
	session string
	scrubs  []scrub
	seq     uint64 // of the last entry that was read
	wake    api.Wake
	calls   []call // of the tools for rooms, that have had no result yet
	// others counts the calls of other tools that have had no result yet, and reading says that one names an erased file.
	others  int
	reading bool
	changed map[uint64]Entry
	pieces  []call // the output since the last entry of another kind
}

type call struct {
	Entry
	seq       uint64
	addressed bool // to a room that is erased as a whole
}

// readOn reads a few megabytes, and reports whether there are more.
func (r *redactor) readOn(tx *store.Tx) bool {
	size := 0
	for key, e := range store.Scan[Entry](tx, store.Range{Prefix: transcripts.Str(r.session), From: store.Key("").Num(r.seq + 1)}) {
		if size += len(e.Text) + EntryCost; size > 4*pageBytes {
			r.wholeOutput()
			return true
		}
		if e.Kind != api.EntryOutput {
			r.wholeOutput()
		}
		switch r.seq, _ = key.CutNum(); {
		case e.Kind == api.EntryMessage:
			r.wake, r.calls, r.others, r.reading = e.Message.Envelope(tx).Wake, nil, 0, false
		case e.Kind == api.EntryTool && api.IsRoomTool(e.Name):
			r.call(e)
		case e.Kind == api.EntryResult && api.IsRoomTool(e.Name):
			r.result(e)
		case e.Kind == api.EntryTool:
			r.others, r.reading = r.others+1, r.reading || r.namesFile(e)
		case e.Kind == api.EntryResult:
			r.otherResult(e)
		case e.Kind != api.EntryNotice:
			r.words(e)
		}
		if e.Kind == api.EntryOutput {
			r.pieces = append(r.pieces, call{Entry: e, seq: r.seq})
		}
	}
	r.wholeOutput()
	return false
}

// wholeOutput erases a text that was recorded in pieces, which may each be too short to tell.
func (r *redactor) wholeOutput() {
	pieces := r.pieces
	if r.pieces = nil; len(pieces) < 2 {
		return
	}
	var whole strings.Builder
	for _, p := range pieces {
		whole.WriteString(p.Text)
	}
	for _, s := range r.scrubs {
		posted := strings.TrimSpace(s.Text)
		if posted == "" || !s.woke(r.wake) && s.Author != r.session || len(posted) < unmistakable && strings.TrimSpace(whole.String()) != posted {
			continue
		}
		start, at := strings.LastIndex(whole.String(), posted), 0
		for _, p := range pieces {
			if start >= 0 && at < start+len(posted) && at+len(p.Text) > start && !strings.Contains(p.Text, posted) {
				r.set(p.seq, p.Entry, message.Withdrawn)
			}
			at += len(p.Text)
		}
	}
}

func (r *redactor) set(seq uint64, e Entry, text string) {
	if e.Text != text && e.Text != "" {
		e.Text = text
		r.changed[seq] = e
	}
}

func (r *redactor) call(e Entry) {
	c := call{Entry: e, seq: r.seq}
	for _, s := range r.scrubs {
		c.addressed = c.addressed || s.Addressed(e.Text)
	}
	if r.calls = append(r.calls, c); c.addressed {
		r.set(r.seq, e, api.ErasedText)
	}
}

// result erases a result that names the message, and then the call too, which may have posted it.
func (r *redactor) result(e Entry) {
	var c call
	if len(r.calls) > 0 {
		c, r.calls = r.calls[0], r.calls[1:]
	}
	for _, s := range r.scrubs {
		if c.addressed || strings.Contains(e.Text, s.ID()) {
			r.set(r.seq, e, api.ErasedText)
			r.set(c.seq, c.Entry, api.ErasedText)
		}
	}
}

func (r *redactor) namesFile(e Entry) bool {
	return slices.ContainsFunc(r.scrubs, func(s scrub) bool { return s.NamesFile(e.Text) })
}

// otherResult erases what a tool has read of an erased file. Calls that run together may end in any order, so it takes
// the results of them all.
func (r *redactor) otherResult(e Entry) {
	if r.reading || r.namesFile(e) {
		r.set(r.seq, e, api.ErasedText)
	} else {
		r.words(e)
	}
	r.others = max(0, r.others-1)
	r.reading = r.reading && r.others > 0
}

// words handles all else that a turn recorded.
func (r *redactor) words(e Entry) {
	text := e.Text
	for _, s := range r.scrubs {
		switch posted, piece := strings.TrimSpace(s.Text), strings.TrimSpace(text); {
		case s.Message == "" && s.woke(r.wake) && e.Kind != api.EntryResult && e.Kind != api.EntryEnd:
			text = api.ErasedText
		case posted == "" || !s.woke(r.wake) && s.Author != r.session:
		case piece == posted || len(piece) >= unmistakable && strings.Contains(posted, piece): // output is recorded in pieces
			text = message.Withdrawn
		case len(posted) >= unmistakable:
			text = strings.ReplaceAll(text, posted, message.Withdrawn)
		}
	}
	r.set(r.seq, e, text)
}
