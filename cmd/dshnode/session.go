package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) session() command {
	return command{
		use:   "session",
		short: "Create, message and control agents' sessions.",
		long:  "A session is one agent conversation. It has an inbox, and takes one turn for each message.",
		example: `dshnode session new shout --reply -- tr a-z A-Z
dshnode session send shout hello
dshnode session log shout`,
		sub: []command{a.sessionNew(), a.sessionList(), a.sessionShow(), a.sessionSend(), a.sessionMessages(), a.sessionLog(), a.sessionExport(), {
			use:   "cancel SESSION",
			short: "Interrupt a session's running turn.",
			long: `It ends the turn's processes, and returns when the turn has ended. If no turn has started, it
drops the next message. Later messages still run.`,
			example: "dshnode session cancel shout",
			prints:  api.Session{},
			run: func(ctx context.Context, args []string) error {
				s, err := a.node.CancelSession(ctx, args[0])
				return a.confirm(s, err, "Cancelled the turn of %s.", bold(s.Title))
			},
		}, a.sessionPause(), a.sessionResume(), a.sessionRetry(), a.sessionReset(), {
			use:     "archive SESSION",
			short:   "Put a session away, so that it rejects messages.",
			long:    "Messages that wait for it are rejected too. A running turn finishes, unless you cancel it.",
			example: "dshnode session archive shout",
			prints:  api.Session{},
			run: func(ctx context.Context, args []string) error {
				s, err := a.node.ArchiveSession(ctx, args[0], true)
				return a.confirm(s, err, "Archived %s.", bold(s.Title))
			},
		}, {
			use:     "unarchive SESSION",
			short:   "Bring an archived session back.",
			long:    "Messages that it rejected meanwhile stay rejected.",
			example: "dshnode session unarchive shout",
			prints:  api.Session{},
			run: func(ctx context.Context, args []string) error {
				s, err := a.node.ArchiveSession(ctx, args[0], false)
				return a.confirm(s, err, "%s takes messages again.", bold(s.Title))
			},
		}, {
			use:     "rename SESSION TITLE",
			short:   "Change a session's title.",
			example: "dshnode session rename shout herald",
			prints:  api.Session{},
			run: func(ctx context.Context, args []string) error {
				s, err := a.node.RenameSession(ctx, args[0], args[1])
				return a.confirm(s, err, "Renamed to %s.", bold(s.Title))
			},
		}, {
			use:     "preset SESSION PRESET",
			short:   "Change a session's preset, and so its engine, before its first message.",
			example: "dshnode session preset reviewer codex",
			prints:  api.Session{},
			run: func(ctx context.Context, args []string) error {
				s, err := a.node.SetPreset(ctx, args[0], args[1])
				if err == nil {
					defer a.warnIfNotReady(ctx, s.Engine)
				}
				return a.confirm(s, err, "%s has the preset %s, and runs on %s.", bold(s.Title), s.Preset, s.Engine)
			},
		}},
	}
}

func (a *app) sessionNew() command {
	var (
		want api.NewSession
		dir  string
	)
	return command{
		use:   "new TITLE [-- COMMAND...]",
		short: "Create a session.",
		long: `Its preset decides which agent it is. Titles need not be unique. It warns if the engine lacks its
program or its key. Your home folder or / is its workspace only if you name it with --dir.

With a COMMAND it has no preset. COMMAND runs once for each message, in the workspace and with no
shell, with the message's text on stdin. It can use this command line to speak as the session.`,
		example: `dshnode session new reviewer --preset claude-code
dshnode session new scout --parent reviewer --model deepseek-v4-pro
dshnode session new shout --reply -- tr a-z A-Z
dshnode session new tests --dir ~/src/app --reply -- sh -c 'make test | tail -5'`,
		prints: api.Session{},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&dir, "dir", "", "work in `DIR` (default: the current folder); with --peer, a path there, absolute or from '~'")
			f.StringVar(&want.Preset, "preset", "", "use `PRESET`, one of those in: dshnode preset list")
			f.StringVar(&want.Model, "model", "", "run on `MODEL` (default: the engine's)")
			f.StringVar(&want.Parent, "parent", "", "make it a subagent of `SESSION`, which always runs on deepseek")
			f.BoolVar(&want.Reply, "reply", false, "send the command's output back as its reply")
		},
		run: func(ctx context.Context, args []string) (err error) {
			want.Title, want.Command = args[0], args[1:]
			switch {
			case a.peerFlag == "":
				want.Workspace, err = workspace(dir)
			case dir == "":
				err = api.Errorf(api.Usage, "name the folder on %s in which it works, such as --dir '~/src/app'", a.peerFlag)
			default:
				want.Workspace = dir
			}
			if err != nil {
				return err
			}
			s, err := a.node.NewSession(ctx, want)
			if err == nil {
				defer a.warnIfNotReady(ctx, s.Engine)
			}
			return a.confirm(s, err, "Created session %s %s on %s in %s.", bold(s.Title), dim("("+s.ID+")"), s.Engine, s.Workspace)
		},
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

func (a *app) sessionList() command {
	var (
		peer     string
		archived bool
	)
	return command{
		use:     "list",
		short:   "List this node's sessions, or a peer's.",
		long:    "A session that is offline is stored, and its next message resumes it. A peer shows only the\nsessions that share a room with this node, unless it has given this node the grant list or wake.",
		example: "dshnode session list --archived\ndshnode session list --peer birch",
		prints:  []api.Session{},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&peer, "peer", "", "list the sessions of `PEER`")
			f.BoolVar(&archived, "archived", false, "include archived sessions; on a peer this needs the grant manage")
		},
		run: func(ctx context.Context, _ []string) error {
			if archived { // a peer lists archived sessions only for a node that manages it
				a.node, peer = a.node.On(peer), ""
			}
			sessions, err := a.node.Sessions(ctx, peer, archived)
			if err != nil {
				return err
			}
			if peer != "" { // a peer sends fewer fields
				list(a, sessions, peer+" shows no sessions. Without the grant list there, it shows only those in a room with this node.", "TITLE,STATE,ID,WORKSPACE", func(s api.Session) row {
					return row{s.Title, state(s.State), dim(s.ID), s.Workspace}
				})
				return nil
			}
			const empty = "No sessions yet. Create one: dshnode session new shout --reply -- tr a-z A-Z"
			list(a, sessions, empty, "TITLE,STATE,INBOX,ENGINE,ACTIVE,ID,WORKSPACE", func(s api.Session) row {
				return row{s.Title, state(s.State), s.Inbox, s.Engine, ago(s.LastActive), dim(s.ID), s.Workspace}
			})
			a.printPauses(sessions)
			return nil
		},
	}
}
