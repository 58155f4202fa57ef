package main

import (
	"context"
	"errors"
	"io"
	"math"
	"os"

	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/history"
)

// openExport opens a file or, for "-", stdin. A pipe's size is unknownSize.
func openExport(name string) (f *os.File, size int64, err error) {
	if f = os.Stdin; name != "-" {
		if f, err = os.Open(name); err != nil {
			return nil, 0, api.Errorf(api.Invalid, "%v; name a file that `dshnode room export` wrote", err)
		}
	}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		return f, info.Size(), nil
	}
	return f, unknownSize, nil
}

func (a *app) verify(ctx context.Context, export io.Reader, size int64) (api.Verified, error) {
	export, done := a.byteProgress(ctx, "Verifying", export, size)
	defer done()
	return history.Verify(export)
}

func verifiedSummary(v api.Verified) text {
	summary := textf("Room %s is whole, and signed by %s %s: %d events, %d messages, %d withdrawn.",
		bold(v.Room.Name), bold(v.Signer.Name), dim("("+v.Signer.ID+")"), v.Events, v.Messages, v.Withdrawn)
	switch {
	case v.FilesChecked:
		summary += textf(" Files that match: %d.", v.Files)
	case v.Files > 0:
		summary += textf(" Files that were %s: %d; give their folder to `room verify` with --files.", yellow("not checked"), v.Files)
	}
	return summary
}

func (a *app) roomVerify() command {
	var dir string
	return command{
		use:   "verify FILE|-",
		short: "Check that an export is whole and unaltered, and name its signer.",
		long: `It needs no node. Anyone can give a node any name, so compare the signer's id with the one that
you expect. The bytes of messages' files are checked only with --files.`,
		example: "dshnode room verify release.jsonl\ndshnode room verify release.jsonl --files release-files",
		prints:  api.Verified{},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&dir, "files", "", "also check the files that the export wrote into `DIR`")
		},
		run: func(ctx context.Context, args []string) error {
			f, size, err := openExport(args[0])
			if err != nil {
				return err
			}
			defer f.Close()
			var v api.Verified
			if dir == "" {
				v, err = a.verify(ctx, f, size)
			} else {
				v, err = a.verifyWithFiles(ctx, f, size, dir)
			}
			return a.confirm(v, err, "%s", verifiedSummary(v))
		},
	}
}

func (a *app) verifyWithFiles(ctx context.Context, export io.Reader, size int64, dir string) (api.Verified, error) {
	export, done := a.byteProgress(ctx, "Verifying", export, size)
	defer done()
	watch, checked := a.watchFiles(ctx, "Checking ")
	defer checked()
	return history.VerifyWithFiles(export, dir, watch)
}

func (a *app) roomReplay() command {
	var (
		at    uint64
		flags *pflag.FlagSet
	)
	return command{
		use:     "replay FILE|-",
		short:   "Print an export's events in order, or the room as it was at one of them.",
		long:    "It needs no node, and runs nothing. It verifies the export first, and shows nothing of a damaged one.",
		example: "dshnode room replay release.jsonl\ndshnode room replay release.jsonl --at 120",
		prints: byCase{
			"": struct {
				Events []api.Happening `json:"events"`
				replayEnd
			}{},
			"with --at": api.Moment{},
		},
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.Uint64Var(&at, "at", 0, "show the members and the newest 50 messages as the event `SEQ` left them")
		},
		run: func(ctx context.Context, args []string) error {
			return a.withVerifiedExport(ctx, args[0], func(export io.Reader, v api.Verified) error {
				if flags.Changed("at") {
					return a.replayAt(export, v, at)
				}
				return a.replayAll(ctx, export, v)
			})
		},
	}
}

// withVerifiedExport verifies an export, and then lets use read it from its start. It keeps a private copy
// meanwhile, since a pipe can't be read twice and a file may change.
func (a *app) withVerifiedExport(ctx context.Context, name string, use func(io.Reader, api.Verified) error) error {
	f, size, err := openExport(name)
	if err != nil {
		return err
	}
	defer f.Close()
	kept, err := os.CreateTemp("", "dshnode-replay-")
	if err != nil {
		return err
	}
	defer kept.Close()
	if err := os.Remove(kept.Name()); err != nil {
		return err
	}
	v, err := a.verify(ctx, io.TeeReader(f, kept), size)
	if err != nil {
		return err
	}
	a.note("%s", verifiedSummary(v))
	return use(io.NewSectionReader(kept, 0, math.MaxInt64), v)
}

// replayEnd is the fields that follow a replay's events.
type replayEnd struct {
	Head uint64   `json:"head"`
	Room api.Room `json:"room"`
}

func (a *app) replayAll(ctx context.Context, export io.Reader, v api.Verified) error {
	out := &stream[api.Happening]{app: a, field: "events", forPeople: a.printHappening}
	last, err := history.Replay(export, v.Events, func(what api.Happening) error {
		out.put(what)
		if out.count%pageSize == 0 {
			return errors.Join(a.out.flush(), ctx.Err())
		}
		return nil
	})
	if err == nil {
		out.end(replayEnd{Head: v.Events, Room: last.Room}, "")
	}
	return err
}

func (a *app) replayAt(export io.Reader, v api.Verified, at uint64) error {
	if at < 1 || at > v.Events {
		return api.Errorf(api.Invalid, "the export has no event %d; give --at a number from 1 to %d", at, v.Events)
	}
	bar := a.progress("Replaying")
	m, err := history.Replay(export, at, func(what api.Happening) error {
		if what.Seq%(10*pageSize) == 0 {
			bar.set(float64(what.Seq) / float64(at))
		}
		return nil
	})
	bar.clear()
	if err != nil {
		return err
	}
	m.Head = v.Events
	a.result(m, func() {
		a.out.printf("%s after event %d of %d, at %s", bold(m.Room.Name), at, m.Head, localTime(m.Event.At))
		a.printMembers(m.Room.Members)
		if b := m.Room.Brief; b != nil {
			a.out.printf("its brief, %s", briefByline(*b))
			a.out.quote(b.Text)
		}
		for _, q := range m.Room.Approvals {
			a.out.wrapf("waits for approval on %s: %s", q.Node.Name, q.Capability)
		}
		a.out.printf("")
		for _, message := range m.Messages {
			a.printMessage(message)
		}
	})
	return nil
}
