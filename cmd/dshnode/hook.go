package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"dshnode/node/api"
	"dshnode/node/terminal"
)

// exitRewake is the exit code on which Claude Code starts a turn with a hook's stderr.
const exitRewake = 2

// errRewake ends a hook that has printed mail.
var errRewake = errors.New("there is mail")

func (a *app) hook() command {
	run := func(hook func(context.Context, *terminal.Hook) error) func(context.Context, []string) error {
		return func(ctx context.Context, _ []string) error {
			if os.Getenv(envToken) != "" { // a managed session, which the node wakes itself
				return nil
			}
			h, err := terminal.ReadHook(a.node.As(""), a.home, os.Stdin)
			if h == nil {
				return err
			}
			return hook(ctx, h)
		}
	}
	return command{
		use: "hook", short: "What an agent program runs after `dshnode connect`.", hidden: true,
		sub: []command{{
			use: "typed", short: "Tell the node that the user has typed a prompt, or the user who has woken it.", hidden: true,
			run: run(func(ctx context.Context, h *terminal.Hook) error {
				return cmp.Or(h.Typed(ctx), printForProgram(terminal.HookOutput{SystemMessage: h.Byline()}))
			}),
		}, {
			use: "ended PROGRAM", short: "Tell the node that a turn has ended.", hidden: true,
			run: func(ctx context.Context, args []string) error {
				if os.Getenv(envToken) != "" {
					return nil
				}
				output, err := terminal.TurnEnded(ctx, a.node.As(""), api.Program(args[0]), os.Stdin)
				return cmp.Or(err, printForProgram(output))
			},
		}, {
			use: "wait", short: "Wait for mail, and wake the conversation with it.", hidden: true,
			run: run(func(ctx context.Context, h *terminal.Hook) error {
				mail, err := h.Wait(ctx)
				if mail == "" {
					return err
				}
				if _, err := io.WriteString(os.Stderr, mail); err != nil { // for a model, so nothing is escaped
					return err
				}
				return errRewake
			}),
		}},
	}
}

func printForProgram(output terminal.HookOutput) error {
	if output == (terminal.HookOutput{}) {
		return nil
	}
	return json.MarshalWrite(os.Stdout, output)
}
