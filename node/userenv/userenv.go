// Package userenv finds the user's own environment, for a node that an agent's program starts.
//
// Such a program hands its children one project's variables, as Claude Code does, or almost none, as
// Codex does. A node serves every project, so it takes the environment with which the program itself
// was started, and fills that up from a login shell. Nothing is written to disk.
package userenv

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshnode/engine/proc"
	"dshnode/node/client"
)

// Starter says who started this process.
type Starter int

const (
	// Shell is a person's or an agent's shell. What the command line itself sets is kept.
	Shell Starter = iota
	// Program is an agent's program, whether or not it marks its children.
	Program
)

// Find returns the environment for a node that this process starts or becomes. With an error, it is
// still usable, and lacks only what a login shell would have added.
func Find(ctx context.Context, by Starter) ([]string, error) {
	line, program, skip := [][]string{os.Environ()}, client.Program().PID, 0
	for _, p := range client.Ancestors() {
		if by == Program && p.PID == program {
			skip = len(line)
		}
		line = append(line, proc.Environ(p.PID))
	}
	if by == Program {
		skip = max(skip, 1)
	}
	env, whole := inherited(line, skip)
	var err error
	if !whole {
		var login []string
		login, err = fromLogin(ctx, env)
		path := slices.Concat(searchPath(env), searchPath(login), searchPath(line[0]))
		env = append(slices.Concat(login, env), "PATH="+strings.Join(distinct(path), string(filepath.ListSeparator)))
	}
	return slices.DeleteFunc(lastValues(env), func(v string) bool { return marksAgent(v) || namesRepository(v) || isPass(v) }), err
}

// inherited takes the environments of this process and of its ancestors, nearest first. The first
// skip of them are known to be an agent's. It returns what is the user's, and whether that is all of it.
func inherited(line [][]string, skip int) (env []string, whole bool) {
	own, above := line[0], skip
	for above < len(line) && slices.ContainsFunc(line[above], marksAgent) {
		above++
	}
	switch found := above < len(line) && proc.Getenv(line[above], "HOME") == proc.Getenv(own, "HOME"); {
	case above == 0, !found && skip == 0: // no agent is involved, or a script has made this environment
		return own, true
	case found && !slices.ContainsFunc(line[above], marksFolder):
		env = line[above]
	default:
		env = slices.DeleteFunc(slices.Clone(own), func(v string) bool { return !isBasic(v) })
	}
	if skip == 0 {
		typed := slices.DeleteFunc(slices.Clone(own), func(v string) bool { return slices.Contains(line[above-1], v) })
		env = slices.Concat(env, typed)
	}
	return env, false
}

func searchPath(env []string) []string { return filepath.SplitList(proc.Getenv(env, "PATH")) }

func distinct(all []string) (firsts []string) {
	for _, s := range all {
		if !slices.Contains(firsts, s) {
			firsts = append(firsts, s)
		}
	}
	return firsts
}

// lastValues returns each variable once, sorted.
func lastValues(env []string) (once []string) {
	seen := map[string]bool{}
	for _, v := range slices.Backward(env) {
		if name, _, ok := strings.Cut(v, "="); ok && !seen[name] {
			seen[name], once = true, append(once, v)
		}
	}
	slices.Sort(once)
	return once
}
