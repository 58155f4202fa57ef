package history

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// Format is a kind of file.
type Format string

// The formats. Only a room's JSON Lines can be verified.
const (
	JSONL    Format = "jsonl"
	Markdown Format = "markdown"
	HTML     Format = "html"
)

// ParseFormat returns the format of that name. No name means JSONL.
func ParseFormat(name string) (Format, error) {
	switch f := Format(cmp.Or(usertext.Fold(name), string(JSONL))); f {
	case JSONL, Markdown, HTML:
		return f, nil
	}
	return "", api.Errorf(api.Invalid, "there is no format %q; use jsonl, markdown or html", usertext.Excerpt(name, api.MaxName))
}

// ContentType returns the format's media type.
func (f Format) ContentType() string {
	return map[Format]string{JSONL: "application/x-ndjson", Markdown: "text/markdown; charset=utf-8", HTML: "text/html; charset=utf-8"}[f]
}

const bufferBytes = 64 << 10

// item is one thing in a document: a message, or with only a head a line between messages.
type item struct {
	seq      uint64
	at       time.Time
	head     string
	about    string
	text     string
	verbatim bool // the text is a program's, and not Markdown
	notes    []string
	minor    bool
}

// document writes items for people to read. Its errors wait in its bufio.Writer.
type document interface {
	begin(title string)
	add(item)
	end(last string)
}

func newDocument(w *bufio.Writer, f Format) document {
	if f == HTML {
		return &htmlDocument{w: w}
	}
	return markdownDocument{w}
}

// WriteRoom writes a room as Markdown or HTML. events returns the page after a seq.
func WriteRoom(w io.Writer, f Format, name string, events func(after uint64) (api.Events, error)) error {
	var replay timeline.Replay
	out := bufio.NewWriterSize(w, bufferBytes)
	doc := newDocument(out, f)
	doc.begin(name)
	for after := uint64(0); ; {
		page, err := events(after)
		if err != nil {
			return err
		}
		for _, what := range page.Events {
			// A delivery's way through the inbox is noise to a reader; how it ended is not.
			if what = replay.Apply(what); what.Delivery == nil || !what.Delivery.State.Open() {
				doc.add(itemOf(what))
			}
		}
		if after = page.Cursor; after >= page.Head {
			doc.end(fmt.Sprintf("End of the room, after %d events.", after))
			return out.Flush()
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
}

func itemOf(what api.Happening) item {
	if what.Brief != nil {
		return item{seq: what.Seq, at: what.At, head: Tell(what), text: what.Brief.Text}
	}
	m := what.Message
	if m == nil {
		return item{seq: what.Seq, at: what.At, head: Tell(what), minor: true}
	}
	it := item{seq: what.Seq, at: what.At, head: who(m.Author), about: m.ID, text: m.Text}
	if m.Automatic == api.AutoNotice {
		it.head = "a notice about " + it.head
	}
	if m.Task != nil {
		it.head += " " + TellStep(*m.Task)
	}
	if m.ReplyTo != "" {
		it.about += " re " + m.ReplyTo
	}
	if m.State == api.Withdrawn {
		it.notes = append(it.notes, "withdrawn")
	}
	for _, f := range m.Files {
		it.notes = append(it.notes, fmt.Sprintf("file: %s (%d bytes, SHA-256 %s)", f.Name, f.Size, f.SHA256))
	}
	for _, d := range m.Deliveries {
		if d.State.Open() { // as it began, which is no longer so
			it.notes = append(it.notes, "→ "+d.Alias)
		} else {
			it.notes = append(it.notes, delivery(d))
		}
	}
	return it
}

// WriteTranscript writes a session's transcript. entries returns the page after a cursor.
func WriteTranscript(w io.Writer, f Format, title string, entries func(after uint64) (api.Transcript, error)) error {
	out := bufio.NewWriterSize(w, bufferBytes)
	doc, lines := newDocument(out, f), json.NewEncoder(usertext.InertJSONWriter{W: out})
	lines.SetEscapeHTML(false)
	if f != JSONL {
		doc.begin(title)
	}
	for page := (api.Transcript{More: true}); page.More; {
		var err error
		if page, err = entries(page.Cursor); err != nil {
			return err
		}
		for _, e := range page.Entries {
			if f != JSONL {
				prose := e.Kind == api.EntryMessage || e.Kind == api.EntryThought
				doc.add(item{seq: e.Seq, at: e.At, head: strings.TrimSpace(because(string(e.Kind), e.Name)), text: e.Text, verbatim: !prose})
			} else if err := lines.Encode(e); err != nil {
				return err
			}
		}
		if !page.More && f != JSONL {
			doc.end("End of the transcript.")
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
