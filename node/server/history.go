package server

import (
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/audit"
	"dshnode/node/history"
	"dshnode/node/naming"
)

type (
	searching struct {
		ofRoom
		Words string `query:"words" doc:"Each is a literal substring, in any letter case, of the text or of a file's name."`
		Files bool   `query:"files" doc:"Only messages that have files, with or without words. If the owner is away, a link answers from its cache."`
		cached
		before
		limit
	}
	cached struct {
		Cached bool `query:"cached" doc:"Use only the messages that this node has, without asking the room's owner."`
	}
	ofEvents struct {
		ofRoom
		after
		wait
	}
	ofMoment struct {
		ofRoom
		Seq uint64 `query:"seq" doc:"An event's number. One past the end means the newest."`
	}
	exportFormat struct {
		Format string `query:"format" doc:"jsonl, which is the default, markdown or html."`
	}
	roomExport struct {
		ofRoom
		exportFormat
		cached
	}
	sessionExport struct {
		ofSession
		exportFormat
	}
	auditFilter struct {
		after
		Member string        `query:"member" doc:"The id or name of either party."`
		Node   string        `query:"node" doc:"The id or name of either party's node."`
		Kind   api.AuditKind `query:"kind" doc:"Only entries of this kind."`
		From   time.Time     `query:"from" doc:"Only entries at or after this time."`
		Until  time.Time     `query:"until" doc:"Only entries before this time."`
	}
	roomAudit struct {
		ofRoom
		auditFilter
	}
)

func historyOperations() []declaration {
	entries := ok("Oldest first. A page may be empty and still have `more`.")
	file, formats := ok("A stream. A failure part of the way breaks the connection."), []string{"application/x-ndjson", "text/markdown", "text/html"}
	return []declaration{
		declare(Spec{
			ID: "search", Route: "GET /v1/rooms/{room}/search", Callers: Anyone, Does: "search a room",
			Doc:     "Find the messages that have every word. With `files` and no words, the room `direct` gives the direct messages that have files.",
			Answers: ok("Newest first. Pass `cursor` as the next `before`. A page may be empty and still have `more`."),
		}, func(c *call, in searching) (api.Page, error) {
			if in.Room == api.DirectRoom && in.Files && in.Words == "" && !c.hasRoom(in.Room) {
				return c.Bridge.Direct.WithFiles(c.who, in.Before, in.Limit)
			}
			return c.Rooms.Search(c.ctx, c.who, in.Room, api.Search{Words: in.Words, Files: in.Files, Before: in.Before, Limit: in.Limit, Cached: in.Cached})
		}).inOwnThread().managed(),

		declare(Spec{
			ID: "roomEvents", Route: "GET /v1/rooms/{room}/events", Callers: Anyone, Does: "read a room's events",
			Doc: "Read every event of a room.", Answers: ok("Oldest first. With `wait`, each delivery also has its alias."),
		}, func(c *call, in ofEvents) (api.Events, error) {
			if in.Wait > 0 {
				return c.Rooms.FollowEvents(c.ctx, c.who, in.Room, in.After, in.Wait)
			}
			return c.Rooms.Events(c.ctx, c.who, in.Room, in.After)
		}).inOwnRoom(),

		declare(Spec{
			ID: "roomAt", Route: "GET /v1/rooms/{room}/moment", Callers: Anyone, Does: "replay a room",
			Doc: "See a room as it was after one event.", Answers: ok("The room, and its newest 50 messages at the time."),
		}, func(c *call, in ofMoment) (api.Moment, error) { return c.Rooms.At(c.ctx, c.who, in.Room, in.Seq) }).inOwnRoom(),

		declare(Spec{
			ID: "exportRoom", Route: "GET /v1/rooms/{room}/export", Callers: Anyone, Does: "export a room", Doc: "Export a room.", Answers: file, Media: formats,
		}, exportRoom).inOwnRoom(),

		declare(Spec{
			ID: "exportSession", Route: "GET /v1/sessions/{session}/export", Callers: OwnSession, Does: "export the transcript",
			Doc: "Export a session's transcript.", Answers: file, Media: formats,
		}, exportSession).forPeer(exportSessionOn),

		declare(Spec{
			ID: "auditRoom", Route: "GET /v1/rooms/{room}/audit", Callers: Anyone, Does: "audit a room", Doc: "See who did what in a room.", Answers: entries,
		}, func(c *call, in roomAudit) (api.AuditPage, error) {
			q, err := in.query(func(prefix string) (string, error) { return c.memberID(in.Room, prefix) })
			if err != nil {
				return api.AuditPage{}, err
			}
			return c.Rooms.Audit(c.ctx, c.who, in.Room, q)
		}).inOwnRoom(),

		declare(Spec{
			ID: "auditNode", Route: "GET /v1/audit", Does: "audit the node", Answers: entries,
			Doc: "Read the node-wide log of pairings, grants, direct sends and approvals.",
		}, func(c *call, in auditFilter) (api.AuditPage, error) {
			q, err := in.query(c.partyID)
			if err != nil {
				return api.AuditPage{}, err
			}
			return audit.Read(c.Store, q)
		}),
	}
}

