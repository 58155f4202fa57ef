package web

import (
	"net/http"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/usertext"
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
		hit, searched := s.messageRow(f, in, m), m.Text
		if len(m.Files) > 0 {
			searched += "\n" + fileNames(m.Files)
		}
		hit.Message.Receipts, hit.Message.Found, hit.Message.CallsMe = nil, snippet(searched, strings.Fields(usertext.Fold(v.Words))), false
		v.Hits = append(v.Hits, hit)
	}
	return v, nil
}
