package main

import (
	"context"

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
drops the next message. Later messages still run. An agent may cancel only its own workers.`,
			example: "dshnode session cancel shout",
			prints:  api.Session{},
			run: func(ctx context.Context, args []string) error {
				s, err := a.node.CancelSession(ctx, args[0])
				return a.confirm(s, err, "Cancelled the turn of %s.", bold(s.Title))
			},
		}, a.sessionPause(), a.sessionResume(), a.sessionRetry(), a.sessionReset(), {
			use:     "archive SESSION",
			short:   "Put a session away, so that it rejects messages.",
			long:    "Messages that wait for it are rejected too. A running turn finishes, unless you cancel it.\nAn agent may archive only its own workers.",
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
		}, a.sessionDelete(), {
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
			if peer != "" && (len(sessions) == 0 || sessions[0].LastActive.IsZero()) { // only a peer that this node manages sends every field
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
