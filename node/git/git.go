// Package git runs the program git for the node: with no hook, no fsmonitor and no network, and in bounded time and memory.
package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const (
	// patience ends a git that waits for ever, as it does for a FIFO in the place of one of its own files.
	patience = 10 * time.Minute

	maxListing   = 256 << 20
	maxComplaint = 16 << 10
)

// Runner runs the program in one folder.
type Runner struct {
	dir string
	env []string
}

// New drops every variable that could lead git elsewhere or change its output. A nil env means this process's.
func New(dir string, env []string) Runner {
	if env == nil {
		env = os.Environ()
	}
	kept := []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES", "GIT_EXEC_PATH"}
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(kept, name)
	})
	return Runner{dir, env}.With("LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
}

// With returns a runner that also has these variables.
func (g Runner) With(variables ...string) Runner {
	return Runner{g.dir, slices.Concat(g.env, variables)}
}

// In returns a runner for another folder.
func (g Runner) In(dir string) Runner { return Runner{dir, g.env} }

// Dir returns the folder in which it runs.
func (g Runner) Dir() string { return g.dir }

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refused reports whether err is git's own verdict, as opposed to a failure to run it.
func Refused(err error) bool { return errors.As(err, new(refusal)) }

// Run runs one command.
func (g Runner) Run(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(limited, "git", slices.Concat([]string{"-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull}, args)...)
	said, stdout := &tail{}, &watched{Writer: out}
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, g.env, in, stdout, said
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case stdout.err != nil:
		return stdout.err
	case limited.Err() != nil:
		return api.Errorf(api.Limit, "git did not finish within %s; see whether `git status` works in %q", patience, g.dir)
	case errors.Is(err, exec.ErrNotFound):
		return api.Errorf(api.Invalid, "that needs the program git; install it")
	case errors.As(err, new(*exec.ExitError)):
		return refusal{api.Errorf(api.Invalid, "git refused (%s); see `git status` in %q", said.cause(), g.dir)}
	default:
		return err
	}
}

// Output gives a command its input, and returns what it prints.
func (g Runner) Output(ctx context.Context, in string, args ...string) (string, error) {
	var out listing
	err := g.Run(ctx, strings.NewReader(in), &out, args...)
	return out.String(), err
}

// Line returns what a command prints, without the last line's end.
func (g Runner) Line(ctx context.Context, args ...string) (string, error) {
	out, err := g.Output(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Ask is Line for a question to which git may have no answer, which is then "".
func (g Runner) Ask(ctx context.Context, args ...string) (string, error) {
	out, err := g.Line(ctx, args...)
	if Refused(err) {
		return "", nil
	}
	return out, err
}

// List is for a command that ends each item with NUL.
func (g Runner) List(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.Output(ctx, "", args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// watched keeps its writer's error, which git's death from a broken pipe would hide.
type watched struct {
	io.Writer
	err error
}

func (w *watched) Write(p []byte) (n int, _ error) {
	n, w.err = w.Writer.Write(p)
	return n, w.err
}

type listing struct{ strings.Builder }

func (l *listing) Write(p []byte) (int, error) {
	if l.Len()+len(p) > maxListing {
		return 0, api.Errorf(api.Limit, "the repository has too many files to list; have git ignore those that are generated")
	}
	return l.Builder.Write(p)
}

// tail keeps the end of what git complains of.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-maxComplaint):]
	return len(p), nil
}

func (t *tail) cause() string {
	text := t.text[max(0, bytes.LastIndex(t.text, []byte("fatal: "))):]
	line, _, _ := strings.Cut(strings.TrimPrefix(string(text), "fatal: "), "\n")
	return usertext.InertExcerpt(line, 300)
}
