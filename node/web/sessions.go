package web

import (
	"context"
	"net/http"
	"slices"

	"dshnode/node/api"
	"dshnode/node/client"
)

type sessionsView struct {
	Active, Archived []api.Session // of the node in view
	Live             liveView
	Presets          []preset
	Workspaces       []string
	Refusal          error // why a peer shows none
}

// Paused counts the paused sessions.
func (v sessionsView) Paused() (n int) {
	for _, s := range v.Active {
		if s.Paused != nil {
			n++
		}
	}
	return n
}

// Closed returns the sessions whose programs have gone.
func (v sessionsView) Closed() []api.Session {
	return slices.DeleteFunc(slices.Clone(v.Active), func(s api.Session) bool { return s.State != api.SessionClosed })
}

// host returns a client of the node whose sessions a view is of, and puts that node in the frame.
func (s *site) host(r *http.Request, f *frame) *client.Client {
	f.On = r.URL.Query().Get("on")
	f.Polls = f.On != ""
	return s.node.On(f.On)
}

func (s *site) sessions(r *http.Request, f *frame) (any, error) {
	host := s.host(r, f)
	v, err := listSessions(r.Context(), host)
	if err == nil {
		v.Live, err = f.overview(r.Context(), host)
	}
	f.Polls = true // for the peers' sessions, and for how long each has been at its work
	if err != nil && f.On != "" {
		return sessionsView{Refusal: err}, nil
	}
	return v, err
}

func listSessions(ctx context.Context, host *client.Client) (v sessionsView, _ error) {
	all, err := host.Sessions(ctx, "", true)
	if err != nil {
		return v, err
	}
	tellSessionsApart(all)
	for _, session := range all {
		if session.State == api.SessionArchived {
			v.Archived = append(v.Archived, session)
		} else {
			v.Active = append(v.Active, session)
		}
	}
	v.Workspaces = workspacesOf(all)
	v.Presets, _, err = presetsOf(ctx, host)
	return v, err
}

// preset is a preset, and whether its engine lacks anything.
type preset struct {
	api.Preset
	Unready bool
}

// presetsOf also returns what each engine that is not ready lacks, by its id.
func presetsOf(ctx context.Context, host *client.Client) (list []preset, missing map[string]string, _ error) {
	engines, err := host.Engines(ctx)
	if err != nil {
		return nil, nil, err
	}
	missing = map[string]string{}
	for _, e := range engines {
		if !e.Ready {
			missing[e.ID] = e.Missing
		}
	}
	presets, err := host.Presets(ctx)
	for _, p := range presets {
		list = append(list, preset{p, missing[p.Engine] != ""})
	}
	return list, missing, err
}
