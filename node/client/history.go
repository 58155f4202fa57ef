package client

import (
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	"dshnode/node/api"
)

// Search returns a page of the messages that have every word, newest first. A page may be empty and
// still have More.
func (c *Client) Search(ctx context.Context, room string, s api.Search) (api.Page, error) {
	query := url.Values{"words": {s.Words}}
	if s.Files {
		query.Set("files", "true")
	}
	if s.Cached {
		query.Set("cached", "true")
	}
	setNumber(query, "before", s.Before)
	setNumber(query, "limit", s.Limit)
	return call[api.Page](ctx, c, get("/v1/rooms/{room}/search", room).where(query))
}

// SearchAll returns the newest messages of all the caller's rooms that have every word. A limit of 0 means 100.
func (c *Client) SearchAll(ctx context.Context, words string, limit int) (api.AllHits, error) {
	query := url.Values{"words": {words}}
	setNumber(query, "limit", limit)
	return call[api.AllHits](ctx, c, get("/v1/search").where(query))
}

// Withdraw erases a message's text. The answer is api.Queued if the owner has yet to hear of it.
func (c *Client) Withdraw(ctx context.Context, room, id string) (api.Message, error) {
	return call[api.Message](ctx, c, post("/v1/rooms/{room}/messages/{message}/withdraw", room, id))
}

// History returns a page of everything that has happened in a room, oldest first.
func (c *Client) History(ctx context.Context, room string, after uint64) (api.Events, error) {
	return c.FollowHistory(ctx, room, after, 0)
}

// FollowHistory is History that waits up to wait if there is nothing yet.
func (c *Client) FollowHistory(ctx context.Context, room string, after uint64, wait time.Duration) (api.Events, error) {
	query := url.Values{}
	setNumber(query, "after", after)
	setWait(query, wait)
	return call[api.Events](ctx, c, get("/v1/rooms/{room}/events", room).where(query))
}

// RoomAt returns a room as it was after the event seq, or after its newest if there is no such event.
func (c *Client) RoomAt(ctx context.Context, room string, seq uint64) (api.Moment, error) {
	query := url.Values{}
	setNumber(query, "seq", seq)
	return call[api.Moment](ctx, c, get("/v1/rooms/{room}/moment", room).where(query))
}

// Audit returns a page of who did what in a room or, if room is empty, on this node.
func (c *Client) Audit(ctx context.Context, room string, q api.AuditQuery) (api.AuditPage, error) {
	query := url.Values{}
	setNumber(query, "after", q.After)
	for name, value := range map[string]string{"member": q.Member, "node": q.Node, "kind": string(q.Kind)} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, at := range map[string]time.Time{"from": q.Since, "until": q.Until} {
		if !at.IsZero() {
			query.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	if room == "" {
		return call[api.AuditPage](ctx, c, get("/v1/audit").where(query))
	}
	return call[api.AuditPage](ctx, c, get("/v1/rooms/{room}/audit", room).where(query))
}

// Export streams a room as jsonl, markdown or html. If it stops part of the way, a read fails. The
// caller closes it.
func (c *Client) Export(ctx context.Context, room, format string) (io.ReadCloser, error) {
	return c.download(ctx, get("/v1/rooms/{room}/export", room), url.Values{}, format)
}

// ExportCached is Export for the messages that this node has. It needs no owner, and has no seal.
func (c *Client) ExportCached(ctx context.Context, room, format string) (io.ReadCloser, error) {
	return c.download(ctx, get("/v1/rooms/{room}/export", room), url.Values{"cached": {"true"}}, format)
}

// ExportSession is Export for a session's transcript.
func (c *Client) ExportSession(ctx context.Context, session, format string) (io.ReadCloser, error) {
	return c.download(ctx, get("/v1/sessions/{session}/export", session), url.Values{}, format)
}

func (c *Client) download(ctx context.Context, r request, query url.Values, format string) (io.ReadCloser, error) {
	if format != "" {
		query.Set("format", format)
	}
	resp, err := c.open(ctx, r.where(query)) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, err
	}
	return exportBody{resp.Body}, nil
}

type exportBody struct{ io.ReadCloser }

func (b exportBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = api.Errorf(api.Unanswered, "the export stopped part of the way, as it does when this node or the room's owner goes away; "+
			"discard what was written, and export again (%v)", err)
	}
	return n, err
}
