package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dshnode/node/api"
	"dshnode/node/folder"
	"dshnode/node/git"
)

const submoduleMode = "160000"

// scratch is a repository of our own. Its worktree holds copies of the edited and new files, and its index becomes the state
// that the patch leads to.
type scratch struct {
	of  *repository
	git git.Runner
}

// carried are the settings that say what a file in the worktree means.
const carried = `^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|trustctime|checkstat)$`

func newScratch(ctx context.Context, r *repository, dir string, o Options) (*scratch, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	format, err := r.git.Line(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return nil, err
	}
	settings, err := r.git.List(ctx, "config", "-z", "--get-regexp", carried)
	if err != nil && !git.Refused(err) {
		return nil, err
	}
	config := "[core]\nrepositoryformatversion = 1\nuntrackedCache = false\nsplitIndex = false\nsafecrlf = false\nlooseCompression = 1\n"
	for _, setting := range settings {
		name, value, given := strings.Cut(strings.TrimPrefix(setting, "core."), "\n")
		if given {
			name += " = " + quote(value)
		}
		config += name + "\n"
	}
	gitDir, tree := filepath.Join(dir, "git"), filepath.Join(dir, "tree")
	for _, sub := range []string{"git/objects/info", "git/refs", "git/info", "tree"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return nil, err
		}
	}
	root, err := os.OpenRoot(gitDir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	b := &borrower{Options: o, to: root}
	rules, err := b.borrowRuleFiles(ctx, r)
	if config += rules; format != "sha1" {
		config += "[extensions]\nobjectformat = " + format + "\n"
	}
	for name, text := range map[string]string{
		"HEAD": "ref: refs/heads/none\n", "config": config, "objects/info/alternates": quote(filepath.Join(r.common, "objects")) + "\n",
	} {
		err = cmp.Or(err, root.WriteFile(name, []byte(text), 0o600))
	}
	if err == nil {
		err = b.borrowState(ctx, r)
	}
	own := r.git.In(tree).With("GIT_DIR="+gitDir, "GIT_WORK_TREE=.", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	return &scratch{r, own}, err
}

// quote writes a string as git reads it in its configuration and in a list of alternates.
func quote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
}

func copyFile(ctx context.Context, from *folder.Folder, name string, to *os.Root, as string, mode fs.FileMode) error {
	source, err := from.File(name)
	if err != nil {
		return err
	}
	defer source.Close()
	return copyOpen(ctx, source, to, as, mode)
}

func copyOpen(ctx context.Context, source *folder.File, to *os.Root, as string, mode fs.FileMode) error {
	defer context.AfterFunc(ctx, source.Close)()
	target, err := to.OpenFile(as, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(ctx.Err(), err, target.Close())
}

// diff returns the command that compares a commit with the index.
func (s *scratch) diff(from string, how ...string) []string {
	return slices.Concat([]string{"diff-index", "--cached", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"},
		how, []string{from}, s.of.pathspec)
}

// paths lists what differs between a commit and the index.
func (s *scratch) paths(ctx context.Context, from string) ([]Path, error) {
	raw, err := s.git.List(ctx, s.diff(from, "--raw", "-z", "--no-abbrev")...)
	if err != nil {
		return nil, err
	}
	var (
		paths  []Path
		blobs  strings.Builder
		owners []int // for each blob, the index of its path
	)
	for entry := range slices.Chunk(raw, 2) {
		fields := strings.Fields(strings.TrimPrefix(entry[0], ":")) // two modes, two ids and a letter
		if len(entry) != 2 || len(fields) != 5 {
			return nil, errors.New("git listed the changes in an unknown form")
		}
		for side := range 2 {
			if mode := fields[side]; mode != submoduleMode && mode != "000000" {
				fmt.Fprintln(&blobs, fields[2+side])
				owners = append(owners, len(paths))
			}
		}
		paths = append(paths, Path{Path: entry[1], Deleted: fields[4] == "D"})
	}
	sizes, err := s.git.Output(ctx, blobs.String(), "cat-file", "--batch-check=%(objectsize)")
	if err != nil {
		return nil, err
	}
	for i, size := range strings.SplitN(sizes, "\n", len(owners)) {
		p := &paths[owners[i]]
		if p.Size, err = strconv.ParseInt(strings.TrimSpace(size), 10, 64); err != nil {
			return nil, api.Errorf(api.Invalid, "this clone lacks a version of %q that the patch needs, and nothing is fetched for it; "+
				"run `git diff %.12s` to fetch it, and send again", p.Path, from)
		}
	}
	return paths, nil
}
