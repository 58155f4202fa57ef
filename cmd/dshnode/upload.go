package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"dshnode/node/api"
	"dshnode/node/changes"
	"dshnode/node/folder"
)

// source is a file that a person is about to upload.
type source struct {
	path string
	name string
	size int64    // or unknownSize
	open *os.File // if it is open already
}

// uploadAll checks every file before it uploads the first. With an error it returns the uploads so far.
func (a *app) uploadAll(ctx context.Context, f *attachFlags) (uploads []api.Upload, _ error) {
	var sources []source
	for _, path := range f.paths {
		s, err := examine(path)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	if f.changes {
		patch, err := a.writeChanges(ctx, f)
		if err != nil {
			return nil, err
		}
		defer patch.open.Close()
		sources = slices.Insert(sources, 0, patch) // first, so that it keeps its name
	}
	var paths, given []string
	for _, s := range sources {
		paths, given = append(paths, s.path), append(given, s.name)
	}
	names, plan := api.FreeFileNames(given), make([]api.PlannedFile, len(sources))
	for i, s := range sources {
		plan[i] = api.PlannedFile{Name: names[i], Size: max(s.size, 0)}
	}
	if err := a.node.PlanUploads(ctx, plan); err != nil {
		return nil, err
	}
	f.warn(a, api.TellRenamed(paths, given, names))
	for i, s := range sources {
		s.name = names[i]
		u, err := a.upload(ctx, s)
		if err != nil {
			return uploads, err
		}
		uploads = append(uploads, u)
	}
	return uploads, nil
}

// writeChanges makes the patch of the current folder's repository, in a file that goes when it is closed.
func (a *app) writeChanges(ctx context.Context, f *attachFlags) (source, error) {
	dir, err := os.Getwd()
	if err != nil {
		return source{}, err
	}
	began, err := a.worktreeBegan(ctx, dir)
	if err != nil {
		return source{}, err
	}
	patch, err := os.CreateTemp("", "dshnode-changes-")
	if err != nil {
		return source{}, err
	}
	_ = os.Remove(patch.Name()) // at worst it stays, and only this user can read it
	summary, err := changes.Write(ctx, patch, changes.Options{Dir: dir, Home: a.home, Began: began})
	size, errSize := patch.Seek(0, io.SeekCurrent)
	_, errRewind := patch.Seek(0, io.SeekStart)
	if err := cmp.Or(err, errSize, errRewind); err != nil {
		patch.Close()
		return source{}, err
	}
	f.warn(a, summary.Warning)
	return source{changes.Name, changes.Name, size, patch}, nil
}

// worktreeBegan returns the commit at which a session's worktree began, if dir is in one.
func (a *app) worktreeBegan(ctx context.Context, dir string) (string, error) {
	if a.guest {
		return "", nil
	}
	sessions, err := a.node.Sessions(ctx, "", true)
	for _, s := range sessions {
		if s.Began == "" {
			continue
		}
		if _, inside := folder.Below(s.Workspace, dir); inside {
			return s.Began, nil
		}
	}
	return "", err
}

// examine refuses what can't be attached. It opens no pipe, since that would wait for its writer.
func examine(path string) (source, error) {
	if path == "-" {
		return source{path, "stdin", unknownSize, os.Stdin}, nil
	}
	s := source{path: path, name: filepath.Base(path), size: unknownSize}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return s, errUnreadable(path, err)
	case info.IsDir():
		return s, api.Errorf(api.Invalid, "%q is a folder; name its files, or make an archive of it with tar or zip", path)
	case info.Mode()&fs.ModeNamedPipe != 0:
		return s, nil
	case !info.Mode().IsRegular():
		return s, api.Errorf(api.Invalid, "%q is neither a file nor a pipe, so it can't be attached", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return s, errUnreadable(path, err)
	}
	defer f.Close()
	if n, _ := f.ReadAt(make([]byte, 1), 0); n == 0 || info.Size() > 0 { // the kernel's files say that they are empty
		s.size = info.Size()
	}
	return s, nil
}

func errUnreadable(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return api.Errorf(api.Invalid, "%q can't be attached: %v; nothing was sent", path, err)
}

func (a *app) upload(ctx context.Context, s source) (_ api.Upload, err error) {
	f := s.open
	if f == nil {
		if f, err = os.Open(s.path); err != nil {
			return api.Upload{}, errUnreadable(s.path, err)
		}
		defer f.Close()
	}
	before, err := f.Stat()
	if err != nil {
		return api.Upload{}, errUnreadable(s.path, err)
	}
	var content io.Reader = steadyFile{f, before, s}
	if !before.Mode().IsRegular() { // a read of a pipe can't always be cancelled, only left behind
		r, w := io.Pipe()
		defer r.Close()
		defer context.AfterFunc(ctx, func() { r.CloseWithError(ctx.Err()) })()
		go func() { _, err := io.Copy(w, steadyFile{f, before, s}); w.CloseWithError(err) }()
		content = r
	}
	counted, done := a.byteProgress(ctx, "Reading "+barName(s.name), content, s.size)
	defer done()
	return a.node.Upload(ctx, s.name, s.size, counted)
}

// steadyFile fails in place of its end if the file has been written to meanwhile.
type steadyFile struct {
	f      *os.File
	before fs.FileInfo
	source
}

func (s steadyFile) Read(p []byte) (int, error) {
	n, err := s.f.Read(p)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return n, errUnreadable(s.path, err)
	case err == nil || !s.before.Mode().IsRegular():
		return n, err
	}
	if now, err := s.f.Stat(); err != nil || now.Size() != s.before.Size() || !now.ModTime().Equal(s.before.ModTime()) {
		return n, api.Errorf(api.Invalid, "%q changed while it was read, so nothing was sent; send it again when it is at rest", s.name)
	}
	return n, io.EOF
}
