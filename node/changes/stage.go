package changes

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"dshnode/node/api"
)

// edit is a file or a link in the user's worktree that the index lacks.
type edit struct {
	path string // from the top
	name string // from the scope
	mode fs.FileMode
	link string
}

// stage brings the index up to date with the user's worktree, and returns the repositories inside it, which it leaves out.
// git only names the files. They are read here, where no link that is swapped in meanwhile can lead elsewhere.
func (s *scratch) stage(ctx context.Context, o Options) (nested []string, err error) {
	dirty, submodules, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	var (
		edits []edit
		gone  []string
		size  int64
	)
	for _, path := range dirty {
		name, _ := filepath.Rel(s.of.scope, path) // both are relative
		switch info, link, err := s.of.files.Lstat(name); {
		case errors.Is(err, fs.ErrNotExist):
			gone = append(gone, path)
		case err != nil:
			return nil, unreadable(path, err)
		case strings.HasSuffix(path, "/"):
			nested = append(nested, filepath.Clean(path))
		case !info.IsDir():
			edits, size = append(edits, edit{path, name, info.Mode(), link}), size+info.Size()
		case !slices.Contains(submodules, path):
			gone = append(gone, path)
		}
	}
	if o.MaxSize > 0 && size > o.MaxSize {
		return nil, api.Errorf(api.Limit, "the edited and new files have %s, and the limit for a patch is %s; ignore those that are generated, "+
			"or raise files.maxSize", humanize.IBytes(uint64(size)), humanize.IBytes(uint64(o.MaxSize)))
	}
	if o.Fits != nil {
		if err := o.Fits(2 * size); err != nil { // a copy, and git's object
			return nil, err
		}
	}
	for _, path := range submodules {
		if _, err := os.Lstat(filepath.Join(s.of.top, path, ".git")); err == nil {
			nested = append(nested, path)
		}
	}
	if _, err := s.git.Output(ctx, terminated(gone), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return nil, err
	}
	return nested, s.add(ctx, edits)
}

// survey lists the paths at which the user's worktree differs from the index, and the submodules.
func (s *scratch) survey(ctx context.Context) (dirty, submodules []string, err error) {
	there := s.git.In(s.of.top)
	dirty, err = there.List(ctx, slices.Concat([]string{"ls-files", "-z", "--modified", "--others", "--exclude-standard"}, s.of.pathspec)...)
	if err != nil {
		return nil, nil, err
	}
	entries, err := there.List(ctx, slices.Concat([]string{"ls-files", "-z", "--stage"}, s.of.pathspec)...)
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		if strings.HasPrefix(about, submoduleMode) {
			submodules = append(submodules, path)
		} else if !strings.HasSuffix(about, " 0") { // in conflict
			dirty = append(dirty, path)
		}
	}
	slices.Sort(dirty)
	return slices.Compact(dirty), slices.Compact(submodules), err
}

func (s *scratch) add(ctx context.Context, edits []edit) error {
	tree, err := os.OpenRoot(s.git.Dir())
	if err != nil {
		return err
	}
	defer tree.Close()
	var paths []string
	for _, e := range edits {
		err := tree.MkdirAll(filepath.Dir(e.path), 0o700)
		if err == nil && e.link != "" {
			err = tree.Symlink(e.link, e.path)
		} else if err == nil {
			err = copyFile(ctx, s.of.files, e.name, tree, e.path, 0o600|e.mode&0o100)
		}
		if err != nil {
			return unreadable(e.path, err)
		}
		paths = append(paths, e.path)
	}
	_, err = s.git.Output(ctx, terminated(paths), "update-index", "--add", "--replace", "-z", "--stdin")
	return err
}

func terminated(paths []string) string { return strings.Join(append(paths, ""), "\x00") }

func unreadable(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return api.Errorf(api.Invalid, "%q can't be put into the patch (%v); mend that or have git ignore it, and send again", path, failed.Err)
	}
	return err
}
