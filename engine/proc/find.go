package proc

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
)

// find resolves the command as a shell in Dir with Env would. exec.LookPath alone would use the
// node's own folder and PATH.
func (p Program) find() (string, error) {
	if len(p.Command) == 0 {
		return "", errors.New("there is no command to run")
	}
	name := p.Command[0]
	if strings.Contains(name, "/") {
		return exec.LookPath(p.abs(name))
	}
	var path string
	for _, v := range p.Env {
		if value, ok := strings.CutPrefix(v, "PATH="); ok {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(p.abs(dir) + "/" + name); err == nil {
			return found, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// abs doesn't clean the path: only the kernel knows where ".." leads after a symbolic link.
func (p Program) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return p.Dir + "/" + path
}
