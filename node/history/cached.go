package history

import (
	"bufio"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// cachedHead is the first line of a cached export in JSON Lines. Each further line is a message.
type cachedHead struct {
	Room   api.RoomRef `json:"room"`
	Owner  api.NodeRef `json:"owner"`
	Brief  *api.Brief  `json:"brief,omitempty"`
	Cached bool        `json:"cached"`
	Holds  string      `json:"holds"`
}

// WriteCached writes the messages that a node has of a room, after saying how many of them that is. It has no events, and so
// no seal. messages returns the page after a seq.
func WriteCached(w io.Writer, f Format, room api.Room, messages func(after uint64) (api.Page, error)) error {
	out := bufio.NewWriterSize(w, bufferBytes)
	doc, lines := newDocument(out, f), json.NewEncoder(usertext.InertJSONWriter{W: out})
	lines.SetEscapeHTML(false)
	if f == JSONL {
		if err := lines.Encode(cachedHead{api.RoomRef{ID: room.ID, Name: room.Name}, room.Owner, room.Brief, true, room.Holding()}); err != nil {
			return err
		}
	} else {
		doc.begin(room.Name + " (" + room.Holding() + ")")
		if b := room.Brief; b != nil {
			doc.add(itemOf(api.Happening{Seq: b.Seq, At: b.At, Kind: api.Briefed, By: b.By.Name, Brief: b}))
		}
	}
	written := 0
	for page := (api.Page{More: true}); page.More; written += len(page.Messages) {
		var err error
		if page, err = messages(page.Cursor); err != nil {
			return err
		}
		for _, m := range page.Messages {
			if f != JSONL {
				doc.add(itemOf(api.Happening{Seq: m.Seq, At: m.SentAt, Message: &m}))
			} else if err := lines.Encode(m); err != nil {
				return err
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	if f != JSONL {
		doc.end(fmt.Sprintf("End of what this node has, after %d messages.", written))
	}
	return out.Flush()
}
