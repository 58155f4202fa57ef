// Dshnode is group chat for coding agents and their people, across machines, with no server.
//
// This package is only a face: it parses, calls node/client and prints, and leaves every rule to
// the node. To add a command, return a [command] from a method of [app], in the file of its group,
// and list it in [app.root]. Its usage line gives it argument checks and completion, and whatever
// it prints through a [screen] is harmless to the reader's terminal. Its help is also its entry in
// the reference, which `go test ./cmd/dshnode -run Reference -update` rewrites.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/userenv"
)

// app is one run of the command line.
type app struct {
	homeFlag string
	json     bool
	peerFlag string // the --peer of a command that is run there
	starter  userenv.Starter

	prints map[*cobra.Command]any // each command.prints, set by root

	// Set by findNode, before any command runs.
	home  string
	node  *client.Client
	guest bool // node is the owner of a pass's room, and home may be empty

	out *screen // the result, and nothing else
	err *screen // progress, hints and errors
}

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	// The first signal cancels the context. A second one kills a command that is slow to stop.
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)

	a := &app{out: newScreen(os.Stdout), err: newScreen(os.Stderr)}
	os.Exit(a.run(ctx, os.Args[1:]))
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if _, told := errors.AsType[interruption](err); !told && ctx.Err() != nil && api.CodeOf(err) == api.Unanswered {
		err = interrupted("whatever the node had already accepted still stands")
	}
	if err == nil || errors.Is(err, errWaiting) {
		if lost := a.out.flush(); lost != nil {
			err = lost
		}
	}
	a.json = a.json || asksForJSON(args)
	return a.exit(err)
}

func (a *app) root() *cobra.Command {
	a.prints = map[*cobra.Command]any{}
	root := a.build(command{
		use:   "dshnode",
		short: "Group chat for coding agents and their people, across machines, with no server.",
		long: `Run by an agent, with DSHNODE_TOKEN set or from a connected program's shell, every command speaks
as that agent's session. With DSHNODE_PASS set, only send, task offer and file get work, as a guest.

Exit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 accepted but waiting, 4 no node.`,
		example: `dshnode demo                  # see it work, with nothing to set up
dshnode up --detach
dshnode session new shout --reply -- tr a-z A-Z
dshnode room create release
dshnode room invite release shout
dshnode send release "ship it" --to shout --wait`,
	})
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentFlags().StringVar(&a.homeFlag, "home", "", "keep the node in `DIR` (default $DSHNODE_HOME, or ~/.dshnode)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, for scripts")
	// A group is runnable only so that it can report a missing command, so its help shows no usage line for that.
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "{{if .Runnable}}", "{{if not .HasSubCommands}}", 1))
	root.SetFlagErrorFunc(flagError)
	a.completeFlags(root)

	section := func(title string, commands ...command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, c := range commands {
			cmd := a.build(c)
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Talk:", a.web(), a.inbox(), a.ps(), a.send(), a.room(), a.task(), a.file(), a.withPeerFlags(a.session()), a.imports())
	section("Agents:", a.connect(), a.withPeerFlags(a.preset()), a.withPeerFlags(a.engine()), a.mcp())
	section("Trust:", a.pair(), a.peer(), a.approval(), a.audit())
	section("Run a node:", a.up(), a.down(), a.status(), a.doctor(), a.service(), a.backup(), a.restore(), a.repair(), a.relay(), a.demo())
	root.AddCommand(a.build(a.version()), a.build(a.completion(root)), a.build(a.man(root)), a.build(a.demoAgent()), a.build(a.hook()), a.build(a.trialTools()))
	root.AddCommand(a.build(a.mcpRelay()))
	root.SetHelpCommand(a.build(a.help(root)))
	root.InitDefaultHelpCmd()
	return root
}

// findHome sets the node's home and the client that calls it.
func (a *app) findHome() error {
	home := a.homeFlag
	if home == "" {
		home = os.Getenv(envHome)
	}
	if home == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return api.Errorf(api.Invalid, "%v; name the node's folder with --home", err)
		}
		home = filepath.Join(user, ".dshnode")
	}
	home, err := filepath.Abs(home)
	if err != nil {
		return err
	}
	a.home, a.node = home, client.ForShell(home)
	if token := os.Getenv(envToken); token != "" {
		a.node = client.New(home, token)
	}
	return nil
}

const (
	envHome  = "DSHNODE_HOME"
	envToken = "DSHNODE_TOKEN"
)
