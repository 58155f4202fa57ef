package changes_test

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"dshnode/node/changes"
	"dshnode/testnet/must"
)

var (
	person = changes.Options{Dir: "ours"}
	agent  = changes.Options{Dir: "ours", Within: "ours"}
)

func TestAPatchMakesAnotherCloneTheSameAndLeavesTheRepositoryAlone(t *testing.T) {
	w := newWorld(t)
	base := w.sh("ours", "git rev-parse HEAD")
	w.sh("ours", `echo committed > c.txt; git add .; git commit -qm unpushed
		echo staged >> a.txt; git add a.txt; echo edited >> a.txt; chmod +x a.txt; rm old.txt
		head -c 3000 /dev/urandom > new.bin; : > empty; printf 'a\r\nb' > crlf.txt; ln -s /no/such/file link
		echo x > '-odd "name" é*'; echo x > "$(printf 'new\nline')"; echo x > ':(top)x'
		echo noise > noise.log; echo forced > forced.log; git add -f forced.log; echo later > later; git add -N later
		echo private > private; echo private >> .git/info/exclude
		echo mine > mine; mkdir -p ../.config/git; echo mine > ../.config/git/ignore; git update-index --split-index`)
	before := w.tree("ours")
	patch, sum, err := w.write(changes.Options{Dir: "ours/sub"})
	must.OK(t, err)
	if !maps.Equal(before, w.tree("ours")) {
		t.Error("the repository was written to")
	}
	if sum.Base != base || sum.Warning != "" || !strings.HasPrefix(patch, "base-commit: "+base+"\n") {
		t.Errorf("%+v\n%s", sum, patch)
	}
	for _, p := range []changes.Path{{Path: "new.bin", Size: 3000}, {Path: "old.txt", Size: 4, Deleted: true}, {Path: "new\nline", Size: 2}} {
		if !slices.Contains(sum.Paths, p) {
			t.Errorf("%+v is not among %+v", p, sum.Paths)
		}
	}
	w.sh("ours", "rm noise.log private mine")
	w.applies("ours")
}

func TestFilesFoldersAndLinksCanChangePlaces(t *testing.T) {
	w := newWorld(t)
	w.sh("ours", `mv sub ../outside; echo secret >> ../outside/b.txt; ln -s ../outside sub; rm a.txt; mkdir a.txt; echo x > a.txt/x`)
	if patch, _ := w.covers(agent, "a.txt", "a.txt/x", "sub", "sub/b.txt"); strings.Contains(patch, "secret") {
		t.Fatal(patch)
	}
	w.applies("ours")
}

func TestTheBaseIsTheNewestCommitThatOthersHave(t *testing.T) {
	w := newWorld(t)
	commit := func(name string) string {
		return w.sh("ours", "echo x > "+name+"; git add .; git commit -qm x; git rev-parse HEAD")
	}
	first := w.sh("ours", "git rev-parse HEAD")
	w.refuses(person, "no changes to send since commit "+first[:12])
	pushed := commit("1")
	w.sh("ours", "git push -q origin HEAD:topic")
	began, head := commit("2"), commit("3")
	w.sh("ours", "echo x > 4")
	expect := func(began, base string, warns bool, paths ...string) {
		t.Helper()
		if _, sum := w.covers(changes.Options{Dir: "ours", Began: began}, paths...); sum.Base != base || (sum.Warning != "") != warns {
			t.Errorf("%+v, want the base %s", sum, base)
		}
	}
	expect(began, first, false, "1", "2", "3", "4")
	w.sh("ours", "git checkout -q --detach")
	expect(began, began, false, "3", "4")
	expect("", pushed, false, "2", "3", "4")
	w.sh("ours", "git push -q origin HEAD:topic")
	expect("", head, false, "4")
	w.sh("ours", "git remote remove origin")
	expect("", head, true, "4")
}

func TestARepositoryWithNoCommitSendsEveryFile(t *testing.T) {
	w := newWorld(t)
	w.sh(".", "rm -rf ours theirs; git init -q --object-format=sha256 ours; git init -q --object-format=sha256 theirs; mkdir plain")
	w.refuses(person, "no changes")
	w.refuses(changes.Options{Dir: "plain"}, "not a git repository")
	w.sh("ours", "echo x > x")
	if _, sum := w.covers(agent, "x"); sum.Base != "" || !strings.Contains(sum.Warning, "no commit") {
		t.Errorf("%+v", sum)
	}
	w.applies("ours")
}

func TestNoSettingRunsAProgramOrShapesThePatch(t *testing.T) {
	w := newWorld(t)
	w.sh("ours", `echo '*.txt filter=f diff=d' > .gitattributes; git mv old.txt new.txt; sed s/10/ten/ a.txt > a; mv a a.txt`)
	plain, _ := w.covers(person, ".gitattributes", "a.txt", "new.txt", "old.txt")
	w.sh("ours", `printf '#!/bin/sh\ntouch "$HOME/ran"\n' > ../spy; chmod +x ../spy; cp ../spy .git/hooks/post-index-change
		for where in --local --global; do
			for key in core.fsmonitor core.pager filter.f.clean filter.f.process diff.d.textconv diff.d.command diff.external; do
				git config $where $key "$HOME/spy"
			done
			for key in diff.noprefix diff.relative diff.renames diff.mnemonicPrefix filter.f.required; do git config $where $key true; done
			git config $where color.ui always; git config $where diff.context 0
		done`)
	env := []string{"GIT_EXTERNAL_DIFF=" + w.path("spy"), "GIT_DIFF_OPTS=-u0", "GIT_DIR=" + w.path("theirs/.git")}
	if patch, _, err := w.write(changes.Options{Dir: "ours/sub", Env: env}); err != nil || patch != plain {
		t.Errorf("%v:\n%s", err, patch)
	}
	if _, err := os.Stat(w.path("ran")); err == nil {
		t.Error("a configured program ran")
	}
}

