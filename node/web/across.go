package web

import (
	"net/http"
	"strings"

	"dshnode/node/api"
)

type allTasksView struct {
	api.Coverage
	Tasks []taskLine
}

type taskLine struct {
	api.RoomTask
	Summary string
}

// allTasks shows a line for each task of every room.
func (s *site) allTasks(r *http.Request, _ *frame) (any, error) {
	all, err := s.node.AllTasks(r.Context(), "", 0)
	v := allTasksView{Coverage: all.Coverage}
	for _, t := range all.Tasks {
		v.Tasks = append(v.Tasks, taskLine{t, excerpt(gist(t.Text, t.Files))})
	}
	return v, err
}

type allHitsView struct {
	api.Coverage
	Words string
	Hits  []roomHit
	Error error
}

type roomHit struct {
	Room api.RoomRef
	Row  row
}

func (s *site) searchAll(r *http.Request, f *frame) (any, error) {
	v := allHitsView{Words: strings.TrimSpace(r.URL.Query().Get("q"))}
	if v.Words == "" {
		return v, nil
	}
	hits, err := s.node.SearchAll(r.Context(), v.Words, 0)
	v.Coverage, v.Error = hits.Coverage, err
	scenes := map[string]scene{}
	for _, room := range f.Rooms {
		scenes[room.ID] = sceneOf(room)
	}
	for _, m := range hits.Messages {
		v.Hits = append(v.Hits, roomHit{m.Room, s.hitRow(f, scenes[m.Room.ID], m.Message, v.Words)})
	}
	return v, nil
}
