package web

import (
	"cmp"
	"context"
	"io"
	"math"
	"mime"
	"net/http"
	"strings"
	"time"

	"dshnode/node/api"
)

// searchTime is how long one view goes on looking. It then offers to look further back.
const searchTime = time.Second

type searchView struct {
	api.Room
	Words string
	Hits  []row
	Older uint64 // where to go on from, if the history has more
	Error error
}

func (s *site) search(r *http.Request, f *frame) (any, error) {
	room, err := s.enter(r, f)
	query := r.URL.Query()
	v := searchView{Room: room, Words: strings.TrimSpace(query.Get("q"))}
	if err != nil || v.Words == "" {
		return v, err
	}
	var hits []api.Message
	page := api.Page{Cursor: seq(query, "before"), More: true}
	for end := time.Now().Add(searchTime); v.Error == nil && page.More && len(hits) < rowsBefore && time.Now().Before(end); {
		page, v.Error = s.node.Search(r.Context(), room.ID, api.Search{Words: v.Words, Before: page.Cursor, Limit: rowsBefore - len(hits)})
		hits = append(hits, page.Messages...)
	}
	if page.More {
		v.Older = page.Cursor
	}
	in := sceneOf(room)
	for _, m := range hits {
		hit := s.messageRow(f, in, m)
		hit.Message.Receipts, hit.Message.Found, hit.Message.CallsMe = nil, true, false
		v.Hits = append(v.Hits, hit)
	}
	return v, nil
}

type replayView struct {
	api.Room
	timeline
	Then  api.Room
	Event api.Happening
	Head  uint64
	Error error
}

// replay shows a room as it was after the event "at", or after its newest. Its rows have no controls.
func (s *site) replay(r *http.Request, f *frame) (any, error) {
	room, err := s.enter(r, f)
	if err != nil {
		return nil, err
	}
	then, err := s.node.RoomAt(r.Context(), room.ID, cmp.Or(seq(r.URL.Query(), "at"), math.MaxInt64))
	v := replayView{Room: room, Then: then.Room, Event: then.Event, Head: then.Head, Error: err}
	v.Event.At, v.Seen = f.Local(v.Event.At), then.Head
	in := sceneOf(then.Room)
	for _, m := range then.Messages {
		past := s.messageRow(f, in, m)
		past.Message.Past, past.Message.Withdrawable = true, false
		for i := range past.Message.Receipts {
			past.Message.Receipts[i].Elsewhere = ""
		}
		v.Rows = append(v.Rows, past)
	}
	v.group(f.Self.ID)
	for _, a := range then.Room.Approvals {
		a.ExpiresAt = f.Local(a.ExpiresAt)
		v.Open = append(v.Open, card{Approval: a})
	}
	return v, nil
}

func (s *site) withdraw(ctx context.Context, f form) (outcome, error) {
	m, err := s.node.Withdraw(ctx, f.Get("room"), f.Get("message"))
	if m.State == api.Queued {
		return outcome{Notice: f.say("withdraw.queued")}, err
	}
	return outcome{}, err
}

func (s *site) openExport(r *http.Request, format string) (name string, body io.ReadCloser, err error) {
	if session := r.URL.Query().Get("session"); session != "" {
		body, err = s.node.On(r.URL.Query().Get("on")).ExportSession(r.Context(), session, format)
		return session, body, err
	}
	room, err := s.node.Room(r.Context(), r.URL.Query().Get("id"))
	if err == nil {
		body, err = s.node.Export(r.Context(), room.ID, format)
	}
	return room.Name, body, err
}

// export streams a room, or a session's transcript, as a download, which the browser never renders under the page's origin.
func (s *site) export(w http.ResponseWriter, r *http.Request) {
	format := cmp.Or(r.URL.Query().Get("format"), "jsonl")
	name, body, err := s.openExport(r, format)
	if err != nil {
		status := http.StatusServiceUnavailable
		if api.Final(err) {
			status = http.StatusBadRequest
		}
		http.Error(w, err.Error(), status)
		return
	}
	defer body.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + "." + strings.Replace(format, "markdown", "md", 1)}))
	if _, err := io.Copy(w, body); err != nil {
		panic(http.ErrAbortHandler) // so that half an export is a failed download
	}
}
