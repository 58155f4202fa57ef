package claudecode

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dshnode/engine"
	"dshnode/engine/proc"
)

var versionLine = regexp.MustCompile(`(?m)^(\d{1,6})\.(\d{1,6})\.(\d{1,9})\S* \(Claude Code\)`)

// checkVersion refuses a Claude Code that would ignore client_composed, and so send the model any
// file that a peer's message names.
func (a *agent) checkVersion(ctx context.Context) error {
	process, err := a.spawn("--version")
	if err != nil {
		return err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, process.Stop)()
	process.Stdin.Close()
	var stderr proc.Tail
	drained := drain(&stderr, process.Stderr)
	out, _ := io.ReadAll(io.LimitReader(process.Stdout, 4<<10)) // what is missing fails the match
	process.Stop()
	<-drained
	if ctx.Err() != nil {
		return ctx.Err()
	}
	match := versionLine.FindStringSubmatch(string(out))
	if match == nil {
		return &engine.Failure{
			Reason: "the program did not report a Claude Code version: check that `claude --version` works",
			Err:    fmt.Errorf("it printed %.200q, and on stderr %q", out, stderr.Take()),
		}
	}
	version := make([]int, 3)
	for i := range version {
		version[i], _ = strconv.Atoi(match[i+1]) // a few digits
	}
	if slices.Compare(version, []int{2, 1, 248}) < 0 {
		return &engine.Failure{Reason: "Claude Code " + strings.Join(match[1:], ".") +
			" is too old to be given other people's text safely: run `claude update` to get 2.1.248 or newer"}
	}
	return nil
}
