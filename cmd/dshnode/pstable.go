package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const (
	// roomy is the width from which the table has columns for the branch and the cost, and whole ids of approvals.
	roomy = 130
	// lastColumn is kept for what a session does or waits for: enough for a short id and what is asked.
	lastColumn = len("a_012345: run a command")
	idStart    = len("a_012345") // of an id that is shortened, unless another in the table starts alike
	maxNotes   = 3               // of one kind; more are counted
	narrowest  = 6               // to which a name is cut
)

// printOverview prints the table of `ps`, its notes and its totals. It cuts nothing short if the screen has no width.
func printOverview(out *screen, list []api.LiveSession) {
	printLines(out, list)
	for _, note := range overviewNotes(list) {
		out.wrapf("%s", note)
	}
	out.line(overviewTotals(list))
}

func isRoomy(columns int) bool { return columns == 0 || columns >= roomy }

func printLines(out *screen, list []api.LiveSession) {
	costs := isRoomy(out.columns) && slices.ContainsFunc(list, func(s api.LiveSession) bool { return s.Usage.Cost > 0 })
	branches := isRoomy(out.columns) && slices.ContainsFunc(list, func(s api.LiveSession) bool { return s.Branch != "" })
	line := func(always []cell, cost, branch, now text) []cell {
		if costs {
			always = append(always, cell{name: cost})
		}
		if branches {
			always = append(always, cell{name: branch})
		}
		return append(always, cell{name: now})
	}
	var headings []cell
	for _, heading := range []string{"SESSION", "NODE", "STATE", "FOR", "ROOM", "TOKENS"} {
		headings = append(headings, cell{name: bold(heading)})
	}
	lines := [][]cell{line(headings, bold("COST"), bold("BRANCH"), bold("LAST DID, OR WAITS FOR"))}
	short, shared := shortIDs(list), sharedTitles(list)
	team := "" // the lead whose workers may follow
	for _, s := range list {
		if s.StartedBy == "" {
			team = s.ID
		}
		if s.Approval != "" && !isRoomy(out.columns) {
			s.WaitingFor = strings.Replace(s.WaitingFor, "approval "+s.Approval, short[s.Approval], 1)
		}
		title, room := cell{name: titleCell(s, team)}, cell{name: orDash(s.Room), mark: taskMark(s, short)}
		if shared[s.NodeID+usertext.Fold(s.Title)] {
			title.mark = short[s.ID]
		}
		lines = append(lines, line(
			[]cell{title, {name: textf("%s", s.Node)}, {name: stateCell(s)}, {name: forCell(s)}, room, {name: tokensCell(s)}},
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
		for _, c := range cells {
			rows[i] = append(rows[i], c.text())
		}
	}
	out.table(rows...)
}

// cell is a name, which may be cut, and a mark after it, which never is.
type cell struct {
	name text
	mark string
}

func (c cell) text() text {
	if c.mark == "" {
		return c.name
	}
	return textf("%s %s", c.name, dim(c.mark))
}

func (c cell) within(width int) cell {
	mark := c.text().width() - c.name.width()
	return cell{clip(c.name, width-mark), c.mark}
}

// shortIDs maps the ids in the table to starts that tell them apart there.
func shortIDs(list []api.LiveSession) map[string]string {
	var ids []string
	for _, s := range list {
		ids = append(ids, s.ID, s.Approval, s.Task)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	short := make(map[string]string, len(ids))
	for i, id := range ids {
		n := min(idStart, len(id))
		for n < len(id) && (i > 0 && strings.HasPrefix(ids[i-1], id[:n]) || i+1 < len(ids) && strings.HasPrefix(ids[i+1], id[:n])) {
			n++
		}
		short[id] = id[:n]
	}
	return short
}

// sharedTitles tells, by a node's id and a folded title, whether several sessions there have it.
func sharedTitles(list []api.LiveSession) map[string]bool {
	shared := map[string]bool{}
	for _, s := range list {
		key := s.NodeID + usertext.Fold(s.Title)
		_, seen := shared[key]
		shared[key] = seen
	}
	return shared
}

// fit cuts the widest of the columns of names until the last column has its room, and then cuts that to the screen.
func fit(lines [][]cell, names []int, columns int) {
	last := len(lines[0]) - 1
	widths, least := make([]int, last+1), make([]int, last+1)
	for _, cells := range lines {
		for i, c := range cells {
			widths[i] = max(widths[i], c.text().width())
			least[i] = max(least[i], c.text().width()-max(0, c.name.width()-narrowest))
		}
	}
	left := columns
	for _, w := range widths[:last] {
		left -= w + 2
	}
	for ; left < min(lastColumn, widths[last]); left++ {
		widest := slices.MaxFunc(names, func(x, y int) int { return widths[x] - least[x] - (widths[y] - least[y]) })
		if widths[widest] == least[widest] {
			break
		}
		widths[widest]--
	}
	widths[last] = max(left, idStart+1)
	for _, cells := range lines {
		for i, c := range cells {
			cells[i] = c.within(widths[i])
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

// stateCell keeps the word offline for nodes.
func stateCell(s api.LiveSession) text {
	if s.State == api.LiveOffline && !s.Absent {
		return state("asleep")
	}
	return state(s.State)
}

func taskMark(s api.LiveSession, short map[string]string) string {
	if s.TaskSeq != 0 {
		return fmt.Sprint("#", s.TaskSeq)
	}
	return short[s.Task]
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

// overviewNotes says what the table has no column for, in a few lines however long that is.
func overviewNotes(list []api.LiveSession) []text {
	var checkouts, limits []text
	told := map[string]bool{} // a node's id, and the title of a session whose shared checkout has its note
	for _, s := range list {
		if len(s.SharesWith) > 0 && !told[s.NodeID+s.Title] {
			checkouts = append(checkouts, textf("%s on %s %s with %s.", bold(s.Title), s.Node, yellow("shares a checkout"), strings.Join(s.SharesWith, ", ")))
			told[s.NodeID+s.Title] = true
			for _, other := range s.SharesWith {
				told[s.NodeID+other] = true
			}
		}
		if s.Uncounted {
			limits = append(limits, textf("%s reports no tokens, so its turns don't count towards its limit.", bold(s.Title)))
		} else if s.MaxTokens > 0 && s.Lead == "" {
			limits = append(limits, textf("%s has spent %s of its %s tokens, with any workers.", bold(s.Title), shortCount(s.Spent), shortCount(s.MaxTokens)))
		}
	}
	return slices.Concat(firstNotes(checkouts, "shared checkouts"), firstNotes(limits, "limits"))
}

func firstNotes(notes []text, kind string) []text {
	if len(notes) <= maxNotes {
		return notes
	}
	return append(notes[:maxNotes-1], dim(textf("`dshnode ps --json` has %d more %s.", len(notes)-maxNotes+1, kind)))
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
