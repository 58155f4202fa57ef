package web

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// searchTime is how long one view goes on looking. It then offers to look further back.
const searchTime = time.Second

type searchView struct {
	api.Room
	Words      string
	OnlyCached bool
	Hits       []row
	Older      uint64 // where to go on from, if the history has more
	Error      error
}

func (s *site) search(r *http.Request, f *frame) (any, error) {
	room, err := s.enter(r, f)
	query := r.URL.Query()
	v := searchView{Room: room, Words: strings.TrimSpace(query.Get("q")), OnlyCached: query.Has("cached") || room.State == api.RoomRevoked}
	if err != nil || v.Words == "" {
		return v, err
	}
	var hits []api.Message
	page := api.Page{Cursor: seq(query, "before"), More: true}
	for end := time.Now().Add(searchTime); v.Error == nil && page.More && len(hits) < rowsBefore && time.Now().Before(end); {
		page, v.Error = s.node.Search(r.Context(), room.ID, api.Search{Words: v.Words, Before: page.Cursor, Limit: rowsBefore - len(hits), Cached: v.OnlyCached})
		hits = append(hits, page.Messages...)
	}
	if page.More {
		v.Older = page.Cursor
	}
	in := sceneOf(room)
	for _, m := range hits {
		v.Hits = append(v.Hits, s.hitRow(f, in, m, v.Words))
	}
	return v, nil
}

// hitRow shows the part of a message in which a search found its words.
func (s *site) hitRow(f *frame, in scene, m api.Message, words string) row {
	hit, searched := s.messageRow(f, in, m), m.Text
	if len(m.Files) > 0 {
		searched += "\n" + fileNames(m.Files)
	}
	hit.Message.Receipts, hit.Message.Found, hit.Message.CallsMe = nil, snippet(searched, strings.Fields(usertext.Fold(words))), false
	return hit
}

// readSince opens a room at its first message from a time on.
func (s *site) readSince(ctx context.Context, f form) (outcome, error) {
	since, err := time.ParseInLocation(fieldLayout, f.Get("since"), f.zone)
	if err != nil {
		return outcome{}, api.Errorf(api.Invalid, "%q is not a time; write it like %s", usertext.Excerpt(f.Get("since"), api.MaxName), fieldLayout)
	}
	page, err := s.node.Read(ctx, f.Get("room"), api.Read{Since: since, Limit: 1})
	if err != nil || len(page.Messages) == 0 || page.Messages[0].Seq == 0 {
		return outcome{Notice: f.say("since.none")}, err
	}
	at := strconv.FormatUint(page.Messages[0].Seq, 10)
	return outcome{Go: "room?" + url.Values{"id": {f.Get("room")}, "at": {at}, "hit": {at}}.Encode()}, nil
}
