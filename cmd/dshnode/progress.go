package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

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

// set draws the bar at a share of the work, from 0 to 1. Errors in drawing are ignored.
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

// byteProgress returns r with a bar that counts its bytes, and a function that takes the bar away. Reading
// fails once ctx has ended.
func (a *app) byteProgress(ctx context.Context, what string, r io.Reader, size int64) (io.Reader, func()) {
	bar := a.byteBar(what, size)
	return progressReader{ctx.Err, r, bar}, func() { _ = bar.Clear() }
}

// watchFiles is byteProgress for one file after another.
func (a *app) watchFiles(ctx context.Context, doing string) (watch func(api.File, io.Reader) io.Reader, done func()) {
	last := func() {}
	return func(f api.File, r io.Reader) io.Reader {
		last()
		r, last = a.byteProgress(ctx, doing+barName(f.Name), r, f.Size)
		return r
	}, func() { last() }
}

// barName is a file's name where a bar leaves little space.
func barName(name string) string { return usertext.InertExcerpt(name, 16) }

// movingProgress returns a function that shows how far files have come between two nodes, and one that takes the bar away.
func (a *app) movingProgress(what string) (show func(api.FileProgress), done func()) {
	var bar *progressbar.ProgressBar
	show = func(p api.FileProgress) {
		if bar == nil {
			bar = a.byteBar(what, p.Total)
		}
		_ = bar.Set64(max(0, min(p.Done, p.Total-1))) // a full bar would stay
	}
	return show, func() {
		if bar != nil {
			_ = bar.Clear()
		}
	}
}

func (a *app) byteBar(what string, size int64) *progressbar.ProgressBar {
	if size == 0 { // a bar of no length is an error
		size = unknownSize
	}
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(a.err.terminal && !a.json),
		progressbar.OptionSetDescription(what),
		progressbar.OptionSetWidth(20),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // or it draws from a goroutine of its own
	)
}

type progressReader struct {
	ended func() error
	r     io.Reader
	bar   *progressbar.ProgressBar
}

func (m progressReader) Read(p []byte) (int, error) {
	if err := m.ended(); err != nil {
		return 0, err
	}
	n, err := m.r.Read(p)
	_ = m.bar.Add(n) // a bar that can't be drawn must not fail the read
	return n, err
}
