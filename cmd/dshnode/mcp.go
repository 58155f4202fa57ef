package main

import (
	"context"
	"os"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/mcp"
	"dshnode/node/terminal"
	"dshnode/node/userenv"
)

func (a *app) mcp() command {
	return command{
		use:   "mcp",
		short: "Serve the agents' tools over MCP, on stdin and stdout.",
		long: `With no DSHNODE_TOKEN, the client's conversation becomes an attached session, which is open while
this command runs. Unless ` + "`dshnode connect`" + ` has set up a way to wake it, its mail comes with its next
tool call. The node's own agents get a token, and speak as their sessions. If no node is running, it
starts one. It writes nothing else to stdout.`,
		example: "dshnode mcp",
		run: func(ctx context.Context, _ []string) error {
			a.starter = userenv.Program
			if os.Getenv(envToken) == "" {
				return untilInterrupted(ctx, a.attachedServer().Serve(ctx, os.Stdin, os.Stdout))
			}
			if err := a.ensureNode(ctx); err != nil {
				return err
			}
			return untilInterrupted(ctx, mcp.Serve(ctx, a.node, buildVersion(), os.Stdin, os.Stdout))
		},
	}
}

func (a *app) attachedServer() mcp.Attached {
	workspace, _ := os.Getwd() // a session can do without one
	a.node = a.node.As("")     // this process connects the program, so it must not speak as the agent
	waker := terminal.NewWaker(a.node, workspace, func(err error) { a.warn(err.Error()) })
	return mcp.Attached{
		Node: a.node, Version: buildVersion(), Start: a.ensureNode,
		Process: client.Program().ID(), Workspace: workspace, Shell: client.ThisShell(),
		Called: waker.Called, Handed: waker.Handed,
		Waker: func(conversation api.AttachRequest) (mcp.Wake, string) {
			wake, whyNot := waker.For(conversation)
			if wake == nil {
				return nil, whyNot
			}
			return func(ctx context.Context, _ *client.Client, _ string) error { return wake(ctx) }, ""
		},
	}
}
