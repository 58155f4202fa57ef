package changes

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/git"
)

// ruleFile is the file that a setting names, of rules for ignoring or for attributes.
type ruleFile struct {
	path     string // "" for none
	personal bool   // the user's or the system's configuration names it, and not only the repository's
}

// ruleFiles returns the files that are in effect, by the names of their settings in the section core.
func (r *repository) ruleFiles(ctx context.Context) (map[string]ruleFile, error) {
	listed, err := r.git.List(ctx, "config", "-z", "--show-scope", "--type=path", "--get-regexp", `^core\.(excludesfile|attributesfile)$`)
	if err != nil && !git.Refused(err) {
		return nil, err
	}
	files, personal := map[string]ruleFile{}, map[string]bool{}
	for entry := range slices.Chunk(listed, 2) {
		scope, setting := entry[0], entry[len(entry)-1]
		name, path, _ := strings.Cut(strings.TrimPrefix(setting, "core."), "\n")
		personal[setting] = personal[setting] || scope != "local" && scope != "worktree"
		files[name] = ruleFile{path, personal[setting]}
	}
	return files, nil
}

// borrowRuleFiles returns the lines of configuration that give the scratch repository those rules.
func (b *borrower) borrowRuleFiles(ctx context.Context, r *repository) (config string, _ error) {
	files, err := r.ruleFiles(ctx)
	if err != nil {
		return "", err
	}
	for _, setting := range slices.Sorted(maps.Keys(files)) {
		path, err := b.borrowRuleFile(ctx, r, setting, files[setting])
		if err != nil {
			return "", err
		}
		config += setting + " = " + quote(path) + "\n"
	}
	return config, nil
}

// borrowRuleFile returns the path at which git is to read a file of rules.
//
// Which files a patch has tells what those rules say. An agent can write its repository's configuration, and lay links in its
// workspace. So git gets a copy of what lies there, and reads anything else only if the person's own configuration names it.
func (b *borrower) borrowRuleFile(ctx context.Context, r *repository, setting string, f ruleFile) (string, error) {
	if f.path == "" || f.path == os.DevNull {
		return os.DevNull, nil
	}
	path := from(r.top, f.path)
	if b.Within == "" {
		return path, nil
	}
	refusal := api.Errorf(api.Forbidden, "git's setting core.%s leads to a file outside the workspace, so an agent can't send the changes; "+
		"write a patch with `git diff` and attach that, or have your user set it with `git config --global`", setting)
	covered := filepath.Join(r.top, r.scope)
	for _, spelling := range []string{covered, b.Within} {
		if name, err := filepath.Rel(spelling, path); err == nil && filepath.IsLocal(name) {
			if err = b.borrow(ctx, covered, name, setting); api.CodeOf(err) == api.Forbidden {
				err = refusal
			}
			return filepath.Join(b.to.Name(), setting), err
		}
	}
	if !f.personal {
		return "", refusal
	}
	return path, nil
}
