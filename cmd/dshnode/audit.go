package main

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

func (a *app) audit() command {
	var (
		q            api.AuditQuery
		since, until string
	)
	return command{
		use:   "audit [ROOM]",
		short: "Print who did what, in a room or on this node, oldest first.",
		long: `A room has the kinds wake, join, remove, approval, withdraw, task, transfer, rename and brief. With
no ROOM it reads this node's own log, which has pair, grant, send, manage, browser, pass and approval. No
entry holds a message's text.

` + timeHelp,
		example: "dshnode audit release --kind approval --since 7d\ndshnode audit --node birch",
		prints:  []api.AuditEntry{},
		flags: func(f *pflag.FlagSet) {
			f.StringVar(&q.Member, "member", "", "only what `MEMBER` did, or had done to it")
			f.StringVar(&q.Node, "node", "", "only what involves `PEER`, or this node")
			f.StringVar((*string)(&q.Kind), "kind", "", "only entries of this `KIND`")
			f.StringVar(&since, "since", "", "only from this `TIME` on")
			f.StringVar(&until, "until", "", "only up to this `TIME`, with all of the day or minute that it names")
		},
		run: func(ctx context.Context, args []string) (err error) {
			if len(args) > 0 && args[0] == "" {
				return api.Errorf(api.Usage, "ROOM is empty; name one, or leave it out for this node's log")
			}
			if q.Since, _, err = parseTime("since", since); err != nil {
				return err
			}
			if _, q.Until, err = parseTime("until", until); err != nil {
				return err
			}
			q.Kind = api.AuditKind(usertext.Fold(string(q.Kind)))
			return a.readAudit(ctx, append(args, "")[0], q)
		},
	}
}

const timeHelp = "A TIME is a date (2026-03-01), a local time (2026-03-01 14:30), one of today (14:30),\nRFC 3339, or an age (90m, 7d)."

// parseTime returns where the day, minute, second or moment that was typed starts, and where it ends.
func parseTime(flag, typed string) (start, end time.Time, _ error) {
	s := usertext.Fold(typed)
	if s == "" {
		return start, end, nil
	}
	if age, err := time.ParseDuration(s); err == nil && age >= 0 {
		start = time.Now().Add(-age)
		return start, start, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 16); err == nil && strings.HasSuffix(s, "d") {
		start = time.Now().AddDate(0, 0, -int(days))
		return start, start, nil
	}
	if hour, _, _ := strings.Cut(s, ":"); hour != s && len(hour) <= len("23") {
		s = time.Now().Format(time.DateOnly) + " " + s
	}
	s = strings.ToUpper(strings.Replace(s, " ", "T", 1))
	if day, err := time.ParseInLocation(time.DateOnly, s, time.Local); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	for layout, span := range map[string]time.Duration{time.RFC3339: time.Second, "2006-01-02T15:04:05": time.Second, "2006-01-02T15:04": time.Minute} {
		if t, err := time.ParseInLocation(layout, s, time.Local); err == nil {
			if t.Nanosecond() != 0 {
				span = time.Nanosecond
			}
			return t, t.Add(span), nil
		}
	}
	return start, end, api.Errorf(api.Invalid, "--%s %q is not a time; write 14:30, 2026-03-01, \"2026-03-01 14:30\", or an age such as 90m or 7d",
		flag, usertext.Excerpt(typed, api.MaxName))
}

func (a *app) readAudit(ctx context.Context, room string, q api.AuditQuery) error {
	out, bar := &stream[api.AuditEntry]{app: a, forPeople: a.printAuditEntry}, a.progress("Reading")
	for {
		page, err := a.node.Audit(ctx, room, q)
		bar.clear()
		if err != nil {
			return err
		}
		if err := out.add(page.Entries); err != nil {
			return err
		}
		if !page.More {
			out.end(nil, "No entry matches.")
			return nil
		}
		if q.After = page.Cursor; page.Head > 0 {
			bar.set(float64(page.Cursor) / float64(page.Head))
		}
	}
}

func (a *app) printAuditEntry(e api.AuditEntry) {
	line := textf("%s  %-8s  %s", dim(e.At.Local().Format(time.DateTime)), e.Kind, party(e.By))
	if e.To != (api.Party{}) {
		line += textf("→ %s", party(e.To))
	}
	line += " " + withDetail(state(e.Action), e.Detail)
	if e.Ref != "" {
		line += "  " + dim(e.Ref)
	}
	a.out.wrapf("%s", line)
}

func party(p api.Party) text {
	switch {
	case p.Name == "":
		return ""
	case p.Node.Name == "" || p.Node.Name == p.Name:
		return bold(p.Name) + " "
	}
	return textf("%s %s ", bold(p.Name), dim("(on "+p.Node.Name+")"))
}
