package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"gopkg.in/natefinch/lumberjack.v2"

	"dshnode/engine"
	"dshnode/engine/acp"
	"dshnode/engine/claudecode"
	"dshnode/engine/deepseek"
	"dshnode/engine/exec"
	"dshnode/node"
	"dshnode/node/api"
	"dshnode/node/service"
	"dshnode/node/usertext"
)

// engines are those that this program's nodes have.
func engines() []engine.Engine {
	return []engine.Engine{deepseek.New(), claudecode.New(), acp.Codex(), acp.Gemini(), acp.OpenCode(), exec.New()}
}

func (a *app) up() command {
	var (
		opts                   node.Options
		detach, child, managed bool
	)
	return command{
		use:   "up",
		short: "Start this machine's node.",
		long: `It listens with QUIC and TCP on one port. The name and both addresses are remembered for next time.
It logs to stderr, as JSON lines with --json, or with --detach to ` + logFile + ` in its home.`,
		example: `dshnode up --detach
dshnode up --name alder --listen 0.0.0.0:4100     # in the foreground, until Ctrl-C`,
		prints: api.Status{},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&opts.Name, "name", "", "the `NAME` that peers see (default: the host's name)")
			f.StringVar(&opts.Listen, "listen", "", "listen on `HOST:PORT` (default: all interfaces, a free port)")
			f.StringVar(&opts.HTTP, "http", "", "serve the page on a loopback `HOST:PORT`, or off (default: 127.0.0.1, a free port)")
			f.BoolVar(&detach, "detach", false, "run in the background, and return once the node answers")
			f.BoolVar(&child, childFlag, false, "")
			f.Lookup(childFlag).Hidden = true
			f.BoolVar(&managed, service.Flag, false, "")
			f.Lookup(service.Flag).Hidden = true
		},
		run: func(ctx context.Context, _ []string) error {
			switch {
			case detach:
				status, err := a.detach(ctx, opts)
				if err == nil {
					a.printStatus(status)
					a.note("Open its page: dshnode web. Pair it: dshnode pair. Stop it: dshnode down.")
				}
				return err
			case child, managed:
				log := &lumberjack.Logger{Filename: filepath.Join(a.home, logFile), MaxSize: logMegabytes, MaxBackups: 1}
				defer log.Close()
				opts.Log = zerolog.New(log)
				if managed {
					return a.serveAsService(ctx, opts)
				}
				return a.serve(ctx, opts, a.reportToParent)
			}
			opts.Log = a.consoleLog()
			return a.serve(ctx, opts, func(status api.Status, err error) {
				if err == nil {
					a.printStatus(status)
					a.note("Running. Ctrl-C stops it.")
				}
			})
		},
	}
}

// serve runs a node in this process until a signal or `down` stops it.
func (a *app) serve(ctx context.Context, opts node.Options, started func(api.Status, error)) error {
	opts.Home, opts.Version, opts.Engines = a.home, buildVersion(), engines()
	opts.CustomEngine = acp.Custom
	opts.Log = opts.Log.Level(zerolog.InfoLevel).With().Timestamp().Logger()
	a.prepareNodeProcess(ctx, opts.Log)
	var (
		n   *node.Node
		err error
	)
	if opts.Executable, err = os.Executable(); err == nil {
		n, err = node.Start(ctx, opts)
	}
	if err != nil {
		started(api.Status{}, err)
		return err
	}
	started(n.Status(), nil)
	_ = a.out.flush() // the node runs on even if nobody reads its output
	select {
	case <-ctx.Done():
	case <-n.Done():
	}
	return n.Close()
}

// consoleLog logs to stderr, for people unless --json was given.
func (a *app) consoleLog() zerolog.Logger {
	if a.json {
		return zerolog.New(os.Stderr)
	}
	return zerolog.New(zerolog.ConsoleWriter{
		Out: os.Stderr, NoColor: !a.err.colour, TimeFormat: time.TimeOnly,
		FormatPrepare: func(event map[string]any) error {
			for key, value := range event { // names, and peers' errors, end up in fields
				if s, ok := value.(string); ok {
					event[key] = usertext.Inert(s)
				}
			}
			return nil
		},
	})
}

func (a *app) status() command {
	return command{
		use:     "status",
		short:   "Show the running node, and anything that needs attention.",
		long:    "The exit code is 4 if no node is running.",
		example: "dshnode status\ndshnode status --json | jq -r .socket",
		prints:  api.Status{},
		run: func(ctx context.Context, _ []string) error {
			status, err := a.node.Status(ctx)
			if err == nil {
				a.printStatus(status)
			}
			return err
		},
	}
}

func (a *app) printStatus(s api.Status) {
	if warning := olderNodeWarning(s, buildVersion()); warning != "" {
		s.Warnings = append(s.Warnings, "version: "+warning+"; "+restartNode)
	}
	a.result(s, func() {
		facts := []row{
			{dim("node"), textf("%s is %s", bold(s.Name), green("up"))},
			{dim("id"), s.ID},
			{dim("version"), s.Version},
			{dim("pid"), s.PID},
			{dim("home"), a.home},
			{dim("socket"), s.Socket},
		}
		label := dim("listens")
		for _, addr := range s.Addrs {
			facts, label = append(facts, row{label, addr}), ""
		}
		if s.Relay != nil {
			facts = append(facts, row{dim("relay"), relayRoles(*s.Relay)})
		}
		for _, w := range s.Warnings {
			facts = append(facts, row{yellow("warning"), w})
		}
		a.out.table(facts...)
	})
}
