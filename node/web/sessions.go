package web

import (
	"context"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/client"
)

type sessionsView struct {
	Active, Archived []api.Session
	Presets          []api.Preset
	Workspaces       []string
	Refusal          error // why a peer shows none
}

// host returns a client of the node whose sessions a view is of, and puts that node in the frame.
func (s *site) host(r *http.Request, f *frame) *client.Client {
	f.On = r.URL.Query().Get("on")
	f.Polls = f.On != ""
	return s.node.On(f.On)
}

func (s *site) sessions(r *http.Request, f *frame) (any, error) {
	host := s.host(r, f)
	all, err := host.Sessions(r.Context(), "", true)
	if err != nil && f.On != "" {
		return sessionsView{Refusal: err}, nil
	} else if err != nil {
		return nil, err
	}
	var v sessionsView
	for _, session := range all {
		if session.State == api.SessionArchived {
			v.Archived = append(v.Archived, session)
		} else {
			v.Active = append(v.Active, session)
		}
		v.Workspaces = append(v.Workspaces, session.Workspace)
	}
	slices.Sort(v.Workspaces)
	v.Workspaces = slices.Compact(v.Workspaces)
	v.Presets, err = host.Presets(r.Context())
	return v, err
}

type sessionView struct {
	api.Session
	window
	Lines   []line
	Presets []api.Preset // to choose from, until the first message
}

// line is an entry of a transcript. Body is set if it is prose.
type line struct {
	api.Entry
	Body template.HTML
}

func (s *site) session(r *http.Request, f *frame) (any, error) {
	ctx, query, host := r.Context(), r.URL.Query(), s.host(r, f)
	session, err := host.Session(ctx, query.Get("id"))
	if err != nil {
		return nil, err
	}
	f.ID, f.Title = session.ID, session.Title
	length, err := s.transcriptLength(ctx, host, session.ID)
	if err != nil {
		return nil, err
	}
	entries, err := readEntries(ctx, host, session.ID, seq(query, "at"), length)
	if err != nil {
		return nil, err
	}
	v := sessionView{Session: session, Lines: make([]line, len(entries))}
	for i, e := range slices.Backward(entries) {
		e.At = f.Local(e.At)
		if v.Lines[i].Entry = e; e.Kind == api.EntryMessage || e.Kind == api.EntryOutput {
			v.Lines[i].Body = s.format(f, e.Text, nil)
		}
	}
	if len(entries) > 0 {
		v.window = window{Older: entries[0].Seq > 1, Newer: entries[len(entries)-1].Seq < length}
	} else if session.Inbox == 0 && session.Kind == api.Managed && session.Engine != engine.Exec {
		v.Presets, err = host.Presets(ctx)
	}
	return v, err
}

// readEntries returns the window around the entry at or, if that is 0, at the transcript's end.
// Like a room's, each side of it also ends at a size in bytes.
func readEntries(ctx context.Context, host *client.Client, id string, at, length uint64) ([]api.Entry, error) {
	const sideBytes = 1 << 20
	if at == 0 || at > length {
		at = length + 1
	}
	var (
		entries       []api.Entry
		before, after int // bytes
	)
	for page := (api.Transcript{Cursor: max(at-1, rowsBefore) - rowsBefore, More: true}); page.More; {
		var err error
		if page, err = host.Transcript(ctx, id, page.Cursor, 0); err != nil {
			return nil, err
		}
		for _, e := range page.Entries {
			if e.Seq >= at+rowsAfter || after > sideBytes {
				return entries, nil
			}
			if entries = append(entries, e); e.Seq >= at {
				after += len(e.Text)
				continue
			}
			for before += len(e.Text); before-len(entries[0].Text) > sideBytes; entries = slices.Delete(entries, 0, 1) {
				before -= len(entries[0].Text)
			}
		}
	}
	return entries, nil
}

// transcriptLength finds the end of a transcript, which the API reads only forwards, by doubling
// and then halving from where the end last was.
func (s *site) transcriptLength(ctx context.Context, host *client.Client, id string) (uint64, error) {
	stored, _ := s.lengths.Load(id)
	known, _ := stored.(uint64) // it has at least this many entries
	beyond := uint64(0)         // and, if this is greater, at most this many
	for probe := known; ; {
		page, err := host.Transcript(ctx, id, probe, 0)
		switch {
		case err != nil:
			return 0, err
		case page.More:
			known = page.Cursor
		case len(page.Entries) > 0 || probe == known:
			s.lengths.Store(id, page.Cursor)
			return page.Cursor, nil
		default:
			beyond = probe
		}
		if probe = 2 * known; beyond > known {
			probe = (known + beyond) / 2
		}
	}
}

func (s *site) createSession(ctx context.Context, f form) (outcome, error) {
	workspace, view := strings.TrimSpace(f.Get("workspace")), url.Values{}
	var err error
	if on := f.Get("on"); on != "" {
		view.Set("on", on)
	} else if workspace, err = folder(workspace); err != nil {
		return outcome{}, err
	}
	session, err := s.node.On(f.Get("on")).NewSession(ctx, api.NewSession{
		Title: f.Get("title"), Workspace: workspace, Preset: f.Get("preset"), Model: strings.TrimSpace(f.Get("model")),
	})
	view.Set("id", session.ID)
	return outcome{Go: "session?" + view.Encode()}, err
}

func (s *site) send(ctx context.Context, f form) (outcome, error) {
	sent, err := s.node.Send(ctx, api.Send{Peer: f.Get("on"), To: f.Get("to"), Mode: api.LookupID, Text: f.Get("text"), Key: f.Get("key")})
	if sent.State == api.Rejected {
		return outcome{Error: f.word("state", sent.State) + ": " + sent.Detail}, err
	}
	if sent.State == api.Held {
		return outcome{Notice: f.word("means", sent.State)}, err
	}
	return outcome{}, err
}

func (s *site) setPreset(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).SetPreset(ctx, f.Get("session"), f.Get("preset")))
}

func (s *site) renameSession(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).RenameSession(ctx, f.Get("session"), f.Get("name")))
}

func (s *site) cancelSession(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).CancelSession(ctx, f.Get("session")))
}

func (s *site) archive(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).ArchiveSession(ctx, f.Get("session"), f.Get("archived") == "true"))
}
