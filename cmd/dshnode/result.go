package main

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

// result prints a command's result: v with --json, and otherwise what forPeople prints.
func (a *app) result(v any, forPeople func()) {
	if a.json {
		a.out.json(v)
	} else {
		forPeople()
	}
}

// confirm is result for an outcome that takes one line to tell. It prints nothing if err is set,
// and returns it.
func (a *app) confirm(v any, err error, format string, args ...any) error {
	if err == nil {
		a.result(v, func() { a.out.printf(format, args...) })
	}
	return err
}

// note tells a person something at once, on stderr. With --json, stderr is kept for the error.
func (a *app) note(format string, args ...any) {
	if a.json {
		return
	}
	_ = a.out.flush() // keeps the two in order; the error stays for the last flush
	a.err.printf(format, args...)
	_ = a.err.flush() // a lost note fails nothing
}

func (a *app) warn(warnings ...string) {
	for _, w := range warnings {
		a.note("%s %s", yellow("warning:"), w)
	}
}

// list prints items as a table under the comma-separated headings or, if there are none, says
// empty, which tells how to get one.
func list[T any](a *app, items []T, empty, headings string, cells func(T) row) {
	a.result(items, func() {
		if len(items) == 0 {
			a.note("%s", empty)
			return
		}
		rows := []row{nil}
		for heading := range strings.SplitSeq(headings, ",") {
			rows[0] = append(rows[0], bold(heading))
		}
		for _, item := range items {
			rows = append(rows, cells(item))
		}
		a.out.table(rows...)
	})
}

// stream prints a run of items that may be too long to hold. With --json it is one object, which
// has the items under field, or with no field an array.
type stream[T any] struct {
	*app
	field     string
	forPeople func(T)
	count     int
}

func (s *stream[T]) add(items []T) error {
	for _, item := range items {
		s.put(item)
	}
	return s.out.flush()
}

func (s *stream[T]) put(item T) {
	switch {
	case !s.json:
		s.forPeople(item)
	case s.count == 0:
		s.out.write(s.opening() + encode(item))
	default:
		s.out.write("," + encode(item))
	}
	s.count++
}

func (s *stream[T]) opening() string {
	if s.field == "" {
		return "["
	}
	return "{" + encode(s.field) + ":["
}

// end finishes the object with the fields of rest, or tells a person if there was nothing.
func (s *stream[T]) end(rest map[string]any, empty string) {
	if s.count == 0 {
		s.note("%s", empty)
	}
	if !s.json {
		return
	}
	if s.count == 0 {
		s.out.write(s.opening())
	}
	if s.field == "" {
		s.out.write("]\n")
	} else {
		s.out.write("]," + encode(rest)[1:] + "\n")
	}
}

// progress is a bar on stderr. It shows only on a terminal, and only once it has been moved.
type progress struct {
	err *screen
	bar *progressbar.ProgressBar
}

const percent = 100

func (a *app) progress(what string) progress {
	return progress{a.err, progressbar.NewOptions(percent,
		progressbar.OptionSetWriter(a.err.w),
		progressbar.OptionSetVisibility(a.err.terminal && !a.json),
		progressbar.OptionSetDescription(what),
		progressbar.OptionSetWidth(30),
	)}
}

// set draws the bar at a share of the work, from 0 to 1. One that can't be drawn fails nothing.
func (p progress) set(share float64) {
	_ = p.bar.Set(min(int(share*percent), percent-1))
	_ = p.bar.RenderBlank() // Set draws only a change, and the bar may have been cleared
	_ = p.err.flush()
}

// clear takes the bar away until the next set.
func (p progress) clear() {
	_ = p.bar.Clear()
	_ = p.err.flush()
}

const unknownSize = -1

// meter returns r with a bar that counts its bytes, and a function that takes the bar away. Reading
// fails once ctx has ended.
func (a *app) meter(ctx context.Context, what string, r io.Reader, size int64) (io.Reader, func()) {
	bar := progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(a.err.terminal && !a.json),
		progressbar.OptionSetDescription(what),
		progressbar.OptionSetWidth(20),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // or it draws from a goroutine of its own
	)
	return metered{ctx.Err, r, bar}, func() { _ = bar.Clear() }
}

type metered struct {
	ended func() error
	r     io.Reader
	bar   *progressbar.ProgressBar
}

func (m metered) Read(p []byte) (int, error) {
	if err := m.ended(); err != nil {
		return 0, err
	}
	n, err := m.r.Read(p)
	_ = m.bar.Add(n) // one that can't be drawn fails nothing
	return n, err
}