func TestLineEndsAreThoseOfTheRepository(t *testing.T) {
	w := newWorld(t)
	w.sh(".", `git config --global core.autocrlf true
		for clone in ours theirs; do rm $clone/a.txt; git -C $clone checkout -q a.txt; done; printf 'more\r\n' >> ours/a.txt`)
	if patch, _ := w.covers(person, "a.txt"); strings.Contains(patch, "\r") || strings.Contains(patch, "\n-1") {
		t.Fatalf("%q", patch)
	}
	w.applies("ours")
}

func TestAConflictIsSentAsItStands(t *testing.T) {
	w := newWorld(t)
	w.sh("ours", `git checkout -qb other; echo theirs > a.txt; git commit -qam x; git checkout -q main; echo ours > a.txt; git commit -qam y
		git merge other || true`)
	w.covers(person, "a.txt")
	w.applies("ours")
}

func TestTheHomeIsNeverCovered(t *testing.T) {
	w := newWorld(t)
	w.sh("ours", `mkdir 'sub/h[o]me'; cd 'sub/h[o]me'; echo secret > tracked; git add .; git commit -qm x; echo secret > key
		ln -s "$PWD" "$HOME/alias"; echo x > ../home`)
	for _, home := range []string{"ours/sub/h[o]me", "alias"} {
		w.covers(changes.Options{Dir: "ours", Home: home}, "sub/home")
		w.covers(changes.Options{Dir: "ours/sub", Within: "ours/sub", Home: home}, "sub/home")
	}
	w.refuses(changes.Options{Dir: "ours", Home: "ours"}, "node's home")
	w.refuses(changes.Options{Dir: "ours", Home: "."}, "node's home")
}

func TestAnAgentCoversOnlyItsWorkspace(t *testing.T) {
	w := newWorld(t)
	w.sh("ours", `echo x >> a.txt; git commit -qam x; echo x > new; echo x > subway; echo x >> sub/b.txt
		git worktree add -q ../linked; echo x > ../linked/l`)
	w.covers(changes.Options{Dir: "ours/sub", Within: "ours/sub"}, "sub/b.txt")
	w.covers(changes.Options{Dir: "linked", Within: "linked"}, "a.txt", "l")
	w.applies("linked")
	for name, script := range map[string]string{
		"file":       `echo "gitdir: $HOME/ours/.git" > .git`,
		"link":       `ln -s ../ours/.git .git`,
		"worktree":   `cp ../linked/.git .git`,
		"elsewhere":  `git init -q; git config core.worktree "$HOME/ours"`,
		"above":      `git init -q; git config core.worktree "$HOME"`,
		"common":     `git init -q; echo "$HOME/ours/.git" > .git/commondir`,
		"objects":    `git init -q; rm -r .git/objects; ln -s "$HOME/ours/.git/objects" .git/objects`,
		"alternates": `git clone -q --shared ../ours .`,
	} {
		w.sh(".", "mkdir "+name+"; cd "+name+"; "+script+"; echo x > x")
		w.refuses(changes.Options{Dir: name, Within: name}, "outside the workspace")
	}
}

func TestOtherRepositoriesAreLeftOutAndNamed(t *testing.T) {
	w := newWorld(t)
	w.sh("ours", `git submodule -q add ../remote module; echo inner >> module/a.txt; git init -q nested; echo inner > nested/x`)
	patch, sum := w.covers(agent, ".gitmodules", "module")
	if strings.Contains(patch, "inner") || !strings.Contains(sum.Warning, `["nested" "module"]`) {
		t.Errorf("%+v\n%s", sum, patch)
	}
	w.applies("ours", "module", "nested")
	w.covers(changes.Options{Dir: "ours/module", Within: "ours/module"}, "a.txt")
}

func TestAPartialCloneFetchesNothing(t *testing.T) {
	w := newWorld(t)
	w.sh(".", `git -C remote config uploadpack.allowFilter true; git clone -q --sparse --filter=blob:none "file://$HOME/remote" partial
		echo x >> partial/a.txt`)
	w.covers(changes.Options{Dir: "partial", Within: "partial"}, "a.txt")
	w.sh("partial", "git update-index --force-remove sub/b.txt")
	w.refuses(changes.Options{Dir: "partial"}, `lacks a version of "sub/b.txt"`)
}

func TestTooMuchIsRefusedAndAWritersErrorIsKept(t *testing.T) {
	w := newWorld(t)
	w.sh("ours", "seq 100000 > big")
	w.refuses(changes.Options{Dir: "ours", MaxSize: 1000}, "files.maxSize")
	r, out := io.Pipe()
	full := errors.New("full")
	go func() {
		_, _ = io.CopyN(io.Discard, r, 1000)
		r.CloseWithError(full)
	}()
	if _, err := changes.Write(t.Context(), out, changes.Options{Dir: w.path("ours"), Env: w.env}); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}
