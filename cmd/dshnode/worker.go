package main

import (
	"context"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

// newWorker is `session new` in an agent's shell.
func (a *app) newWorker(ctx context.Context, want api.NewSession, task string, given *pflag.FlagSet) error {
	switch {
	case len(want.Command) > 0:
		return api.Errorf(api.Forbidden, "an agent may not create a session that runs a command; its worker needs --room, and runs on a preset")
	case want.Room == "":
		return api.Errorf(api.Forbidden, "an agent may not create a session, but for a worker of its own; give --room")
	}
	for _, flag := range []string{"dir", "model", "parent", "reply", "max-tokens"} {
		if given.Changed(flag) {
			return api.Errorf(api.Forbidden, "an agent may not choose --%s for its worker; leave it out", flag)
		}
	}
	if given.Changed("worktree") && !want.Worktree {
		return api.Errorf(api.Forbidden, "a worker always has its own worktree; leave out --worktree")
	}
	w, err := a.node.NewWorker(ctx, api.NewWorker{Title: want.Title, Preset: want.Preset, Room: want.Room, Task: task})
	if err != nil {
		return err
	}
	a.result(w, func() {
		a.out.printf("Started the worker %s %s on %s in %s, on the branch %s.", bold(w.Title), dim("("+w.ID+")"), w.Engine, w.Workspace, w.Branch)
		if w.Repeat {
			a.note("An earlier request just like this one started it, so nothing new was done.")
		}
		if w.Queued {
			a.out.printf("It joins %s as soon as the room's owner can take it in.", w.Room.Name)
		}
		if w.Task != "" {
			a.out.printf("Its task is %s.", w.Task)
		}
	})
	return nil
}
