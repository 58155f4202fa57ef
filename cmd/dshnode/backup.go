package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node"
	"dshnode/node/api"
)

func (a *app) backup() command {
	var force bool
	return command{
		use:   "backup FILE",
		short: "Write the running node's key, settings, presets and store to one file.",
		long: `The file is not encrypted, and whoever has it can be this node. Only you can read it. It appears
whole or not at all.`,
		example: "dshnode backup alder.backup\ndshnode backup alder.backup --force",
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
			counted, done := a.meter(ctx, "Backing up", body, unknownSize)
			size, err := savePrivately(path, counted, force)
			done()
			return a.confirm(map[string]any{"file": path, "bytes": size}, err,
				"Wrote %s (%v bytes). It holds the node's key, so keep it private.", bold(path), size)
		},
	}
}

func errExists(path string) error {
	return api.Errorf(api.Conflict, "%s already exists; name another file, or replace it with --force", path)
}

// savePrivately leaves at path either what was there or the whole of r.
func savePrivately(path string, r io.Reader, replace bool) (int64, error) {
	draft, err := os.CreateTemp(filepath.Dir(path), ".dshnode-backup-")
	if err != nil {
		return 0, api.Errorf(api.Invalid, "%s can't be written (%v); name a file in a folder that you can write to", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(draft.Name()) }() // a rename has taken it
	size, err := io.Copy(draft, r)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return 0, api.Errorf(api.Internal, "no backup was written (%v); check the free space and the node's log, and try again", err)
	}
	// A link fails if the name was taken meanwhile. Some drives have no links, hence the second look.
	if replace || os.Link(draft.Name(), path) != nil {
		if _, err := os.Lstat(path); !replace && !errors.Is(err, fs.ErrNotExist) {
			return 0, errExists(path)
		}
		if err := os.Rename(draft.Name(), path); err != nil {
			return 0, err
		}
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, err
	}
	return size, errors.Join(dir.Sync(), dir.Close())
}

func (a *app) restore() command {
	return command{
		use:   "restore FILE",
		short: "Make an empty home of a backup.",
		long: `It checks the whole file before it writes anything. Whatever was unfinished in the backup becomes
interrupted, since it may have run, and no peer connects until you confirm it. Never run the old
home again.`,
		example: "dshnode restore alder.backup\ndshnode up --detach\ndshnode peer confirm --all",
		run: func(ctx context.Context, args []string) error {
			info, err := os.Stat(args[0])
			if err != nil || !info.Mode().IsRegular() {
				return api.Errorf(api.Invalid, "there is no plain file %q; name one that `dshnode backup` wrote", args[0])
			}
			file, err := os.Open(args[0])
			if err != nil {
				return api.Errorf(api.Invalid, "the backup can't be read: %v", err)
			}
			defer file.Close()
			// Loading a store makes garbage in large pieces, which would otherwise double the heap.
			defer debug.SetGCPercent(debug.SetGCPercent(25))
			step, done := "Checking", func() {}
			r, err := node.Restore(a.home, func() (counted io.Reader) {
				done()
				counted, done = a.meter(ctx, step, io.NewSectionReader(file, 0, info.Size()), info.Size())
				step = "Restoring"
				return counted
			})
			done()
			if err != nil && ctx.Err() != nil {
				return api.Errorf(api.Conflict, "interrupted; nothing was restored")
			} else if err == nil {
				a.result(r, func() { a.printRestoration(r) })
			}
			return err
		},
	}
}

func (a *app) printRestoration(r node.Restoration) {
	a.out.printf("Restored %s as it was at %s. Start it: dshnode up --detach", bold(r.Node.Name), r.CreatedAt.Local().Format(time.DateTime))
	a.out.wrapf("What was unfinished then will show as interrupted, since it may have run. Open approvals and tickets are void.")
	if len(r.Peers) == 0 {
		return
	}
	a.out.wrapf("No peer gets a connection until you confirm it, since you may have removed it or taken a grant away after the backup:")
	for _, p := range r.Peers {
		a.out.printf("  %s (grants: %s)", bold(p.Name), grantList(p))
	}
	a.out.printf("Once the node is up: dshnode peer confirm PEER, or --all")
}

func (a *app) peerConfirm() command {
	var all bool
	return command{
		use:     "confirm [PEER]",
		short:   "Let a peer connect again after a restore.",
		long:    "It gets the grants that `peer list` shows, so first take away any that it has lost since the backup.",
		example: "dshnode peer confirm birch\ndshnode peer confirm --all",
		flags:   func(f *pflag.FlagSet) { f.BoolVar(&all, "all", false, "confirm every peer") },
		run: func(ctx context.Context, refs []string) error {
			if all == (len(refs) > 0) {
				return api.Errorf(api.Usage, "give either a PEER or --all; see `dshnode peer confirm --help`")
			}
			if all {
				peers, err := a.node.Peers(ctx)
				if err != nil {
					return err
				}
				for _, p := range peers {
					if p.Unconfirmed {
						refs = append(refs, p.ID)
					}
				}
			}
			confirmed := []api.Peer{}
			for _, ref := range refs {
				p, err := a.node.ConfirmPeer(ctx, ref)
				if err != nil {
					return err
				}
				confirmed = append(confirmed, p)
			}
			list(a, confirmed, "No peer needs confirming.", "CONFIRMED,GRANTS", func(p api.Peer) row { return row{p.Name, grantList(p)} })
			return nil
		},
	}
}
