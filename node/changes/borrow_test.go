package changes_test

import (
	"errors"
	"os"
	"testing"

	"dshnode/node/changes"
	"dshnode/testnet/must"
)

func TestOnlyAPersonsLinksLeadOutOfGitsFolder(t *testing.T) {
	w := newWorld(t)
	w.sh(".", "mkdir outside; echo private > outside/exclude; cp ours/.git/index outside; echo x > ours/private; echo x > ours/new")
	for name, script := range map[string]string{
		"exclude":    `ln -s "$HOME/outside/exclude" info/exclude`,
		"attributes": `ln -s ../../../outside/exclude info/attributes`,
		"missing":    `ln -s ../../../outside/missing info/exclude`,
		"info":       `rmdir info; ln -s ../../outside info`,
		"index":      `ln -sf ../../outside/index index`,
		"shared":     `ln -s ../../outside/index sharedindex.0`,
	} {
		w.sh(".", "cp -R ours "+name+"; cd "+name+"/.git; rm -rf info; mkdir info; "+script)
		w.refuses(changes.Options{Dir: name, Within: name}, "leaves git's folder")
	}
	w.covers(changes.Options{Dir: "exclude"}, "new")

	w.sh("ours/.git", "rm -rf info; mkdir info; echo private > rules; ln -s ../rules info/exclude")
	w.covers(agent, "new")
}

func TestGitsOwnFilesAreBounded(t *testing.T) {
	w := newWorld(t)
	w.sh("ours", "echo x > new; touch .git/sharedindex.0")
	must.OK(t, os.Truncate(w.path("ours/.git/sharedindex.0"), 1<<20))
	w.refuses(changes.Options{Dir: "ours", Fits: func(size int64) error {
		if size >= 1<<20 {
			return errors.New("the disk is full")
		}
		return nil
	}}, "the disk is full")
	must.OK(t, os.Truncate(w.path("ours/.git/sharedindex.0"), 512<<20+1))
	w.refuses(changes.Options{Dir: "ours"}, "limit of 512 MiB")
	w.refuses(agent, "limit of 512 MiB")
}
