package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"dshnode/node/api"
)

// input returns an argument or, for "-", the exact bytes of stdin. It reads one byte past the limit
// for a text and no more, so that endless input is refused as too long and never cut short.
func (a *app) input(ctx context.Context, arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		a.note("Type or paste it, then press Ctrl-D on a new line.")
	}
	var data []byte
	read := make(chan error, 1)
	go func() { // a read of stdin can't be cancelled, only left behind
		var err error
		data, err = io.ReadAll(io.LimitReader(os.Stdin, api.MaxText+1))
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-read:
		if err != nil {
			return "", fmt.Errorf("stdin could not be read: %w", err)
		}
		return string(data), nil
	}
}
