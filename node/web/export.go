package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
)

func (s *site) openExport(ctx context.Context, query url.Values, format string) (name string, body io.ReadCloser, err error) {
	if session := query.Get("session"); session != "" {
		body, err = s.node.On(query.Get("on")).ExportSession(ctx, session, format)
		return session, body, err
	}
	room, err := s.node.Room(ctx, query.Get("id"))
	if err == nil && query.Has("cached") {
		body, err = s.node.ExportCached(ctx, room.ID, format)
	} else if err == nil {
		body, err = s.node.Export(ctx, room.ID, format)
	}
	return room.Name, body, err
}

// tryExport reads the start of an export, since a browser tells nobody why a download has failed.
func (s *site) tryExport(ctx context.Context, f form) (outcome, error) {
	_, body, err := s.openExport(ctx, f.Values, f.Get("format"))
	if err == nil {
		defer body.Close()
		_, err = io.CopyN(io.Discard, body, 32<<10)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return outcome{Error: f.say("export.failed", f.said(err))}, nil
	}
	return outcome{}, nil
}

// export streams a room, or a session's transcript, as a download, which the browser never renders under the page's origin.
func (s *site) export(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	format := cmp.Or(query.Get("format"), "jsonl")
	name, body, err := s.openExport(r.Context(), query, format)
	if err != nil {
		refuseDownload(w, err)
		return
	}
	defer body.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + "." + strings.Replace(format, "markdown", "md", 1)}))
	if _, err := io.Copy(w, body); err != nil {
		panic(http.ErrAbortHandler) // so that half an export is a failed download
	}
}
