// Package attach turns the paths and the changes that an agent names into uploads. It reads only regular files in the
// agent's workspace and among those that it was sent, and never the node's home. Whether they may then leave the node is
// for package guard to say.
package attach

import (
	"context"
	"os"
	"path/filepath"

	"dshnode/node/api"
	"dshnode/node/changes"
	"dshnode/node/files"
	"dshnode/node/folder"
)

// Config is what a Reader needs.
type Config struct {
	Files *files.Store
	Home  string
	// Scratch is where patches are made. No agent may be able to write there, or it could have git run its programs.
	Scratch string
	Env     []string // for git
}

// Reader reads agents' files.
type Reader struct{ cfg Config }

// New returns a reader, and deletes what a crash has left in its scratch folder.
func New(cfg Config) (*Reader, error) { return &Reader{cfg}, os.RemoveAll(cfg.Scratch) }

// Source says where one agent's files may come from.
type Source struct {
	Workspace string
	Began     string // the commit at which its worktree began, if it has one
	Received  string // the folder of the files that it was sent
	// Only is the folder beneath Received that it may use now: "." for all of it, or "" for none.
	Only string
}

// Attached is the files of one request. Whoever gets it sends or discards the uploads.
type Attached struct {
	Uploads []api.Upload
	Warning string // about the changes, and the files that were renamed

	origins []string // the path of each upload, but for the patch, which is last
	patch   changes.Summary
}

// Read copies what an agent has named. It checks every path and every limit first, and leaves nothing after an error.
func (r *Reader) Read(ctx context.Context, from Source, paths []string, withChanges bool) (Attached, error) {
	var (
		got     Attached
		planned []api.File
		opened  []*folder.File
	)
	defer func() {
		for _, f := range opened {
			f.Close()
		}
	}()
	count := len(paths)
	if withChanges {
		count++
	}
	if err := r.cfg.Files.Limits().Check(make([]api.File, count)); err != nil {
		return got, err
	}
	names, renamed := nameFiles(paths, withChanges)
	got.Warning = renamed
	for i, path := range paths {
		f, origin, err := r.open(from, path)
		if err != nil {
			return got, err
		}
		opened, got.origins = append(opened, f), append(got.origins, origin)
		planned = append(planned, api.File{Name: names[i], Size: f.Size()})
	}
	if err := r.check(planned); err != nil {
		return got, err
	}
	if withChanges {
		f, summary, err := r.makePatch(ctx, from)
		if err != nil {
			return got, err
		}
		opened, planned = append(opened, f), append(planned, api.File{Name: changes.Name, Size: f.Size()})
		got.patch, got.Warning = summary, api.JoinWarnings(summary.Warning, renamed)
	}
	for i, f := range opened {
		stop := context.AfterFunc(ctx, f.Close)
		u, err := r.cfg.Files.Upload(planned[i].Name, f.Size(), f)
		if err == nil {
			got.Uploads = append(got.Uploads, u)
		}
		if !stop() {
			err = ctx.Err()
		}
		if err != nil {
			r.cfg.Files.Discard(got.Uploads)
			return Attached{}, err
		}
	}
	return got, nil
}

// nameFiles returns a name for each path, and a warning if one is not its own. The patch keeps its name.
func nameFiles(paths []string, withChanges bool) (names []string, warning string) {
	var given []string
	if withChanges {
		given = append(given, changes.Name)
	}
	first := len(given)
	for _, path := range paths {
		given = append(given, filepath.Base(filepath.Clean(path)))
	}
	names = api.FreeFileNames(given)[first:]
	return names, api.TellRenamed(paths, given[first:], names)
}

func (r *Reader) check(planned []api.File) error {
	if err := r.cfg.Files.Limits().Check(planned); err != nil {
		return err
	}
	return r.cfg.Files.Fits(api.TotalSize(planned))
}
