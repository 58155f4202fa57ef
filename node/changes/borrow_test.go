package changes_test

import (
	"errors"
	"os"
	"strings"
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

func TestOnlyAPersonsSettingsNameRulesOutsideTheWorkspace(t *testing.T) {
	w := newWorld(t)
	w.sh(".", "mkdir outside; echo private > outside/rules; echo x > ours/private; echo x > ours/new")
	for name, script := range map[string]string{
		"absolute":   `git config core.excludesFile "$HOME/outside/rules"`,
		"relative":   `git config core.excludesFile ../outside/rules`,
		"tilde":      `git config core.excludesFile '~/outside/rules'`,
		"missing":    `git config core.excludesFile ../outside/missing`,
		"attributes": `git config core.attributesFile ../outside/rules`,
		"link":       `ln -s ../outside/rules rules; git config core.excludesFile rules`,
		"included":   `git config -f .git/more core.excludesFile ../outside/rules; git config include.path more`,
		"worktree":   `git config extensions.worktreeConfig true; git config --worktree core.excludesFile ../outside/rules`,
	} {
		w.sh(".", "cp -R ours "+name+"; cd "+name+"; "+script)
		w.refuses(changes.Options{Dir: name, Within: name}, "leads to a file outside the workspace")
	}
	w.covers(changes.Options{Dir: "relative"}, "new")

	w.sh("ours", `git config --global core.excludesFile '~/outside/rules'`)
	w.covers(agent, "new")
	w.covers(changes.Options{Dir: "absolute", Within: "absolute"}, "new")
	w.sh("ours", "echo new > .git/rules; git config core.excludesFile .git/rules")
	w.covers(agent, "private")
	for _, none := range []string{"''", "/dev/null", "missing"} {
		w.sh("ours", "git config core.excludesFile "+none)
		w.covers(agent, "new", "private")
	}
	w.sh("ours", `echo 'new -diff' > .git/rules; git config core.attributesFile "$PWD/.git/rules"`)
	if patch, _ := w.covers(agent, "new", "private"); strings.Count(patch, "GIT binary patch") != 1 {
		t.Errorf("the attributes had no effect:\n%s", patch)
	}
}
