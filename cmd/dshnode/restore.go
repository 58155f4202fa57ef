package main

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/backup"
)

func (a *app) restore() command {
	return command{
		use:   "restore FILE",
		short: "Make an empty home of a backup.",
		long: `It checks the whole file before it writes anything. Whatever was unfinished in the backup becomes
interrupted, since it may have run, and no peer connects until you confirm it. Never run the old
home again. It needs no running node.`,
		example: "dshnode restore alder.backup\ndshnode up --detach\ndshnode peer confirm --all",
		prints:  backup.Restoration{},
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
			limitMemory()
			step, done := "Checking", func() {}
			r, err := backup.Restore(a.home, func() (counted io.Reader) {
				done()
				counted, done = a.byteProgress(ctx, step, io.NewSectionReader(file, 0, info.Size()), info.Size())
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

func (a *app) printRestoration(r backup.Restoration) {
	a.out.printf("Restored %s as it was at %s. Start it: dshnode up --detach", bold(r.Node.Name), r.CreatedAt.Local().Format(time.DateTime))
	a.printNewEpoch(r.Peers)
}

func (a *app) printNewEpoch(peers []api.Peer) {
	a.out.wrapf("What was unfinished then will show as interrupted, since it may have run. Open approvals and tickets are void.")
	if len(peers) == 0 {
		return
	}
	a.out.wrapf("No peer gets a connection until you confirm it, since the store may not know that you removed it or took a grant away:")
	for _, p := range peers {
		a.out.printf("  %s (grants: %s)", bold(p.Name), grantList(p.Grants))
	}
	a.out.printf("Once the node is up: dshnode peer confirm PEER, or --all")
}

func (a *app) peerConfirm() command {
	var all bool
	return command{
		use:   "confirm [PEER]",
		short: "Let a peer connect again after a restore, or after it was reported lost.",
		long: "It gets the grants that `peer list` shows, so first take away any that it has lost since the backup.\n\n" +
			"A node that was reported lost must be named, and need not be a peer. Only what it writes from now on starts turns.\n" +
			"The list of what it did here goes, so first undo whatever was not you.",
		example: "dshnode peer confirm birch\ndshnode peer confirm --all",
		prints:  []api.Peer{},
		flags: func(f *pflag.FlagSet) {
			f.BoolVar(&all, "all", false, "confirm every peer but those that were reported lost")
		},
		run: func(ctx context.Context, refs []string) error {
			if all == (len(refs) > 0) {
				return api.Errorf(api.Usage, "give either a PEER or --all; see `dshnode peer confirm --help`")
			}
			none := "No peer needs confirming."
			peers, err := a.node.Peers(ctx)
			if err != nil {
				return err
			}
			if all {
				for _, p := range peers {
					if p.Suspended {
						a.note("%s was reported lost, so it is left out. If that was wrong: dshnode peer confirm %s", p.Name, p.Ref().Word())
						none = "No other peer needs confirming."
					} else if p.Unconfirmed {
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
				if !slices.ContainsFunc(peers, func(known api.Peer) bool { return known.ID == p.ID }) {
					a.note("%s is no peer of this node. If it should be, pair them: dshnode pair", p.Name)
				}
				confirmed = append(confirmed, p)
			}
			list(a, confirmed, none, "CONFIRMED,GRANTS", func(p api.Peer) row { return row{p.Name, grantList(p.Grants)} })
			return nil
		},
	}
}
