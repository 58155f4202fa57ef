package main

import (
	"context"
	"strings"

	"dshnode/node/api"
)

// shownSession is a session with the messages that a retry could run.
type shownSession struct {
	api.Session
	Failed []api.Retryable `json:"failed,omitempty"`
}

func (a *app) sessionShow() command {
	return command{
		use:     "show SESSION",
		short:   "Show a session's state, why it is paused, and its failed messages.",
		example: "dshnode session show reviewer",
		prints:  shownSession{},
		run: func(ctx context.Context, args []string) (err error) {
			var s shownSession
			if s.Session, err = a.node.Session(ctx, args[0]); err != nil {
				return err
			}
			if s.Retryable > 0 {
				// An agent may see its own session, but not this list.
				if s.Failed, err = a.node.Retryable(ctx, s.ID); err != nil && api.CodeOf(err) != api.Forbidden {
					return err
				}
			}
			a.result(s, func() { a.printSession(s) })
			return nil
		},
	}
}

func (a *app) printSession(s shownSession) {
	standing := state(s.State)
	if s.Paused != nil {
		standing = textf("%s %s", standing, pauseTerms(*s.Paused))
	}
	if s.Finishing {
		standing += "; its last turn is still running"
	}
	rows := []row{
		{dim("session"), textf("%s %s", bold(s.Title), dim("("+s.ID+")"))},
		{dim("state"), standing},
		{dim("runs on"), runsOn(s.Session)},
		{dim("workspace"), s.Workspace},
	}
	if s.Branch != "" {
		rows = append(rows, row{dim("branch"), s.Branch})
	}
	if s.StartedBy != "" {
		rows = append(rows, row{dim("started by"), s.StartedBy})
	}
	if len(s.SharesWith) > 0 {
		rows = append(rows, row{dim("shared with"), strings.Join(s.SharesWith, ", ")})
	}
	a.out.table(append(rows, row{dim("inbox"), s.Inbox}, row{dim("active"), ago(s.LastActive)})...)
	if s.Usage != (api.Tokens{}) {
		a.out.printf("It has used %s.", tokens(s.Usage))
	}
	if s.MaxTokens > 0 {
		a.out.line(limitNews(s.Session))
		a.warnIfUncounted(s.Session)
	}
	if len(s.Failed) == 0 {
		return
	}
	a.out.printf("")
	list(a, s.Failed, "", "MESSAGE,FROM,ROOM,ENDED,STATE", func(m api.Retryable) row {
		room := "-"
		if m.Room != nil {
			room = m.Room.Name
		}
		return row{m.ID, m.From.Alias, room, ago(m.Since), withDetail(state(m.State), m.Detail)}
	})
}

// runsOn names a session's engine and model or, for an attached one, its program.
func runsOn(s api.Session) text {
	switch {
	case s.Kind == api.Attached:
		return textf("%s", s.Program)
	case s.Model != "":
		return textf("%s (%s)", s.Engine, s.Model)
	}
	return textf("%s", s.Engine)
}

// printPauses says under a list of sessions why each paused one is.
func (a *app) printPauses(sessions []api.Session) {
	for _, s := range sessions {
		if s.State == api.SessionPaused && s.Paused != nil && !a.json {
			a.out.wrapf("%s is %s %s", bold(s.Title), state(s.State), pauseTerms(*s.Paused))
		}
	}
}