// query has find turn each prefix into an id. One that it doesn't know stays, since it may be the name of somebody who has gone.
func (f auditFilter) query(find func(prefix string) (string, error)) (api.AuditQuery, error) {
	q := api.AuditQuery{After: f.After, Member: f.Member, Node: f.Node, Kind: f.Kind, Since: f.From, Until: f.Until}
	for _, ref := range []*string{&q.Member, &q.Node} {
		if _, short := naming.Prefix(*ref); !short {
			continue
		}
		if id, err := find(*ref); api.CodeOf(err) == api.Ambiguous {
			return q, err
		} else if naming.Shortens(*ref, id) {
			*ref = id
		}
	}
	return q, q.Check()
}

// memberID finds a member of a room, and so a node too, whose person has its id.
func (c *call) memberID(room, ref string) (string, error) {
	r, err := c.Rooms.Show(c.who, room)
	if err != nil {
		return "", err
	}
	m, err := naming.Match(r.Members, ref, "member", "")
	return m.ID, err
}

// partyID finds one of this node's sessions, or else a node.
func (c *call) partyID(ref string) (string, error) {
	if s, err := c.Bridge.Find(ref); api.CodeOf(err) != api.NotFound {
		return s.ID, err
	}
	return c.nodeID(ref)
}

func exportRoom(c *call, in roomExport) (download, error) {
	format, err := history.ParseFormat(in.Format)
	if err != nil {
		return download{}, err
	}
	shown, err := c.Rooms.Show(c.who, in.Room)
	return download{format.ContentType(), func(w io.Writer) error {
		if in.Cached {
			return history.WriteCached(w, format, shown, func(after uint64) (api.Page, error) { return c.Rooms.ReadCached(c.who, shown.ID, after) })
		}
		if format == history.JSONL {
			return c.Rooms.Export(c.ctx, c.who, shown.ID, w)
		}
		return history.WriteRoom(w, format, shown.Name, func(after uint64) (api.Events, error) {
			return c.Rooms.Events(c.ctx, c.who, shown.ID, after)
		})
	}}, err
}

func exportSession(c *call, in sessionExport) (download, error) {
	format, err := history.ParseFormat(in.Format)
	if err != nil {
		return download{}, err
	}
	session, err := c.Bridge.Find(in.Session)
	return download{format.ContentType(), func(w io.Writer) error {
		return history.WriteTranscript(w, format, session.Title, func(after uint64) (api.Transcript, error) {
			return c.Bridge.Transcript(c.ctx, session.ID, after, 0)
		})
	}}, err
}

// exportSessionOn reads a peer's transcript page by page, so that neither node holds all of it.
func exportSessionOn(c *call, in sessionExport) (download, error) {
	format, err := history.ParseFormat(in.Format)
	if err != nil {
		return download{}, err
	}
	session, err := runOn[api.Session](c, c.on.Ref(), strings.TrimSuffix(c.request.URL.EscapedPath(), "/export"), nil)
	return download{format.ContentType(), func(w io.Writer) error {
		return history.WriteTranscript(w, format, session.Title, func(after uint64) (api.Transcript, error) {
			return runOn[api.Transcript](c, c.on.Ref(), fmt.Sprintf("/v1/sessions/%s/transcript?after=%d", url.PathEscape(session.ID), after), nil)
		})
	}}, err
}
