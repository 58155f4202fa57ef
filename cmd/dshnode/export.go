package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/history"
)

func (a *app) roomExport() command {
	var (
		dir    string
		cached bool
	)
	open := func(node *client.Client, ctx context.Context, room, format string) (io.ReadCloser, error) {
		if !cached {
			export, err := node.Export(ctx, room, format)
			return export, a.orCached(ctx, room, err)
		}
		if err := a.noteHolding(ctx, room); err != nil {
			return nil, err
		}
		return node.ExportCached(ctx, room, format)
	}
	c := a.exportCommand(open, command{
		use:   "export ROOM",
		short: "Write a room's whole history to stdout.",
		long: `JSON Lines has every event and the owner's signature, for verify and replay. Markdown and HTML are
for reading. A link needs the room's owner. If the exit code is not 0, discard what was written.

With --cached it needs no owner, and writes only the messages that this node has, which can't be verified.

Every format names the messages' files. Their bytes are written only with --files.`,
		example: `dshnode room export release --files release-files > release.jsonl
dshnode room export release --format html > release.html`,
	})
	flags, export := c.flags, c.run
	c.flags = func(f *pflag.FlagSet) {
		flags(f)
		f.BoolVar(&cached, "cached", false, "write what this node has, for a room whose owner is gone")
		f.StringVar(&dir, "files", "", "also write the messages' files into `DIR`, with a folder for each message")
	}
	c.run = func(ctx context.Context, args []string) error {
		if err := export(ctx, args); err != nil || dir == "" {
			return err
		}
		return a.exportFiles(ctx, args[0], dir, cached)
	}
	return c
}

// exportFiles saves all that it can, so that one lost file costs no other. It keeps what an earlier export wrote.
func (a *app) exportFiles(ctx context.Context, room, dir string, cached bool) error {
	if err := cmp.Or(a.out.flush(), makeFolder(dir)); err != nil {
		return err
	}
	var lost []error
	for page := (api.Page{More: true}); page.More; {
		var err error
		if page, err = a.node.Search(ctx, room, api.Search{Files: true, Before: page.Cursor, Cached: cached}); err != nil {
			return err
		}
		if page.Stale && !cached {
			return api.Errorf(api.Unreachable, "not every file was written, because %s; export again when it is back", page.Cause)
		}
		for _, m := range page.Messages {
			paths, err := history.FilePaths(m)
			if err != nil {
				return err
			}
			for i, path := range paths {
				switch err := a.exportFile(ctx, room, m.ID, m.Files[i], filepath.Join(dir, path)); {
				case api.Final(err), api.CodeOf(err) == api.Corrupt, cached && api.CodeOf(err) == api.Unreachable:
					lost = append(lost, err)
				case err != nil:
					return err
				}
			}
		}
	}
	if len(lost) > 0 {
		return fmt.Errorf("the history is whole, but not every file was written (%d failed): %w", len(lost), lost[0])
	}
	return nil
}

func (a *app) exportFile(ctx context.Context, room, message string, f api.File, path string) error {
	watch, done := a.watchFiles(ctx, "Checking ")
	err := history.CheckFile(path, f, watch)
	switch done(); api.CodeOf(err) {
	case api.Corrupt:
		return api.Errorf(api.Conflict, "%v; move it away, or name another folder", err)
	case api.NotFound:
		if err := makeFolder(filepath.Dir(path)); err != nil {
			return err
		}
		return a.download(ctx, room, message, f, path, false)
	}
	return err
}

func (a *app) sessionExport() command {
	return a.exportCommand((*client.Client).ExportSession, command{
		use:     "export SESSION",
		short:   "Write a session's private transcript to stdout.",
		long:    "It holds whatever the session read and ran, so look through it before you share it.",
		example: "dshnode session export shout --format markdown > shout.md",
	})
}

// exportCommand completes a command that copies an export to stdout. The node has made its text inert.
func (a *app) exportCommand(open func(*client.Client, context.Context, string, string) (io.ReadCloser, error), c command) command {
	var format string
	c.flags = func(f *pflag.FlagSet) {
		f.StringVar(&format, "format", "jsonl", "the `FORMAT`: jsonl, markdown or html")
	}
	c.run = func(ctx context.Context, args []string) error {
		export, err := open(a.node, ctx, args[0], format)
		if err != nil {
			return err
		}
		defer export.Close()
		counted, done := a.byteProgress(ctx, "Exporting", export, unknownSize)
		defer done()
		if a.out.terminal { // the bar would be drawn into the text
			counted = export
		}
		_, err = io.Copy(a.out.w, counted)
		return err
	}
	return c
}
