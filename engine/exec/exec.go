// Package exec is the engine that runs a command once a turn.
//
// The command runs in the session's workspace with no shell. Its stdin is the message's text and
// nothing else, its output goes to the transcript as it comes, and exit status 0 is success. A
// reply is the whole of stdout, byte for byte, or the turn fails. Nothing that the command started
// outlives the turn.
package exec

import (
	"context"
	"errors"
	"io"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"dshnode/engine"
	"dshnode/engine/proc"
	"dshnode/node/api"
)

// ID is the engine's id.
const ID = engine.Exec

// New returns the engine.
func New() engine.Engine { return execEngine{} }

type execEngine struct{}

func (execEngine) ID() string { return ID }

// Check refuses a session whose program isn't there, so that a typo is found at once.
func (execEngine) Check(s engine.Session) error {
	_, err := proc.Program{Command: s.Command, Dir: s.Workspace, Env: s.Env}.Find()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, osexec.ErrNotFound):
		return api.Errorf(api.Invalid, "%v; give the program and each argument as separate words, with its path if the node's PATH lacks it", err)
	}
	return api.Errorf(api.Invalid, "the command can't be run: %v; name an executable file, by an absolute path or one from the workspace", err)
}

func (execEngine) Open(_ context.Context, s engine.Session) (engine.Agent, error) {
	if len(s.Command) == 0 {
		return nil, &engine.Failure{Reason: "the session has no command to run"}
	}
	return agent{s}, nil
}

// agent has no process between turns.
type agent struct{ session engine.Session }

func (agent) Close() error { return nil }

func (a agent) Run(ctx context.Context, t engine.Turn) (engine.Result, error) {
	if err := ctx.Err(); err != nil {
		return engine.Result{}, err
	}
	program := proc.Program{Command: a.session.Command, Dir: a.session.Workspace, Env: a.env(t.Wake, t.Files)}
	p, err := proc.Start(program)
	if err != nil {
		return engine.Result{}, &engine.Failure{Reason: program.WhyNotStarted(err, "the command", ""), Err: err}
	}
	defer p.Close()
	defer context.AfterFunc(ctx, p.Stop)()

	stdout, answer := p.Stdout, &reply{tooLong: p.Stop}
	if a.session.Reply {
		stdout = io.TeeReader(stdout, answer)
	}
	var (
		wg             sync.WaitGroup
		outErr, errErr error
	)
	wg.Go(func() {
		_, _ = io.WriteString(p.Stdin, t.Wake.Text) // a command need not read its input
		p.Stdin.Close()
	})
	wg.Go(func() { outErr = record(t, api.EntryOutput, stdout) })
	wg.Go(func() { errErr = record(t, api.EntryStderr, p.Stderr) })
	wg.Wait()
	err = p.Wait()

	var exit *proc.ExitError
	switch {
	case ctx.Err() != nil:
		return engine.Result{}, ctx.Err()
	case answer.overflowed:
		return engine.Result{}, &engine.Failure{Reason: "the command's reply is longer than the limit of 256 KiB"}
	case errors.As(err, &exit):
		return engine.Result{}, &engine.Failure{Reason: "the command ended with " + exit.Error(), Status: exit.Status.ExitStatus()}
	}
	if err := errors.Join(err, outErr, errErr); err != nil {
		return engine.Result{}, err
	}
	return answer.result()
}

// env adds the message's variables. The room is given by id, since names can be ambiguous.
func (a agent) env(w api.Wake, files []api.LocalFile) []string {
	const room, task, folder = "DSHNODE_ROOM=", "DSHNODE_TASK", "DSHNODE_FILES="
	env := slices.DeleteFunc(slices.Clone(a.session.Env), func(v string) bool {
		return strings.HasPrefix(v, room) || strings.HasPrefix(v, task) || strings.HasPrefix(v, folder)
	})
	env = append(env, "DSHNODE_MESSAGE_ID="+w.MessageID, "DSHNODE_FROM="+w.From.Alias)
	if w.Room != nil {
		env = append(env, room+w.Room.ID)
	}
	if len(files) > 0 {
		env = append(env, folder+filepath.Dir(files[0].Path))
	}
	if w.Task != nil {
		env = append(env, task+"="+w.Task.ID, task+"_STATE="+string(w.Task.State))
		if w.Task.Note != "" {
			env = append(env, task+"_NOTE="+strings.ReplaceAll(w.Task.Note, "\x00", "\uFFFD")) // no variable can hold a NUL
		}
	}
	return env
}
