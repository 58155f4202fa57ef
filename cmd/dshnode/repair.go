package main

import (
	"context"

	"dshnode/node/backup"
)

func (a *app) repair() command {
	return command{
		use:   "repair",
		short: "Rebuild a damaged store from all that can be read of it.",
		long: `Stop the node first. It lists what is lost, and keeps the damaged files aside. As after a restore,
whatever was unfinished becomes interrupted, and no peer connects until you confirm it. A store
with no damage is left as it is. It also checks each of the messages' files against its digest.`,
		example: "dshnode repair\ndshnode up --detach\ndshnode peer confirm --all",
		prints:  backup.Repairs{},
		run: func(ctx context.Context, _ []string) error {
			limitMemory()
			a.note("Reading the whole store, and every file.")
			var (
				r    backup.Repairs
				err  error
				done = make(chan struct{})
			)
			go func() { defer close(done); r, err = backup.Repair(a.home) }()
			select {
			case <-ctx.Done(): // it is safe to end at any moment
				return ctx.Err()
			case <-done:
			}
			if err == nil {
				a.result(r, func() { a.printRepairs(r) })
			}
			return err
		},
	}
}

func (a *app) printRepairs(r backup.Repairs) {
	if r.Aside == "" && len(r.Lost) > 0 {
		a.out.printf("The store has no damage, but these files are lost:")
		for _, loss := range r.Lost {
			a.out.printf("  %s", loss)
		}
		return
	}
	if r.Aside == "" {
		a.out.printf("The store has no damage, so nothing was changed.")
		return
	}
	a.out.printf("Repaired the store. Start the node: dshnode up --detach")
	if r.Mended > 0 {
		a.out.printf("Flipped bits that were turned back: %d. Have the disk and the memory checked.", r.Mended)
	}
	if len(r.Lost) == 0 {
		a.out.printf("Nothing is lost.")
	} else {
		a.out.printf("Lost:")
	}
	for _, loss := range r.Lost {
		a.out.wrapf("  %s", loss)
	}
	a.out.wrapf("The damaged store is kept aside. It still holds old texts, withdrawn ones too, so delete it once you are content:")
	a.out.printf("  %s", r.Aside)
	a.printNewEpoch(r.Peers)
}
