package main

import (
	"context"
	"path/filepath"
	"strings"

	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/testnet"
)

const demoAgentCommand = "demo-agent"

// demoAgent is the demo's agent, so that the demo depends on no other program.
func (a *app) demoAgent() command {
	return command{
		use:    demoAgentCommand,
		hidden: true,
		run: func(ctx context.Context, _ []string) error {
			heard, err := a.input(ctx, "-")
			a.out.write(strings.ToUpper(heard))
			return err
		},
	}
}

// mentionDemo has two people pair their nodes, and one of them wake the other's agent.
type mentionDemo struct{ *app }

func (mentionDemo) prepare(context.Context, string) ([]testnet.Spec, error) {
	return testnet.Named("alder", "birch"), nil
}

func (mentionDemo) suggestions(birch *testnet.Node) []text {
	return []text{
		"dshnode send release hello --to shout --wait",
		"dshnode room read release",
		textf("dshnode session log shout --home %s", shellQuote(birch.Home)),
	}
}

func (a mentionDemo) play(ctx context.Context, alder, birch *testnet.Node, dir string) error {
	const room, agent = "release", "shout"
	a.sayTyped(alder, "pair")
	a.sayTyped(birch, "pair TICKET")
	if err := alder.Pair(ctx, birch); err != nil {
		return err
	}
	a.say("One single-use ticket paired them, with no server and no account.")
	a.say("")

	a.sayTyped(birch, "session new shout --reply -- dshnode "+demoAgentCommand)
	want := api.NewSession{Title: agent, Workspace: dir, Command: []string{filepath.Join(dir, "dshnode"), demoAgentCommand}, Reply: true}
	if _, err := birch.Client.NewSession(ctx, want); err != nil {
		return err
	}
	a.say("birch has an agent. Any program can be one; this one answers in capitals.")
	a.say("")

	a.sayTyped(alder, "room create release")
	if _, err := alder.Client.CreateRoom(ctx, room); err != nil {
		return err
	}
	a.sayTyped(alder, "room invite release shout --peer birch")
	invited, err := alder.Client.Invite(ctx, room, api.Invitation{Session: agent, Peer: birch.Name})
	if err != nil {
		return err
	}
	a.say(textf("The invitation is %s: only birch's person can let a room wake birch's agent.", state(invited.State)))
	a.say("")

	open, err := birch.Client.Approvals(ctx)
	if err != nil {
		return err
	}
	for _, q := range open {
		a.sayTyped(birch, "approval allow "+q.ID)
		if _, err := birch.Client.Decide(ctx, q.ID, true); err != nil {
			return err
		}
	}
	if err := awaitMember(ctx, alder, room, invited.ID); err != nil {
		return err
	}
	a.say("shout is in the room. A mention now wakes it, and the sender sees how far it has come.")
	a.say("")

	a.sayTyped(alder, `send release "ship it" --to shout --wait`)
	m, err := alder.Client.Post(ctx, room, api.Post{Text: "ship it", Mentions: []string{agent}})
	if err != nil {
		return err
	}
	asAlder := &app{json: a.json, node: alder.Client, out: a.out, err: a.out}
	defer a.say("")
	return asAlder.awaitPost(ctx, room, "", m, demoTimeout)
}

// awaitMember returns once a room's owner has heard that an invitation was accepted.
func awaitMember(ctx context.Context, owner *testnet.Node, room, member string) error {
	for _, err := range owner.Client.Events(ctx) {
		if err != nil {
			return err
		}
		r, err := owner.Client.Room(ctx, room)
		if err != nil {
			return err
		}
		if m, err := naming.Match(r.Members, member, "member", "the invitation was withdrawn"); err != nil || m.State == api.MemberActive {
			return err
		}
	}
	return ctx.Err()
}
