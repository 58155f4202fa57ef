package changes_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshnode/node/changes"
	"dshnode/testnet/must"
)

// world is a folder with a remote, the sender's clone "ours" and the reader's clone "theirs".
type world struct {
	*testing.T
	dir string
	env []string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, dir: t.TempDir()}
	w.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + w.dir}
	w.sh(".", `printf '[user]\nname=a\nemail=a@example.com\n[init]\ndefaultBranch=main\n[protocol "file"]\nallow=always\n' > .gitconfig
		git init -q --bare remote; git clone -q remote ours; cd ours
		mkdir sub; seq 20 > a.txt; echo b > sub/b.txt; echo old > old.txt; echo '*.log' > .gitignore
		git add .; git commit -qm first; git push -qu origin main; git clone -q ../remote ../theirs`)
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) sh(dir, script string) string {
	w.Helper()
	var said bytes.Buffer
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = w.path(dir), w.env, &said
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, &said)
	}
	return strings.TrimSpace(string(out))
}

// write takes o's folders as relative to the world, and leaves the patch in the file "patch".
func (w *world) write(o changes.Options) (string, changes.Summary, error) {
	for _, dir := range []*string{&o.Dir, &o.Home, &o.Within} {
		if *dir != "" {
			*dir = w.path(*dir)
		}
	}
	o.Env, o.Scratch = append(o.Env, w.env...), w.TempDir()
	var patch bytes.Buffer
	sum, err := changes.Write(w.Context(), &patch, o)
	if left := must.Get(os.ReadDir(o.Scratch))(w); len(left) > 0 {
		w.Errorf("left behind: %v", left)
	}
	must.OK(w, os.WriteFile(w.path("patch"), patch.Bytes(), 0o600))
	return patch.String(), sum, err
}

// covers fails unless the patch has exactly these paths.
func (w *world) covers(o changes.Options, want ...string) (string, changes.Summary) {
	w.Helper()
	patch, sum, err := w.write(o)
	must.OK(w, err)
	var got []string
	for _, p := range sum.Paths {
		got = append(got, p.Path)
	}
	if !slices.Equal(got, want) || strings.Count(patch, "\ndiff --git ") != len(want) {
		w.Fatalf("covers %q, want %q:\n%s", got, want, patch)
	}
	return patch, sum
}

func (w *world) refuses(o changes.Options, want string) {
	w.Helper()
	if patch, _, err := w.write(o); err == nil || !strings.Contains(err.Error(), want) || patch != "" {
		w.Fatalf("got %v, want %q:\n%s", err, want, patch)
	}
}

// tree describes every file and link in a folder, except for those with these names.
func (w *world) tree(dir string, except ...string) map[string]string {
	tree := map[string]string{}
	root := os.DirFS(w.path(dir))
	must.OK(w, fs.WalkDir(root, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains(except, d.Name()) && d.IsDir():
			return fs.SkipDir
		case slices.Contains(except, d.Name()), d.IsDir():
		case d.Type() == fs.ModeSymlink:
			tree[path] = "-> " + must.Get(os.Readlink(filepath.Join(w.path(dir), path)))(w)
		default:
			tree[path] = fmt.Sprintf("%o %q", must.Get(d.Info())(w).Mode()&0o100, must.Get(os.ReadFile(filepath.Join(w.path(dir), path)))(w))
		}
		return nil
	}))
	return tree
}

// applies fails unless the patch makes the reader's clone the same as dir.
func (w *world) applies(dir string, except ...string) {
	w.Helper()
	w.sh("theirs", "git apply ../patch")
	except = append(except, ".git")
	if ours, theirs := w.tree(dir, except...), w.tree("theirs", except...); !maps.Equal(ours, theirs) {
		w.Fatalf("ours: %v\ntheirs: %v", ours, theirs)
	}
}
