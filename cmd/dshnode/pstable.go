package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
)

const (
	// roomy is the width from which the table has columns for the branch and the cost.
	roomy = 130
	// lastColumn is kept for what a session does or waits for: enough for an approval's whole id.
	lastColumn = len("approval a_0123456789abcdef") + 1
	narrowest  = 6 // to which a name is cut
)

// printOverview prints the table of `ps`, its notes and its totals. It cuts nothing short if the screen has no width.
func printOverview(out *screen, list []api.LiveSession) {
	printLines(out, list)
	for _, note := range overviewNotes(list, out.columns) {
		out.wrapf("%s", note)
	}
	out.line(overviewTotals(list))
}

func isRoomy(columns int) bool { return columns == 0 || columns >= roomy }

func printLines(out *screen, list []api.LiveSession) {
	costs := isRoomy(out.columns) && slices.ContainsFunc(list, func(s api.LiveSession) bool { return s.Usage.Cost > 0 })
	branches := isRoomy(out.columns) && slices.ContainsFunc(list, func(s api.LiveSession) bool { return s.Branch != "" })
	line := func(always []text, cost, branch, now text) []text {
		if costs {
			always = append(always, cost)
		}
		if branches {
			always = append(always, branch)
		}
		return append(always, now)
	}
	lines := [][]text{line([]text{bold("SESSION"), bold("NODE"), bold("STATE"), bold("FOR"), bold("ROOM"), bold("TOKENS")},
		bold("COST"), bold("BRANCH"), bold("LAST DID, OR WAITS FOR"))}
	team := "" // the lead whose workers may follow
	for _, s := range list {
		if s.StartedBy == "" {
			team = s.ID
		}
		lines = append(lines, line(
			[]text{titleCell(s, team), textf("%s", s.Node), state(s.State), forCell(s), roomCell(s, out.columns), tokensCell(s)},
			costCell(s.Usage), orDash(s.Branch), nowCell(s)))
	}
	if out.columns > 0 {
		names := []int{0, 1, 4} // the session's, the node's and the room's
		if branches {
			names = append(names, len(lines[0])-2)
		}
		fit(lines, names, out.columns)
	}
	rows := make([]row, len(lines))
	for i, cells := range lines {
		for _, cell := range cells {
			rows[i] = append(rows[i], cell)
		}
	}
	out.table(rows...)
}

// fit cuts the widest of the columns of names until the last column has its room, and then cuts that to the screen.
func fit(lines [][]text, names []int, columns int) {
	last := len(lines[0]) - 1
	widths := make([]int, last+1)
	for _, cells := range lines {
		for c, cell := range cells {
			widths[c] = max(widths[c], cell.width())
		}
	}
	left := columns
	for _, w := range widths[:last] {
		left -= w + 2
	}
	for ; left < min(lastColumn, widths[last]); left++ {
		widest := slices.MaxFunc(names, func(x, y int) int { return widths[x] - widths[y] })
		if widths[widest] <= narrowest {
			break
		}
		widths[widest]--
	}
	widths[last] = max(left, lastColumn)
	for _, cells := range lines {
		for c, cell := range cells {
			cells[c] = clip(cell, widths[c])
		}
	}
}

func orDash(s string) text {
	if s == "" {
		return dim("-")
	}
	return textf("%s", s)
}

func titleCell(s api.LiveSession, team string) text {
	switch {
	case s.StartedBy == "" || s.Lead == "":
		return orDash(s.Title)
	case s.StartedBy == team:
		return textf("%s%s", dim("└ "), s.Title)
	}
	return textf("%s %s", s.Title, dim("("+s.Lead+"'s)"))
}

func forCell(s api.LiveSession) text {
	if s.Since.IsZero() {
		return dim("-")
	}
	return textf("%s", roundDuration(time.Since(s.Since)))
}

func roomCell(s api.LiveSession, columns int) text {
	const prefix = len("m_abcd")
	switch {
	case s.Task == "":
		return orDash(s.Room)
	case isRoomy(columns):
		return textf("%s %s", s.Room, dim(s.Task))
	}
	return textf("%s %s", s.Room, dim(s.Task[:min(prefix, len(s.Task))]))
}

func tokensCell(s api.LiveSession) text {
	if s.Usage.Total() == 0 {
		return dim("-")
	}
	return shortCount(s.Usage.Total())
}

func costCell(used api.Tokens) text {
	if used.Cost == 0 {
		return dim("-")
	}
	return textf("%s", api.Money(used.Cost, used.Currency))
}

func nowCell(s api.LiveSession) text {
	switch {
	case s.Absent:
		return red(s.WaitingFor)
	case s.Paused != nil && !s.Paused.Until.IsZero():
		return yellow(textf("usage limit until %s", localTime(s.Paused.Until)))
	case s.WaitingFor != "":
		return yellow(s.WaitingFor)
	}
	return orDash(s.LastDid)
}

// shortCount writes a count in a few characters, and never as more than it is.
func shortCount(n int64) text {
	for _, unit := range []struct {
		size int64
		sign string
	}{{1e9, "G"}, {1e6, "M"}, {1e3, "k"}} {
		switch {
		case n >= 100*unit.size:
			return textf("%d%s", n/unit.size, unit.sign)
		case n >= unit.size:
			return textf("%d.%d%s", n/unit.size, n%unit.size*10/unit.size, unit.sign)
		}
	}
	return textf("%d", n)
}

// overviewNotes says what the table has no column for.
func overviewNotes(list []api.LiveSession, columns int) (notes []text) {
	told := map[string]bool{} // a node's id, and the title of a session whose shared checkout has its note
	for _, s := range list {
		if len(s.SharesWith) > 0 && !told[s.NodeID+s.Title] {
			notes = append(notes, textf("%s on %s %s with %s.", bold(s.Title), s.Node, yellow("shares a checkout"), strings.Join(s.SharesWith, ", ")))
			for _, other := range s.SharesWith {
				told[s.NodeID+other] = true
			}
		}
		if s.Branch != "" && !isRoomy(columns) {
			notes = append(notes, textf("%s is on the branch %s.", bold(s.Title), s.Branch))
		}
		if s.Uncounted {
			notes = append(notes, uncountedNews(s.Title))
		} else if s.MaxTokens > 0 && s.Lead == "" {
			notes = append(notes, textf("%s has spent %s of its limit of %s tokens, with any workers.", bold(s.Title), shortCount(s.Spent), shortCount(s.MaxTokens)))
		}
	}
	return notes
}

func uncountedNews(title string) text {
	return textf("The engine of %s reports no tokens, so its own turns don't count towards its limit.", bold(title))
}

func overviewTotals(list []api.LiveSession) text {
	t := api.TotalsOf(list)
	parts := []string{fmt.Sprintf("%d sessions", t.Sessions), fmt.Sprintf("%s tokens", shortCount(t.Tokens))}
	if t.Sessions == 1 {
		parts[0] = "1 session"
	}
	for _, currency := range slices.Sorted(maps.Keys(t.Costs)) {
		parts = append(parts, api.Money(t.Costs[currency], currency))
	}
	if len(t.Costs) > 0 && slices.ContainsFunc(list, func(s api.LiveSession) bool { return s.Usage.Total() > 0 && s.Usage.Cost == 0 }) {
		parts[len(parts)-1] += " where a cost is reported"
	}
	return dim("In all: " + strings.Join(parts, ", ") + ".")
}
