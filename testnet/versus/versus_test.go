package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryWorkRunsOnEverySystem(t *testing.T) {
	p := plan{rounds: 2, round: 20 * time.Millisecond, history: 300}
	results, err := p.run(t.Context(), t.TempDir(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if len(results) != 7 {
		t.Errorf("%d results; want 7", len(results))
	}
	for _, r := range results {
		for i, samples := range r.samples {
			if len(samples) != 2 || slices.Min(samples) <= 0 {
				t.Errorf("%s: system %d has the samples %v", r.name, i, samples)
			}
		}
	}
}

func TestTheReportJudgesTheMedianRatio(t *testing.T) {
	theirs := []float64{10, 20, 10}
	for _, c := range []struct {
		work work
		ours []float64
		want string
	}{
		{work{bound: 3, aim: 5}, []float64{50, 100, 1}, "5.00 (0.10–5.00)  ≥ 3    ≥ 5  aim met"},
		{work{bound: 3, aim: 5}, []float64{30, 60, 90}, "bound met"},
		{work{bound: 3, aim: 5}, []float64{29, 58, 90}, "MISSED"},
		{work{bound: 2, aim: 1, lower: true}, []float64{10, 20, 90}, "aim met"},
		{work{bound: 2, aim: 1, lower: true}, []float64{21, 42, 1}, "MISSED"},
	} {
		var out strings.Builder
		err := report(&out, []result{{c.work, [3][]float64{c.ours, theirs, theirs}}})
		if !strings.Contains(out.String(), c.want) || (err != nil) != (c.want == "MISSED") {
			t.Errorf("%v: got %v and\n%s\nwant %s", c.ours, err, &out, c.want)
		}
	}
}

// forgetful acknowledges everything, and keeps nothing.
type forgetful struct{ system }

func (forgetful) post(context.Context, side, string, string) error { return nil }
func (forgetful) read(context.Context, func(string)) error         { return nil }

func TestARateOfLostPostsDoesNotCount(t *testing.T) {
	r := &run{system: forgetful{}}
	if err := r.fill(t.Context(), owner, 5); err != nil {
		t.Fatal(err)
	}
	if err := r.readAll(t.Context()); err == nil || !strings.Contains(err.Error(), "5 messages were acknowledged, and 0 read back") {
		t.Errorf("got %v", err)
	}
}
