package deepseek

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type readArguments struct {
	Path string `json:"path"`
	Line int    `json:"line,omitempty" jsonschema:"the first line to show, from 1"`
	Skip int    `json:"skip,omitempty" jsonschema:"bytes of that line to pass over"`
}

func (t *turn) read(ctx context.Context, a readArguments) (string, error) {
	files, path, done, err := t.readable(a.Path)
	if err != nil {
		return "", err
	}
	defer done()
	f, info, err := files.open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var text io.Reader = transform.NewReader(f, withoutBOM())
	if info.IsDir() {
		if text, err = list(f); err != nil {
			return "", err
		}
	}
	return page(ctx, bufio.NewReader(text), max(a.Line, 1), max(a.Skip, 0), t.pageSize())
}

// withoutBOM decodes a text as its byte order mark says, and leaves any other alone.
func withoutBOM() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

func list(dir *os.File) (io.Reader, error) {
	entries, err := dir.ReadDir(-1)
	names := make([]string, len(entries))
	for i, e := range entries {
		if names[i] = e.Name() + "\n"; e.IsDir() {
			names[i] = e.Name() + "/\n"
		}
	}
	slices.Sort(names)
	return strings.NewReader(strings.Join(names, "")), err
}

// page returns whole lines, or part of one that is longer than a page, and says how to go on.
func page(ctx context.Context, r *bufio.Reader, line, skip, limit int) (string, error) {
	for at := 1; at < line; {
		switch _, err := r.ReadSlice('\n'); {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case err == nil:
			at++
		case errors.Is(err, io.EOF):
			return "", fmt.Errorf("the text ends at line %d", at)
		case !errors.Is(err, bufio.ErrBufferFull):
			return "", err
		}
	}
	if _, err := r.Discard(skip); err != nil {
		return "", fmt.Errorf("skip %d bytes: %w", skip, err)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	text := string(data)
	switch {
	case err != nil:
		return "", err
	case strings.Contains(text, "\x00"):
		return "", errors.New("this is a binary file: use the shell to look into it")
	case len(text) <= limit:
		return text, nil
	}
	if end := strings.LastIndexByte(text[:limit], '\n'); end >= 0 {
		text = text[:end+1]
		return fmt.Sprintf("%s[There is more: read again with line %d.]", text, line+strings.Count(text, "\n")), nil
	}
	text = head(text, limit)
	return fmt.Sprintf("%s\n[There is more: read again with line %d and skip %d.]", text, line, skip+len(text)), nil
}
