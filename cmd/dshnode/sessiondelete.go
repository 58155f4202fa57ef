package main

import (
	"context"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) sessionDelete() command {
	var yes bool
	return command{
		use:   "delete SESSION",
		short: "Delete a session, with its transcript, its memberships and its worktree.",
		long: `A running turn is interrupted, and waiting messages are rejected. What it posted in rooms stays, and
so does its branch. It is refused while the worktree has uncommitted work, but the files there that
Git ignores, such as .env, are removed. A workspace that dshnode did not make is never touched.`,
		example: "dshnode session delete shout --yes",
		prints:  api.DeletedSession{},
		flags:   func(f *pflag.FlagSet) { f.BoolVar(&yes, "yes", false, "confirm, since it can't be undone") },
		run: func(ctx context.Context, args []string) error {
			if !yes {
				return api.Errorf(api.Usage, "deleting a session erases its transcript and removes its worktree, "+
					"with the files there that Git ignores, such as .env; add --yes to do it, or archive it")
			}
			s, err := a.node.DeleteSession(ctx, args[0])
			if s.Warning != "" {
				defer a.warn(s.Warning)
			}
			if s.Branch != "" {
				return a.confirm(s, err, "Deleted %s. Its branch %s stays.", bold(s.Title), s.Branch)
			}
			return a.confirm(s, err, "Deleted %s.", bold(s.Title))
		},
	}
}
