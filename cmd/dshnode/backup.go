package main

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

// backupFile describes the file that a backup wrote.
type backupFile struct {
	Bytes int64  `json:"bytes"`
	File  string `json:"file"`
}

func (a *app) backup() command {
	var force bool
	return command{
		use:   "backup FILE",
		short: "Write the running node's key, settings, presets, store and files to one file.",
		long: `The file is not encrypted, and whoever has it can be this node. Only you can read it. It appears
whole or not at all. An agent is refused.`,
		example: "dshnode backup alder.backup\ndshnode backup alder.backup --force",
		prints:  backupFile{},
		flags:   func(f *pflag.FlagSet) { f.BoolVar(&force, "force", false, "replace FILE if it exists") },
		run: func(ctx context.Context, args []string) error {
			path := args[0]
			if info, err := os.Lstat(path); path == "" || path == "-" || err == nil && !info.Mode().IsRegular() {
				return api.Errorf(api.Invalid, "%q is not a plain file; name one, such as node.backup", path)
			} else if err == nil && !force {
				return errExists(path)
			}
			body, err := a.node.Backup(ctx)
			if err != nil {
				return err
			}
			defer body.Close()
			counted, done := a.byteProgress(ctx, "Backing up", body, unknownSize)
			size, err := save(path, counted, private, force)
			if done(); err != nil && !api.Final(err) {
				err = api.Errorf(api.Internal, "no backup was written (%v); check the free space and the node's log, and try again", err)
			}
			return a.confirm(backupFile{Bytes: size, File: path}, err,
				"Wrote %s (%v bytes). It holds the node's key, so keep it private.", bold(path), size)
		},
	}
}
