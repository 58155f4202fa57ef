package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/weave/guest"
)

const envPass = "DSHNODE_PASS"

const passHelp = `With a pass in DSHNODE_PASS it needs no node and no home, and fails if the room's owner is away.`

// passUse says what a command makes of DSHNODE_PASS.
type passUse int

const (
	refusesPass passUse = iota // so that no job acts on a node that its machine happens to have
	takesPass
	ignoresPass // it calls no node
)

// findNode sets the client that a command calls: that of the pass's owner if there is a pass, and else that of the node in the home.
func (a *app) findNode(cmd *cobra.Command, use passUse) (done func(), err error) {
	text, set := os.LookupEnv(envPass)
	switch {
	case use == ignoresPass:
		return func() {}, nil
	case use == refusesPass && text != "":
		return nil, api.Errorf(api.Forbidden, "%s is set, and a pass can't do that: it is only for `send`, `task offer` and `file get`; "+
			"to use `%s` with a node of your own, unset it", envPass, cmd.CommandPath())
	case use == refusesPass, !set:
		return func() {}, a.findHome()
	case strings.TrimSpace(text) == "": // as CI leaves a secret that it withholds
		return nil, api.Errorf(api.Invalid, "%s is set but empty, so nothing was done; give the job its secret, or unset it to use a node of your own", envPass)
	}
	return a.becomeGuest(cmd.Context(), text)
}

func (a *app) becomeGuest(ctx context.Context, text string) (done func(), _ error) {
	pass, err := guest.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", envPass, err)
	}
	conn, err := guest.Connect(ctx, pass)
	if err != nil && ctx.Err() != nil {
		return nil, interrupted("nothing was sent")
	} else if err != nil {
		return nil, err
	}
	_ = a.findHome() // a guest needs none, but --changes must leave out one that is there
	a.node, a.guest = client.Over(conn.Dial, ""), true
	return func() { a.node.Close(); _ = conn.Close() }, nil
}

// howToFollow tells whoever has stopped waiting how to go on. A guest can only repeat its command, which finds the same post.
func (a *app) howToFollow(key, command string) text {
	if a.guest {
		return textf("To wait on, run the same command with --key %s", shellQuote(key))
	}
	return textf("Follow it with: dshnode %s", command)
}
