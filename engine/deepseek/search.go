package deepseek

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/transform"
)

// maxMatch bounds one line of a search's output.
const maxMatch = 300

type searchArguments struct {
	Pattern string `json:"pattern,omitempty" jsonschema:"an RE2 expression for a line; without one, files are listed"`
	Path    string `json:"path,omitempty" jsonschema:"a folder or file to search"`
	Name    string `json:"name,omitempty" jsonschema:"a glob for the file's own name, such as *.go"`
	Skip    int    `json:"skip,omitempty" jsonschema:"results to pass over"`
}

func (t *turn) search(ctx context.Context, a searchArguments) (string, error) {
	pattern, err := regexp.Compile(a.Pattern)
	if err != nil {
		return "", err
	}
	glob := strings.TrimPrefix(a.Name, "**/")
	if _, err := filepath.Match(glob, ""); err != nil || strings.Contains(glob, "/") {
		return "", errors.New("name must be a glob with no folder in it, such as *.go: give the folder as path")
	}
	files, start, done, err := t.readable(a.Path)
	if err != nil {
		return "", err
	}
	defer done()
	found := results{skip: a.Skip, limit: t.pageSize()}
	err = fs.WalkDir(files.root.FS(), start, func(path string, d fs.DirEntry, err error) error {
		t.Record("", "", "")
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && path == start:
			return err
		case err != nil:
			found.unread++
		case d.IsDir() && path != start:
			if d.Name() == ".git" || d.Name() == "node_modules" || files.inHome(path) {
				return fs.SkipDir
			}
		case d.Type().IsRegular():
			if matches, _ := filepath.Match(glob, d.Name()); !matches && glob != "" {
				return nil
			}
			if a.Pattern == "" {
				return found.add(files.shown(path))
			}
			return found.addLines(files, path, pattern)
		}
		return nil
	})
	return found.String(), err
}

// results is one page of a search.
type results struct {
	skip, limit  int
	text         []byte
	seen, unread int
	more         bool
}

// add returns fs.SkipAll once the page is full.
func (r *results) add(line string) error {
	if r.seen >= r.skip {
		if r.more = len(r.text) > 0 && len(r.text)+len(line) >= r.limit; r.more {
			return fs.SkipAll
		}
		r.text = append(append(r.text, line...), '\n')
	}
	r.seen++
	return nil
}

func (r *results) addLines(w *workspace, path string, pattern *regexp.Regexp) error {
	data, _, err := w.load(path)
	if err == nil {
		data, _, err = transform.Bytes(withoutBOM(), data)
	}
	if err != nil {
		r.unread++
	}
	if err != nil || bytes.Contains(data, []byte{0}) {
		return nil
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if line = bytes.TrimRight(line, "\r\n"); !pattern.Match(line) {
			continue
		}
		shown := head(string(line), maxMatch)
		if len(shown) < len(line) {
			shown += "…"
		}
		if err := r.add(fmt.Sprintf("%s:%d:%s", w.shown(path), number, shown)); err != nil {
			return err
		}
	}
	return nil
}

func (r *results) String() string {
	text := string(r.text)
	if text == "" {
		text = "[Nothing was found.]\n"
	}
	if r.unread > 0 {
		text += fmt.Sprintf("[Not searched, being unreadable or over 8 MiB: %d files or folders.]\n", r.unread)
	}
	if r.more {
		text += fmt.Sprintf("[There is more: search again with skip %d.]\n", r.seen)
	}
	return text
}
