package mcp

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/client"
)

// hitText is how much of each message a search shows.
const hitText = 2 << 10

type hit struct {
	message
	Whole *readArgs `json:"whole,omitempty"` // set if Text is only the start
}

// search goes back until it has a hit, so that an empty result means that there is none.
func search(ctx context.Context, c *client.Client, a readArgs) (any, error) {
	if a.Room == "" || a.After != nil && *a.After != 0 || a.Offset != 0 {
		return nil, api.Errorf(api.Invalid, "a query needs a room, and goes back from the newest message: it takes before, but not after or offset")
	}
	page := api.Page{Cursor: a.Before, More: true}
	for page.More && len(page.Messages) == 0 {
		var err error
		if page, err = c.Search(ctx, a.Room, api.Search{Words: a.Query, Before: page.Cursor}); err != nil {
			return nil, err
		}
	}
	result := struct {
		Note     string    `json:"note"`
		Messages []hit     `json:"messages"` // newest first
		Older    *readArgs `json:"older,omitempty"`
	}{Note: othersWords, Messages: []hit{}}
	for _, m := range page.Messages {
		h := hit{message: showMessage(a.Room, m)}
		if h.Text, h.Deliveries = fitText(m.Text, hitText), nil; h.Text != m.Text {
			h.Whole = readFrom(a.Room, m.Seq)
		}
		result.Messages = append(result.Messages, h)
	}
	result.Messages = fit(result.Messages, pageBytes-len(encode(a))-300)
	if n := len(result.Messages); n > 0 && (page.More || n < len(page.Messages)) {
		result.Older = &readArgs{Room: a.Room, Query: a.Query, Before: result.Messages[n-1].Seq}
	}
	return result, nil
}
