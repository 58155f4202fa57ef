package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"dshnode/testnet"
)

const demoTimeout = time.Minute

func (a *app) demo() command {
	var once, team bool
	return command{
		use:   "demo",
		short: "Watch two nodes pair, share a room and answer a mention.",
		long: `They are real nodes, on loopback and in a temporary folder that is removed at the end. They
need nothing installed, and leave your own node alone. Unless you give --once, they stay up for you
to try, and the addresses of their pages are printed.

With --team, a lead starts three workers in one repository, and merges their branches. Scripts
stand in for the models, and it needs the program git.`,
		example: "dshnode demo\ndshnode demo --team\ndshnode demo --once",
		prints:  posted{},
		flags: func(f *pflag.FlagSet) {
			f.BoolVar(&once, "once", false, "end after the reply, and don't stay up for you to try")
			f.BoolVar(&team, "team", false, "watch a team of agents work in one repository")
		},
		run: func(ctx context.Context, _ []string) error {
			if team {
				return a.runDemo(ctx, teamDemo{a}, once)
			}
			return a.runDemo(ctx, mentionDemo{a}, once)
		},
	}
}

// A story is what a demo plays on two nodes, which live in a folder that also has this program.
type story interface {
	// prepare returns the nodes to start.
	prepare(ctx context.Context, dir string) ([]testnet.Spec, error)
	// play does what their people would, and shows the command that each would type.
	play(ctx context.Context, first, second *testnet.Node, dir string) error
	// suggestions are commands to try on the first node afterwards.
	suggestions(second *testnet.Node) []text
}

func (a *app) runDemo(ctx context.Context, s story, once bool) (err error) {
	a.prepareNodeProcess(ctx, zerolog.Nop())
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "dshnode-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	// Under `go run` the user has no dshnode on their PATH to try things with.
	if err := os.Symlink(self, filepath.Join(dir, "dshnode")); err != nil {
		return err
	}
	specs, err := s.prepare(ctx, dir)
	if err != nil {
		return err
	}
	net, err := testnet.Start(ctx, testnet.Options{Dir: dir, Version: buildVersion()}, specs...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, net.Close()) }()

	first, second := net.Nodes[0], net.Nodes[1]
	playing, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	a.say(textf("Two real nodes, %s and %s, are up on loopback. They could be on two machines.", first.Name, second.Name))
	a.say("")
	if err := s.play(playing, first, second, dir); err != nil || once {
		return err
	}
	a.say(bold("Open their pages. An address works once, and `dshnode web` makes another:"))
	for _, n := range net.Nodes {
		address, err := n.Client.NewPageAddress(ctx)
		if err != nil {
			return err
		}
		a.say(textf("  %s  %s", cyan(n.Name), address.URL))
	}
	a.say("")
	a.say(bold("Try it yourself, in another terminal:"))
	a.say(textf("  export PATH=%s:\"$PATH\" DSHNODE_HOME=%s", shellQuote(dir), shellQuote(first.Home)))
	for _, typed := range s.suggestions(second) {
		a.say(textf("  %s", typed))
	}
	a.say("Ctrl-C here stops both nodes and removes their folder.")
	<-ctx.Done()
	return nil
}

// say narrates the demo as it happens.
func (a *app) say(t text) {
	if !a.json {
		a.out.line(t)
		_ = a.out.flush() // the last flush reports the error
	}
}

// sayTyped shows a command as a node's person would type it.
func (a *app) sayTyped(on *testnet.Node, typed string) {
	a.say(textf("%s %s", cyan(on.Name+"$"), bold("dshnode "+typed)))
}
