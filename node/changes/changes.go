// Package changes writes the work in a git repository that no remote has, as one patch: unpushed commits, edits, and new files
// that aren't ignored.
//
// The repository is only asked where it is, what its base is, and for a few settings. All else happens in a scratch repository,
// which borrows its objects and a copy of its index. That one has no hooks, filters, drivers or remotes, so nothing that the
// repository configures can run, fetch or shape the patch, and nothing is written to it.
package changes

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"dshnode/node/api"
)

// Name is what the patch is called in a message.
const Name = "changes.patch"

// Options say whose changes to write.
type Options struct {
	Dir     string   // any folder of the repository
	Home    string   // the node's home, which is never covered
	Within  string   // if set, nothing outside this folder is covered
	Began   string   // the commit at which a session's worktree began, if any
	Env     []string // git's environment; nil means this process's
	Scratch string   // where to make the scratch repository; "" means the system's folder for temporary files
	MaxSize int64    // if set, the most bytes of edited and new files to read
	// Fits, if set, is asked before about this many bytes are written to the scratch repository.
	Fits func(size int64) error
}

// Summary says what a patch covers.
type Summary struct {
	Base    string // the commit that it applies to, or "" if the repository has none
	Warning string // what its sender should know, if anything
	Paths   []Path
}

// Path is a file that a patch changes.
type Path struct {
	Path    string // from the top of the repository
	Size    int64  // of the whole file, after the change or before its deletion
	Deleted bool
}

// Write writes the patch to w. An empty patch is an error. After any error, what was written must be thrown away.
func Write(ctx context.Context, w io.Writer, o Options) (Summary, error) {
	repo, err := locate(ctx, o)
	if err != nil {
		return Summary{}, err
	}
	defer repo.files.Close()
	var sum Summary
	if sum.Base, sum.Warning, err = repo.base(ctx, o.Began); err != nil {
		return Summary{}, err
	}
	dir, err := os.MkdirTemp(o.Scratch, "dshnode-changes-")
	if err != nil {
		return Summary{}, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the patch is good all the same
	s, err := newScratch(ctx, repo, dir, o)
	if err != nil {
		return Summary{}, err
	}
	nested, err := s.stage(ctx, o)
	if err != nil {
		return Summary{}, err
	}
	if len(nested) > 0 {
		sum.Warning = strings.TrimPrefix(sum.Warning+"; "+leftOut(nested), "; ")
	}
	from, header := sum.Base, "base-commit: "+sum.Base
	if from == "" {
		header = "This patch applies to an empty repository."
		if from, err = s.git.Line(ctx, "mktree"); err != nil {
			return Summary{}, err
		}
	}
	if sum.Paths, err = s.paths(ctx, from); err != nil {
		return Summary{}, err
	}
	if len(sum.Paths) == 0 {
		return Summary{}, errEmpty(sum)
	}
	if _, err := fmt.Fprintf(w, "%s\n\n", header); err != nil {
		return Summary{}, err
	}
	return sum, s.git.Run(ctx, nil, w, s.diff(from, "--patch", "--binary", "--full-index")...)
}

func leftOut(nested []string) string {
	const shown = 5
	more := ""
	if len(nested) > shown {
		nested, more = nested[:shown], fmt.Sprintf(" and %d more", len(nested)-shown)
	}
	return fmt.Sprintf("the patch leaves out the files of submodules and nested repositories: %q%s", nested, more)
}

func errEmpty(sum Summary) error {
	since := ""
	if sum.Base != "" {
		since = fmt.Sprintf(" since commit %.12s", sum.Base)
	}
	if sum.Warning != "" {
		since += " (" + sum.Warning + ")"
	}
	return api.Errorf(api.Invalid, "there are no changes to send%s; see `git status`, or attach a file", since)
}
