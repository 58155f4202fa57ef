package web

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
)

// listed reads the values of a form's field, each of which is the JSON of a T.
func listed[T any](f form, name string) ([]T, error) {
	list := make([]T, len(f.Values[name]))
	for i, raw := range f.Values[name] {
		if err := json.Unmarshal([]byte(raw), &list[i]); err != nil {
			return nil, api.Errorf(api.Invalid, "the list of files can't be read; remove them, and attach them again")
		}
	}
	return list, nil
}

// attached returns the uploads that go with a form.
func (f form) attached() (api.Attach, error) {
	uploads, err := listed[api.Upload](f, "upload")
	return api.Attach{Uploads: uploads}, err
}

// tryUpload asks the node about files by their names and sizes, since a browser starts to send a body before it hears a refusal.
func (s *site) tryUpload(ctx context.Context, f form) (outcome, error) {
	all, err := listed[api.PlannedFile](f, "file")
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, s.node.PlanUploads(ctx, all)
}

// upload streams the request's body to the node, as one file.
func (s *site) upload(w http.ResponseWriter, r *http.Request) {
	u, err := s.node.Upload(r.Context(), r.URL.Query().Get("name"), r.ContentLength, r.Body)
	out := outcome{Uploads: []api.Upload{u}}
	if err != nil {
		out = outcome{Error: s.reader(r).said(err)}
	}
	out.write(w)
}

func (s *site) discardUploads(ctx context.Context, f form) (outcome, error) {
	attach, err := f.attached()
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, s.node.Discard(ctx, attach.Uploads...)
}

// reattach makes uploads of a refused post's files, for the draft that is to replace it.
func (s *site) reattach(ctx context.Context, f form) (out outcome, _ error) {
	m, err := s.node.Message(ctx, f.Get("room"), f.Get("message"))
	if err != nil {
		return out, err
	}
	for _, file := range m.Files {
		u, err := s.uploadAgain(ctx, f.Get("room"), m.ID, file)
		if err != nil {
			_ = s.node.Discard(ctx, out.Uploads...) // or else they expire
			return outcome{}, err
		}
		out.Uploads = append(out.Uploads, u)
	}
	return out, nil
}

func (s *site) uploadAgain(ctx context.Context, room, message string, file api.File) (api.Upload, error) {
	body, err := s.node.OpenFile(ctx, room, message, file.Name)
	if err != nil {
		return api.Upload{}, err
	}
	defer body.Close()
	return s.node.Upload(ctx, file.Name, file.Size, body)
}
