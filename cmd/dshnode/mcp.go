package main

import (
	"context"
	"os"

	"dshnode/node/api"
	"dshnode/node/mcp"
)

func (a *app) mcp() command {
	return command{
		use:   "mcp",
		short: "Serve the agents' tools over MCP, on stdin and stdout.",
		long: `The node gives this command to each agent that it runs, with the DSHNODE_TOKEN by which the tools
speak as that agent's session. If no node is running, it starts one.`,
		example: "dshnode mcp",
		run: func(ctx context.Context, _ []string) error {
			if os.Getenv(envToken) == "" { // the tools would speak as the person
				return api.Errorf(api.Forbidden, "%s is not set, so the tools have no session to speak as; "+
					"the node sets it for the agents that it runs: see `dshnode session new --help`", envToken)
			}
			if err := a.ensureNode(ctx); err != nil {
				return err
			}
			return untilInterrupted(ctx, mcp.Serve(ctx, a.node, buildVersion(), os.Stdin, os.Stdout))
		},
	}
}
