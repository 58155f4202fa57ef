package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine/proc"
)

const (
	maxLine    = 10 << 20 // the SDK's own limit
	maxGarbage = 100      // lines in a row; a banner or a stray log line does no harm
)

var errGarbage = errors.New("the output is not ACP")

// link is a running program and the connection to it.
type link struct {
	*sdk.Connection
	process *proc.Process
	stderr  proc.Tail   // with the lines of stdout that are not ACP
	garbled atomic.Bool // the last thing on stdout was not ACP
	deaf    atomic.Bool // a write to it has failed
	readers sync.WaitGroup
}

func connect(p *proc.Process, request sdk.MethodHandler, update func(sdk.SessionNotification)) *link {
	r, w := io.Pipe()
	l := &link{process: p}
	l.Connection = sdk.NewConnection(request, l, r)
	l.SetLogger(slog.New(slog.DiscardHandler)) // it would log whole messages
	l.readers.Go(func() { _, _ = io.Copy(&l.stderr, p.Stderr) })
	l.readers.Go(func() { w.CloseWithError(l.sift(w, update)) })
	go func() {
		<-l.Done()
		_ = r.Close() // frees sift if the SDK has hung up
	}()
	return l
}

// Write is the SDK's way to the program's stdin.
func (l *link) Write(b []byte) (int, error) {
	n, err := l.process.Stdin.Write(b)
	if err != nil {
		l.deaf.Store(true)
	}
	return n, err
}

// sift passes stdout on to the SDK, except for garbage and updates. Handling an update here makes a
// fast program wait, where the SDK would hang up once its queue is full, as on a long replay.
func (l *link) sift(rest io.Writer, update func(sdk.SessionNotification)) error {
	lines := bufio.NewScanner(l.process.Stdout)
	lines.Buffer(nil, maxLine)
	garbage := 0
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		var message struct {
			JSONRPC, Method string
			Params          json.RawMessage
		}
		if json.Unmarshal(line, &message) != nil || message.JSONRPC != "2.0" {
			l.garbled.Store(true)
			_, _ = l.stderr.Write(append(bytes.Clone(line), '\n'))
			if garbage++; garbage > maxGarbage {
				return errGarbage
			}
			continue
		}
		garbage = 0
		l.garbled.Store(false)
		if message.Method == sdk.ClientMethodSessionUpdate {
			var n sdk.SessionNotification
			if json.Unmarshal(message.Params, &n) == nil { // newer programs have kinds that we don't know
				update(n)
			}
		} else if _, err := rest.Write(append(bytes.Clone(line), '\n')); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		l.garbled.Store(true)
	}
	return lines.Err()
}

// close ends the program and waits until nothing reads its output. It may be called again.
func (l *link) close() {
	l.process.Stop()
	_ = l.process.Wait() // failure.go asks again when the status matters
	l.readers.Wait()
	l.process.Close()
}

// extension returns a program's own addition to a message, or zero if it is absent or has another shape.
func extension[T any](meta sdk.Meta, key string) T {
	var value, zero T
	if json.Unmarshal(meta[key], &value) != nil {
		return zero
	}
	return value
}
