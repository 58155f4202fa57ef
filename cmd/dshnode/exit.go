package main

import (
	"context"
	"errors"
	"slices"

	"dshnode/node/api"
)

// The exit codes, which scripts rely on.
const (
	exitDone    = 0
	exitFailed  = 1
	exitUsage   = 2
	exitWaiting = 3
	exitNoNode  = 4
)

// errWaiting ends a command whose request was accepted but has not taken effect. It is not a
// failure: the command has printed its result, and nothing is added.
var errWaiting = errors.New("accepted but waiting")

// interruption is an error that says what Ctrl-C has left.
type interruption struct{ error }

func (i interruption) Unwrap() error { return i.error }

func interrupted(format string, args ...any) error {
	return interruption{api.Errorf(api.Unanswered, "interrupted; "+format, args...)}
}

// waitingIf is how a command ends once it has printed a result that may be queued or held.
func waitingIf(waiting bool) error {
	if waiting {
		return errWaiting
	}
	return nil
}

// untilInterrupted is how a command ends that is meant to be stopped with Ctrl-C.
func untilInterrupted(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// exit reports how a command ended, and returns the exit code.
func (a *app) exit(err error) int {
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errWaiting):
		return exitWaiting
	case errors.Is(err, errRewake):
		return exitRewake
	}
	_ = a.out.flush() // what was printed so far belongs before the error, which matters more
	switch {
	case a.json:
		a.err.json(api.ErrorBody{Error: api.AsError(err)})
	case api.CodeOf(err) == api.HeldBack:
		a.err.printf("%s %s", yellow("held:"), err)
	default:
		a.err.printf("%s %s", red("error:"), err)
	}
	_ = a.err.flush() // there is nowhere left to report it
	switch api.CodeOf(err) {
	case api.Usage:
		return exitUsage
	case api.HeldBack:
		return exitWaiting
	case api.NoNode:
		return exitNoNode
	default:
		return exitFailed
	}
}

// asksForJSON finds --json even where parsing stopped at a mistake before it.
func asksForJSON(args []string) bool {
	if dash := slices.Index(args, "--"); dash >= 0 {
		args = args[:dash]
	}
	return slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
}
