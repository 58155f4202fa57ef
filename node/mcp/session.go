package mcp

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/usertext"
)

const (
	defaultMessages = 20
	maxMessages     = 100
)

type listArgs struct {
	Peer string `json:"peer,omitempty" jsonschema:"another node's name"`
}

type session struct {
	ID        string           `json:"id"`
	Title     string           `json:"title"`
	State     api.SessionState `json:"state"`
	Workspace string           `json:"workspace,omitempty"`
	Engine    string           `json:"engine,omitempty"`
	Branch    string           `json:"branch,omitempty"`
	StartedBy string           `json:"startedBy,omitempty"`
}

func showSession(s api.Session) session {
	return session{ID: s.ID, Title: s.Title, State: s.State, Workspace: s.Workspace, Engine: s.Engine, Branch: s.Branch, StartedBy: s.StartedBy}
}

func sessionList(ctx context.Context, c *client.Client, a listArgs) (any, error) {
	all, err := c.Sessions(ctx, a.Peer, a.Peer == "")
	if err != nil {
		return nil, err
	}
	result := struct {
		Sessions []session `json:"sessions"`
		Others   int       `json:"others,omitempty"` // the least recently active, which did not fit
		Peers    []string  `json:"peers,omitempty"`
	}{Sessions: []session{}}
	slices.SortStableFunc(all, func(x, y api.Session) int { return y.LastActive.Compare(x.LastActive) })
	for _, s := range all {
		result.Sessions = append(result.Sessions, showSession(s))
	}
	result.Sessions = fit(result.Sessions, pageBytes*3/4)
	result.Others = len(all) - len(result.Sessions)
	if a.Peer == "" {
		// A caller that may see sessions and not peers still gets its answer.
		peers, _ := c.Peers(ctx)
		for _, p := range peers {
			result.Peers = append(result.Peers, p.Name)
		}
		result.Peers = fit(result.Peers, pageBytes/8)
	}
	return result, nil
}

type directArgs struct {
	To      string     `json:"to"             jsonschema:"id or title"`
	Text    string     `json:"text,omitempty"`
	Mode    api.Lookup `json:"mode,omitempty" jsonschema:"auto, id or name"`
	Peer    string     `json:"peer,omitempty" jsonschema:"the node it is on, if another"`
	Now     bool       `json:"now,omitempty"  jsonschema:"interrupt its turn"`
	Key     string     `json:"key,omitempty" jsonschema:"only if an error gave one"`
	Files   []string   `json:"files,omitempty" jsonschema:"paths to attach"`
	Changes bool       `json:"changes,omitempty" jsonschema:"attach your unpushed git work as a patch"`
}

func sessionSend(ctx context.Context, c *client.Client, a directArgs) (any, error) {
	sent, err := c.Send(ctx, api.Send{
		To: a.To, Text: a.Text, Mode: api.Lookup(usertext.Fold(string(a.Mode))), Peer: a.Peer, Now: a.Now, Key: a.Key,
		Attach: api.Attach{Paths: a.Files, Changes: a.Changes},
	})
	result := struct {
		api.Sent
		Note string `json:"note,omitempty"`
	}{Sent: sent}
	if (len(a.Files) > 0 || a.Changes) && !sent.Delivered && sent.State.Open() {
		result.Note = "It is stored with its files, and goes on by itself. Don't send it again."
	}
	return result, err
}

type messagesArgs struct {
	Limit int `json:"limit,omitempty" jsonschema:"1 to 100, by default 20"`
}

type logged struct {
	ID        string            `json:"id"`
	From      string            `json:"from"`
	To        string            `json:"to"`
	Text      string            `json:"text"`
	Bytes     int               `json:"textIsStartOfBytes,omitempty"`
	CreatedAt string            `json:"createdAt"`
	Delivered bool              `json:"delivered"`
	State     api.DeliveryState `json:"state"`
	Transport api.Transport     `json:"transport"`
	attached
}

func sessionMessages(ctx context.Context, c *client.Client, a messagesArgs) (any, error) {
	if a.Limit < 0 || a.Limit > maxMessages {
		return nil, api.Errorf(api.Invalid, "limit must be from 1 to %d", maxMessages)
	}
	all, err := c.Deliveries(ctx, cmp.Or(a.Limit, defaultMessages))
	rows := make([]logged, len(all))
	for i, d := range all {
		rows[i] = logged{
			ID: d.ID, From: d.From, To: d.To, Bytes: len(d.Text), CreatedAt: d.CreatedAt.Format(time.RFC3339),
			Delivered: d.Delivered, State: d.State, Transport: d.Transport,
			attached: showFiles("", d.ID, d.Files, pageBytes/8/len(all)),
		}
	}
	// The texts share what is left of the page, shortest first, so that only long ones are cut.
	space := pageBytes - len(encode(rows)) - 2*len(othersWords)
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(x, y int) int { return len(all[x].Text) - len(all[y].Text) })
	for done, i := range order {
		rows[i].Text = fitText(all[i].Text, max(space, 0)/(len(all)-done))
		space -= len(encode(rows[i].Text))
		if rows[i].Text == all[i].Text {
			rows[i].Bytes = 0
		}
	}
	return struct {
		Note     string   `json:"note"`
		Messages []logged `json:"messages"`
	}{othersWords, rows}, err
}
