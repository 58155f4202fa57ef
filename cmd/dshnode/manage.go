package main

import (
	"context"

	"github.com/spf13/pflag"
)

// orOnPeer gives a command the flag --peer, with which all of its calls are run on that node.
func (a *app) orOnPeer(c command) command {
	flags, run := c.flags, c.run
	c.flags = func(f *pflag.FlagSet) {
		if flags != nil {
			flags(f)
		}
		f.StringVar(&a.on, "peer", "", "do it on `PEER`, which must have given this node the grant manage")
	}
	c.run = func(ctx context.Context, args []string) error {
		a.node = a.node.On(a.on)
		return run(ctx, args)
	}
	return c
}

// eachOrOnPeer is orOnPeer for a group. A command that has a --peer of its own keeps it.
func (a *app) eachOrOnPeer(group command) command {
	for i, c := range group.sub {
		own := pflag.NewFlagSet("", pflag.ContinueOnError)
		if c.flags != nil {
			c.flags(own)
		}
		if own.Lookup("peer") == nil {
			group.sub[i] = a.orOnPeer(c)
		}
	}
	return group
}
