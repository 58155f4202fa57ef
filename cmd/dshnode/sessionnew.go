package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) sessionNew() command {
	var (
		want  api.NewSession
		dir   string
		task  string
		given *pflag.FlagSet
	)
	return command{
		use:   "new TITLE [-- COMMAND...]",
		short: "Create a session.",
		long: `Its preset decides which agent it is. Titles need not be unique. It warns if the engine lacks its
program or its key. Your home folder or / is its workspace only if you name it with --dir.

If another agent works in that Git checkout, a terminal offers a worktree, and a script is warned.
With --room, the exit code is 3 if the session is held until a person approves.

With a COMMAND it has no preset. COMMAND runs once for each message, in the workspace and with no
shell, with the message's text on stdin. It can use this command line to speak as the session.

In an agent's shell it starts a worker of that agent's in --room, once the person allows it.`,
		example: `dshnode session new reviewer --preset claude-code
dshnode session new builder --preset codex --worktree --room release --max-tokens 2M
dshnode session new scout --parent reviewer --model deepseek-v4-pro
dshnode session new shout --reply -- tr a-z A-Z
dshnode session new tests --dir ~/src/app --reply -- sh -c 'make test | tail -5'`,
		prints: api.CreatedSession{},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&dir, "dir", "", "work in `DIR` (default: the current folder); with --peer, a path there, absolute or from '~'")
			f.StringVar(&want.Preset, "preset", "", "use `PRESET`, one of those in: dshnode preset list")
			f.StringVar(&want.Model, "model", "", "run on `MODEL` (default: the engine's)")
			f.StringVar(&want.Parent, "parent", "", "make it a subagent of `SESSION`, which always runs on deepseek")
			f.BoolVar(&want.Reply, "reply", false, "send the command's output back as its reply")
			f.BoolVar(&want.Worktree, "worktree", false, "give it its own Git worktree and branch; with =false, share the checkout unasked")
			f.StringVar(&want.Room, "room", "", "also invite it to `ROOM`, as this node knows it")
			f.Var((*countFlag)(&want.MaxTokens), "max-tokens", "pause it once it and its workers have spent `N` tokens")
			f.StringVar(&task, "task", "", "in an agent's shell: offer the worker a task with this `TEXT`")
			given = f
		},
		run: func(ctx context.Context, args []string) (err error) {
			want.Title, want.Command = args[0], args[1:]
			switch isAgent, _ := a.node.IsAgent(ctx); { // the call that follows meets the same error
			case isAgent:
				return a.newWorker(ctx, want, task, given)
			case given.Changed("task"):
				err = api.Errorf(api.Usage, "--task is for an agent that starts a worker; give yours with `dshnode task offer`")
			case given.Changed("room") && want.Room == "":
				err = api.Errorf(api.Usage, "--room is empty; give a room's id or name, or leave it out")
			case a.peerFlag == "":
				want.Workspace, err = workspace(dir)
			case dir == "":
				err = api.Errorf(api.Usage, "name the folder on %s in which it works, such as --dir '~/src/app'", a.peerFlag)
			default:
				want.Workspace = dir
			}
			chosen := given.Changed("worktree")
			if err == nil && !chosen && a.canAsk() {
				chosen, err = a.offerWorktree(ctx, &want)
			}
			if err != nil {
				return err
			}
			made, err := a.node.CreateSession(ctx, want)
			if err != nil {
				return err
			}
			defer a.warnIfNotReady(ctx, made.Engine)
			defer a.warnIfUncounted(made.Session)
			a.result(made, func() { a.printCreated(made, want.Room) })
			if made.Warning != "" && !chosen {
				a.warn(made.Warning)
			}
			if made.Member == nil || made.Member.State != api.MemberHeld {
				return nil
			}
			a.note("There, run: dshnode approval list")
			return errWaiting
		},
	}
}

// offerWorktree asks whether the session should have a worktree, if its node advises one.
func (a *app) offerWorktree(ctx context.Context, want *api.NewSession) (asked bool, _ error) {
	advice, err := a.node.Advise(ctx, *want)
	if err != nil || !advice.OfferWorktree {
		return false, err
	}
	a.note("This checkout is in use by %s. Agents that share one can overwrite and commit each other's work.", strings.Join(advice.SharesWith, ", "))
	want.Worktree, err = a.ask(ctx, textf("Give %s its own worktree and branch, from the last commit?", bold(want.Title)))
	return true, err
}

func (a *app) printCreated(made api.CreatedSession, room string) {
	var branch text
	if made.Branch != "" {
		branch = textf(", on the branch %s", made.Branch)
	}
	a.out.printf("Created session %s %s on %s in %s%s.", bold(made.Title), dim("("+made.ID+")"), made.Engine, made.Workspace, branch)
	switch m := made.Member; {
	case m == nil:
	case m.State == api.MemberHeld:
		a.out.printf("%s is %s until someone on %s approves.", bold(m.Alias), state(m.State), m.Node.Name)
	default:
		a.out.printf("%s on %s is in %s.", bold(m.Alias), m.Node.Name, room)
	}
}

// workspace makes --dir absolute. The default is the current folder, but not the user's home or /:
// a terminal often opens there by chance, and an agent would have every file in reach.
func workspace(dir string) (string, error) {
	path, err := filepath.Abs(dir)
	if err != nil || dir != "" {
		return path, err
	}
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	home, _ := os.UserHomeDir() // with no home there is none to protect
	for _, wide := range []string{home, "/"} {
		if sameFile(path, wide) {
			return "", api.Errorf(api.Invalid, "the session would work in all of %s; go to a project's folder, or name this one with --dir", path)
		}
	}
	return path, nil
}
