package main

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"dshnode/node/usertext"

	"github.com/mattn/go-runewidth"
)

// text is safe to print: it is one line, and its only escape sequences are our own colours. Never
// convert a string to it; use textf.
type text string

// textf formats a text. Every argument that is not itself a text or a number is made inert, so no
// caller can forget to.
func textf(format string, args ...any) text {
	safe := make([]any, len(args))
	for i, arg := range args {
		_, trusted := arg.(text)
		if v := reflect.ValueOf(arg); trusted || v.CanInt() || v.CanUint() || v.CanFloat() {
			safe[i] = arg
		} else {
			safe[i] = usertext.Inert(fmt.Sprint(arg))
		}
	}
	return text(fmt.Sprintf(format, safe...))
}

const reset = "\x1b[0m"

var colourCodes = regexp.MustCompile("\x1b\\[[0-9]+m")

func paint(code int, v any) text { return textf("\x1b[%dm%v"+reset, code, v) }

func bold(v any) text   { return paint(1, v) }
func dim(v any) text    { return paint(2, v) }
func red(v any) text    { return paint(31, v) }
func green(v any) text  { return paint(32, v) }
func yellow(v any) text { return paint(33, v) }
func cyan(v any) text   { return paint(36, v) }

func (t text) plain() string {
	if !strings.Contains(string(t), "\x1b") {
		return string(t)
	}
	return colourCodes.ReplaceAllLiteralString(string(t), "")
}

// width counts terminal columns: two for a wide character, none for a colour.
func (t text) width() int { return runewidth.StringWidth(t.plain()) }

// clip cuts a text to a width. What it cuts loses its colours.
func clip(t text, width int) text {
	if t.width() <= width {
		return t
	}
	return textf("%s", runewidth.Truncate(t.plain(), width, "…"))
}

// state colours a state of any kind, the same word the same way everywhere.
func state[S ~string](s S) text {
	switch s {
	case "online", "done", "active", "committed", "allowed":
		return green(s)
	case "connecting", "pending", "held", "queued", "open", "offered", "paused", "waiting":
		return yellow(s)
	case "delivered", "running", "waking", "handed", "accepted":
		return cyan(s)
	case "failed", "interrupted", "rejected", "expired", "dropped", "refused", "denied", "declined", "revoked", "incompatible", "missing":
		return red(s)
	}
	return dim(s)
}

// withDetail adds a reason to t, if there is one.
func withDetail(t text, detail string) text {
	if detail == "" {
		return t
	}
	return textf("%s: %s", t, detail)
}

// localTime writes a moment in local time, with its date unless that is today.
func localTime(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("2006-01-02 15:04")
}

// roundDuration writes a duration in its largest sensible unit.
func roundDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0).Round(time.Second); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d.Round(time.Minute)/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d.Round(time.Hour)/time.Hour)
	}
	return fmt.Sprintf("%dd", d.Round(day)/day)
}

func ago(t time.Time) string { return roundDuration(time.Since(t)) + " ago" }

var bareWord = regexp.MustCompile(`^[\pL\pN_/][\pL\pN_./:@+-]*$`)

// shellQuote quotes an argument of a suggested command, so that pasting it runs no part of a name.
func shellQuote(s string) string {
	if bareWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
