package main

import (
	"strings"

	"github.com/dustin/go-humanize"

	"dshnode/node/api"
	"dshnode/node/history"
)

// printMessage prints a header in the first column, the text indented, and between those two
// depths what became of it. So no text can pass for a header or for a delivery.
func (a *app) printMessage(m api.Message) {
	place := textf("#%d", m.Seq)
	if m.Seq == 0 {
		place = "#-"
	}
	by := author(m.Author)
	if m.Automatic == api.AutoNotice {
		by = textf("%s %s", yellow("a notice about"), by)
	}
	header := textf("%s %s  %s", dim(place), by, dim(localTime(m.SentAt)+"  "+m.ID))
	if m.ReplyTo != "" {
		header += dim(" re " + m.ReplyTo)
	}
	a.out.wrapf("%s", header)
	a.out.quote(m.Text)
	a.printFiles(m.Files)
	if m.Task != nil {
		a.out.wrapf("  * %s", cyan(history.TellStep(*m.Task)))
	}
	if m.Stall != nil && m.Automatic != api.AutoNotice {
		a.out.wrapf("  * %s", yellow("this is no report: the task is still open"))
	}
	if m.State != api.Committed || m.Withdrawing {
		a.out.wrapf("  ! %s", withDetail(state(m.State), m.Detail))
	}
	for _, d := range m.Deliveries {
		a.out.wrapf("%s", delivery(d))
	}
}

func (a *app) printFiles(files []api.File) {
	for _, f := range files {
		a.out.wrapf("  + %s %s", f.Name, dim("("+byteSize(f.Size)+")"))
	}
}

func fileNames(files []api.File) string {
	var names []string
	for _, f := range files {
		names = append(names, f.Name)
	}
	return strings.Join(names, ", ")
}

func byteSize(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func (a *app) printHappening(what api.Happening) {
	if what.Message != nil {
		a.printMessage(*what.Message)
	} else {
		a.out.wrapf("%s", dim(textf("#%d %s  %s", what.Seq, localTime(what.At), history.Tell(what))))
	}
	if what.Brief != nil {
		a.out.quote(what.Brief.Text)
	}
}

func author(m api.Member) text {
	switch {
	case m.Kind == api.KindSession:
		return textf("%s %s", cyan(bold(m.Alias)), dim("(agent on "+m.Node.Name+")"))
	case m.Kind == api.KindGuest:
		return textf("%s %s", bold(m.Alias), dim("(guest)"))
	case m.Alias != m.Node.Name:
		return textf("%s %s", bold(m.Alias), dim("(on "+m.Node.Name+")"))
	}
	return bold(m.Alias)
}

func delivery(d api.Delivery) text {
	return withDetail(textf("  → %s %s", d.Alias, state(d.State)), d.Detail)
}
