package main

import (
	"context"
	"fmt"
	"strings"

	"dshnode/node/api"
)

// attempt is what became of one of a command's several arguments.
type attempt[T any] struct {
	Argument string     `json:"argument"`
	Result   *T         `json:"result,omitempty"`
	Error    *api.Error `json:"error,omitempty"`
}

// several does one thing to each of a command's arguments.
type several[T any] struct {
	// identify returns the id of what an argument names, or the argument itself if only doing it can tell.
	identify func(ctx context.Context, arg string) (string, error)
	do       func(ctx context.Context, id string) (T, error)
	// tell prints a result for people, and reports whether it still waits for somebody.
	tell func(T) (waits bool)
}

// run does nothing unless every argument can be identified. After that, one that fails stops no other.
func (s several[T]) run(ctx context.Context, a *app, args []string) error {
	ids, err := s.identifyAll(ctx, args)
	if err != nil {
		return err
	}
	var (
		all     []attempt[T]
		done    = map[string]attempt[T]{} // by id, since two arguments may name one thing
		failed  []string
		code    api.Code
		waiting bool
	)
	for i, id := range ids {
		one, repeated := done[id]
		if one.Argument = args[i]; !repeated {
			result, err := s.do(ctx, id)
			switch one.Error = api.AsError(err); {
			case err == nil:
				one.Result = &result
				waiting = s.tell(result) || waiting
			case one.Error.Code == api.HeldBack:
				waiting = true
				a.note("%s %s: %s", yellow("held:"), args[i], err)
			default:
				failed, code = append(failed, args[i]), one.Error.Code
				a.note("%s %s: %s", red("failed:"), args[i], err)
			}
		}
		done[id], all = one, append(all, one)
	}
	a.result(all, func() {})
	if len(failed) > 0 {
		return api.Errorf(code, "it failed for %d of %d: %s", len(failed), len(done), strings.Join(failed, ", "))
	}
	return waitingIf(waiting)
}

func (s several[T]) identifyAll(ctx context.Context, args []string) (ids []string, _ error) {
	var wrong error
	for _, arg := range args {
		id, err := s.identify(ctx, arg)
		switch {
		case err != nil && !api.Final(err):
			return nil, err
		case err != nil && wrong != nil:
			wrong = fmt.Errorf("%w; and %w", wrong, err)
		case err != nil:
			wrong = fmt.Errorf("nothing was done: %w", err)
		}
		ids = append(ids, id)
	}
	return ids, wrong
}
