package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// result has a sample a round from dshnode, JetStream synced, and JetStream by default.
type result struct {
	work
	samples [3][]float64
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread writes the median, and the least and the greatest.
func spread(samples []float64, decimals int) string {
	return fmt.Sprintf("%.*f (%.*f–%.*f)", decimals, median(samples), decimals, slices.Min(samples), decimals, slices.Max(samples))
}

// ratios divides within each round, since the machine's speed drifts between rounds.
func (r result) ratios() []float64 {
	ratios := slices.Clone(r.samples[0])
	for i := range ratios {
		ratios[i] /= r.samples[1][i]
	}
	return ratios
}

func (r result) reaches(target float64) bool {
	if r.lower {
		return median(r.ratios()) <= target
	}
	return median(r.ratios()) >= target
}

// report prints the table, and fails if a bound is missed.
func report(to io.Writer, results []result) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "median (least–greatest)\tdshnode\tJetStream, synced\tratio\tbound\taim\t\tJetStream, unsynced")
	var missed error
	for _, r := range results {
		sign, verdict := "≥", "aim met"
		if r.lower {
			sign = "≤"
		}
		if !r.reaches(r.bound) {
			verdict, missed = "MISSED", errors.Join(missed, fmt.Errorf("%s misses its bound", r.name))
		} else if !r.reaches(r.aim) {
			verdict = "bound met"
		}
		fmt.Fprintf(table, "%s, %s\t%s\t%s\t%s\t%s %g\t%s %g\t%s\t%s\n", r.name, r.unit, spread(r.samples[0], 0), spread(r.samples[1], 0),
			spread(r.ratios(), 2), sign, r.bound, sign, r.aim, verdict, spread(r.samples[2], 0))
	}
	return errors.Join(table.Flush(), missed)
}
