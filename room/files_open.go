package room

import (
	"context"
	"io"
	"slices"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// OpenFile returns one of a message's files, which a link fetches first. A read fails if the file is damaged. The caller
// closes it.
func (rs *Rooms) OpenFile(ctx context.Context, who api.Caller, ref, messageID, name string) (api.File, io.ReadCloser, error) {
	rec, err := rs.locate(who, ref)
	if err != nil {
		return api.File{}, nil, err
	}
	m, err := rs.Message(ctx, who, rec.ID, messageID)
	i := slices.IndexFunc(m.Files, func(f api.File) bool { return f.Name == name })
	switch {
	case err != nil:
		return api.File{}, nil, err
	case m.State == api.Withdrawn:
		return api.File{}, nil, api.Errorf(api.NotFound, "the message was withdrawn, and its files with it")
	case i < 0:
		return api.File{}, nil, api.Errorf(api.NotFound, "the message has no file %q; `dshnode file list` gives the names",
			usertext.Excerpt(name, api.MaxFileName))
	}
	defer rs.cfg.Files.Use(rec.files(m.ID))()
	if err := rs.FetchFiles(ctx, rec.ID, api.Bundle{Message: m.ID, Files: m.Files}, m.Files[i]); err != nil {
		return api.File{}, nil, err
	}
	content, err := rs.cfg.Files.Read(rec.files(m.ID), m.Files[i])
	return m.Files[i], content, err
}
