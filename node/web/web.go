// Package web is the Chatrooms page. It knows the node only through a client, so every rule stays
// in the API, and it serves only requests that the door has let in.
//
// A view is rendered whole, and there is no other way to render it: the event stream says that
// something changed, and the browser fetches its view again and patches what differs. Every view
// lies at one depth and every URL is relative, so the page works under any prefix.
package web

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"sync"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/web/markdown"
)

//go:embed templates static words
var files embed.FS

// liveHeader marks a request from a page that is already open.
const liveHeader = "Dshnode-Live"

type site struct {
	node      *client.Client
	languages func() map[string]*language // loaded on first use, so an unopened page costs nothing
	texts     markdown.Cache
	lengths   sync.Map // session id → the length that its transcript had when last read
}

// New returns the page of the node that c speaks to.
func New(c *client.Client) http.Handler {
	s := &site{node: c, languages: sync.OnceValue(loadLanguages)}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.view("inbox", s.inbox))
	mux.Handle("GET /rooms", s.view("rooms", nil))
	mux.Handle("GET /room", s.view("room", s.room))
	mux.Handle("GET /tasks", s.view("tasks", s.tasks))
	mux.Handle("GET /search", s.view("search", s.search))
	mux.Handle("GET /all-tasks", s.view("all-tasks", s.allTasks))
	mux.Handle("GET /all-search", s.view("all-search", s.searchAll))
	mux.Handle("GET /replay", s.view("replay", s.replay))
	mux.Handle("GET /audit", s.view("audit", s.audit))
	mux.Handle("GET /approvals", s.view("approvals", s.approvals))
	mux.Handle("GET /sessions", s.view("sessions", s.sessions))
	mux.Handle("GET /session", s.view("session", s.session))
	mux.Handle("GET /peers", s.view("peers", s.peers))
	mux.HandleFunc("GET /choices", s.choices)
	mux.HandleFunc("GET /export", s.export)
	mux.HandleFunc("GET /file", s.download)
	mux.HandleFunc("GET /image", s.image)
	mux.HandleFunc("GET /preview", s.preview)
	mux.HandleFunc("POST /do/upload", s.upload)
	mux.HandleFunc("GET /manifest.webmanifest", s.manifest)
	mux.HandleFunc("GET /events", s.events)
	mux.HandleFunc("GET /static/{file}", serveStatic)
	for name, do := range s.actions() {
		mux.Handle("POST /do/"+name, s.act(do))
	}
	return mux
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := "static/" + r.PathValue("file")
	if _, err := fs.Stat(files, name); err != nil {
		http.NotFound(w, r)
		return
	}
	http.ServeFileFS(w, r, files, name)
}

// view serves the template of this name, with what load returns as its frame's Main.
func (s *site) view(name string, load func(*http.Request, *frame) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f, err := s.frame(r, name)
		if err == nil && load != nil {
			f.Main, err = load(r, f)
		}
		status := http.StatusOK
		if api.Final(err) {
			f.View, f.Main = "missing", err
			if !f.live { // an open page asked rightly: its subject has since gone
				status = http.StatusNotFound
			}
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		f.write(w, status, f.View, f)
	}
}

// write sends nothing of a template that fails half way.
func (l *language) write(w http.ResponseWriter, status int, name string, data any) {
	var page bytes.Buffer
	if err := l.templates.ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // it fails only if the browser has gone
}
