package main

import (
	"bufio"
	"context"
	"os"
	"strings"

	"golang.org/x/term"

	"dshnode/node/api"
)

// canAsk reports whether a person is there to answer a question.
func (a *app) canAsk() bool {
	return !a.json && a.out.terminal && a.err.terminal && term.IsTerminal(int(os.Stdin.Fd()))
}

// ask puts a question to the person, who says yes by pressing Enter.
func (a *app) ask(ctx context.Context, question text) (bool, error) {
	typed := bufio.NewScanner(os.Stdin)
	for {
		a.err.write(question.plain() + " [Y/n] ")
		if err := a.err.flush(); err != nil {
			return false, err
		}
		read := make(chan bool, 1)
		go func() { read <- typed.Scan() }() // a read of stdin can't be cancelled, only left behind
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case ok := <-read:
			if !ok {
				a.note("")
				return false, api.Errorf(api.Usage, "the question got no answer, so nothing was done; run it again, and answer y or n")
			}
		}
		switch strings.ToLower(strings.TrimSpace(typed.Text())) {
		case "", "y", "yes":
			return true, nil
		case "n", "no":
			return false, nil
		}
	}
}
