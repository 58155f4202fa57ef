// Package transcript owns what each session was told, said and did, as a list that only grows. Its Scrubber takes
// erased texts out of those lists and out of the engines' own conversations, and goes on after a restart.
package transcript

import (
	"context"
	"strings"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/message"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	transcripts = store.Key("b/transcript/") // session, seq → Entry

	pageBytes = 1 << 20 // in one read
)

// EntryCost is what an entry's row takes besides its text.
const EntryCost = 256

// Entry is a stored line of a transcript.
type Entry struct {
	At      time.Time     `json:"at"`
	Kind    api.EntryKind `json:"kind"`
	Name    string        `json:"name,omitempty"`
	Text    string        `json:"text,omitempty"`
	Message message.Ref   `json:"message,omitempty"` // in place of Text, for what woke the session
	Usage   api.Tokens    `json:"usage,omitzero"`
}

// NewEntry returns an entry of this moment. It takes whatever bytes a program wrote, and replaces those that
// are not UTF-8.
func NewEntry(kind api.EntryKind, name, text string) Entry {
	const replacement = "\uFFFD"
	return Entry{
		At: time.Now().UTC(), Kind: kind,
		Name: usertext.Excerpt(strings.ToValidUTF8(name, replacement), api.MaxDetail), Text: strings.ToValidUTF8(text, replacement),
	}
}

// NewMessageEntry returns the entry for what woke a session. The caller adds the reference to m.
func NewMessageEntry(sender string, m message.Ref) Entry {
	e := NewEntry(api.EntryMessage, sender, "")
	e.Message = m
	return e
}

// Append adds entries to the end of a session's transcript.
func Append(tx *store.Tx, session string, entries ...Entry) {
	if len(entries) == 0 {
		return
	}
	catalog.ChangeActivity(tx, session, func(a *catalog.Activity) {
		for _, e := range entries {
			a.Entries++
			tx.Put(transcripts.Str(session).Num(a.Entries), e)
		}
	})
}

// Forget deletes the transcript of a deleted session, and reports whether it has finished.
func Forget(tx *store.Tx, session string) bool {
	prefix := transcripts.Str(session)
	for key, e := range store.Scan[Entry](tx, store.Range{Prefix: prefix}) {
		if tx.Full() {
			return false
		}
		if tx.Delete(prefix + key); e.Message != "" {
			e.Message.Refer(tx, -1)
		}
	}
	return true
}

// Read returns a page of a session's entries after the seq after. If there are none, it waits up to wait for some.
func Read(ctx context.Context, s *store.Store, session string, after uint64, wait time.Duration) (api.Transcript, error) {
	w := s.Watch(api.Change{Topic: api.TopicSession, ID: session})
	defer w.Close()
	patience, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		page, err := store.Read(s, func(tx *store.Tx) (api.Transcript, error) {
			if !catalog.Exists(tx, session) {
				return api.Transcript{}, catalog.ErrDeleted()
			}
			return readPage(tx, session, after), nil
		})
		if err != nil || len(page.Entries) > 0 {
			return page, err
		}
		if w.Wait(patience) != nil {
			return page, ctx.Err()
		}
	}
}

func readPage(tx *store.Tx, session string, after uint64) api.Transcript {
	page := api.Transcript{Entries: []api.Entry{}, Cursor: after}
	last := catalog.ActivityOf(tx, session).Entries
	for size := 0; page.Cursor < last && size < pageBytes; {
		page.Cursor++
		e, _ := store.Get[Entry](tx, transcripts.Str(session).Num(page.Cursor))
		says := api.Content{Text: e.Text}
		if e.Message != "" {
			says.Text = e.Message.Text(tx)
			for _, b := range e.Message.Envelope(tx).Wake.Bundles() {
				says.Files = append(says.Files, b.Files...)
			}
		}
		page.Entries = append(page.Entries, api.Entry{
			Seq: page.Cursor, At: e.At, Kind: e.Kind, Name: e.Name, Text: says.Text, Files: says.Files, Usage: e.Usage,
		})
		size += says.Size() + EntryCost
	}
	page.More = page.Cursor < last
	return page
}
