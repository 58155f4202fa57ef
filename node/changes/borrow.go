package changes

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"dshnode/node/api"
	"dshnode/node/folder"
)

// maxBorrowed bounds all that is copied of git's own files. An index of a million paths has about 100 MiB.
const maxBorrowed = 512 << 20

// borrower copies git's own files into a scratch repository.
type borrower struct {
	Options
	to   *os.Root
	size int64 // so far
}

// borrowState copies a repository's index, and its own rules for ignoring and for attributes, into the scratch repository.
func (b *borrower) borrowState(ctx context.Context, r *repository) error {
	for _, name := range []string{"info/exclude", "info/attributes"} {
		if err := b.borrow(ctx, r.common, name, name); err != nil {
			return err
		}
	}
	shared, _ := fs.Glob(os.DirFS(r.gitDir), "sharedindex.*")
	for _, name := range append(shared, "index") {
		if err := b.borrow(ctx, r.gitDir, name, name); err != nil {
			return err
		}
	}
	return nil
}

// borrow copies one file, if it is there. It keeps its time, by which git knows which of an index's entries to trust.
func (b *borrower) borrow(ctx context.Context, gitDir, name, as string) error {
	top, path, err := b.find(gitDir, name)
	if err != nil || path == "" {
		return err
	}
	dir, err := folder.Open(top, "")
	if err != nil {
		return err
	}
	defer dir.Close()
	info, _, err := dir.Lstat(path)
	if err != nil {
		return err
	}
	source, err := dir.File(path)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := b.count(name, source.Size()); err != nil {
		return err
	}
	if err := copyOpen(ctx, source, b.to, as, 0o600); err != nil {
		return err
	}
	return b.to.Chtimes(as, info.ModTime(), info.ModTime())
}

// find returns a folder, and the way from it to one of git's files with no link on it. That is "" if git does without the file.
//
// A person's links are followed, as git follows them. An agent's must not have the node read what the agent can't attach. They
// are refused and not skipped, since without its rules for ignoring a patch would have files that are meant to stay out.
func (b *borrower) find(gitDir, name string) (top, path string, _ error) {
	if b.Within == "" {
		if target, err := filepath.EvalSymlinks(filepath.Join(gitDir, name)); err == nil {
			top, path = filepath.Split(target)
		}
		return top, path, nil
	}
	dir, err := folder.Open(gitDir, b.Home)
	if err != nil {
		return "", "", err
	}
	defer dir.Close()
	if path, err = dir.Resolve(name); api.CodeOf(err) == api.Forbidden || err == nil && under(b.Home, filepath.Join(gitDir, path)) {
		return "", "", api.Errorf(api.Forbidden, "git's file %q goes through a link that is absolute or leaves git's folder, so an agent can't "+
			"send the changes; write a patch with `git diff`, and attach that", name)
	}
	return gitDir, path, nil
}

func (b *borrower) count(name string, size int64) error {
	const block = 4 << 10 // so that small files are bounded too
	if size = max(size, block); size > maxBorrowed-b.size {
		return api.Errorf(api.Limit, "with %q, git's index and rules pass the limit of %s; write a patch with `git diff`, and attach that",
			name, humanize.IBytes(maxBorrowed))
	}
	if b.size += size; b.Fits != nil {
		return b.Fits(size)
	}
	return nil
}
