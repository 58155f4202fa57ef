package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/client"
)

func (a *app) down() command {
	var drain bool
	return command{
		use:   "down",
		short: "Stop the node.",
		long: `It returns once the node has stopped. Running turns are interrupted, and no message is lost.
SIGINT and SIGTERM stop a node in the same way.

With --drain nothing is interrupted, and it shows which turns it waits for. After Ctrl-C the node
goes on draining, and the exit code is 3.`,
		example: "dshnode down\ndshnode down --drain    # before an upgrade",
		prints:  struct{}{},
		flags: func(f *pflag.FlagSet) {
			f.BoolVar(&drain, "drain", false, "start no new turn, and stop when the running ones have ended")
		},
		run: func(ctx context.Context, _ []string) error {
			stop := a.node.Down
			if drain {
				stop = a.drain
			}
			return a.confirm(struct{}{}, a.stopNode(ctx, stop), "Stopped.")
		},
	}
}

// stopNode calls stop. If the home is locked but has no socket, the node is starting or already
// stopping, so it first waits for the socket to appear or the lock to go.
func (a *app) stopNode(ctx context.Context, stop func(context.Context) error) error {
	const timeout, pause = 10 * time.Second, 50 * time.Millisecond
	for end, waited := time.Now().Add(timeout), false; ; waited = true {
		_, noSocket := client.Socket(a.home)
		switch locked := client.HolderPID(a.home) != 0; {
		case waited && !locked:
			return nil
		case noSocket == nil || !locked || ctx.Err() != nil || time.Now().After(end):
			return stop(ctx)
		}
		time.Sleep(pause)
	}
}

// drain stops the node once its turns have ended, and meanwhile says whose those are.
func (a *app) drain(ctx context.Context) error {
	const pause = 200 * time.Millisecond
	stopped := make(chan error, 1)
	go func() { stopped <- a.node.DownDrained(ctx) }()
	for told := ""; ; {
		select {
		case err := <-stopped:
			if err != nil && ctx.Err() != nil {
				a.note("The node goes on draining. To stop it at once: dshnode down")
				return errWaiting
			}
			return err
		case <-time.After(pause):
		}
		status, err := a.node.Status(ctx)
		if err != nil || status.Draining == nil { // it has yet to begin, or has ended, and stopped will tell
			continue
		}
		if running := strings.Join(status.Draining.Running, ", "); running != told && running != "" {
			told = running
			a.note("Waiting for the turns of: %s", bold(running))
		}
	}
}
