package web

import (
	"fmt"
	"hash/crc32"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const hues = 8 // the style sheet has a colour for each

// helpers are the templates' functions that are the same in every language.
func helpers() template.FuncMap {
	return template.FuncMap{
		"initials": initials, "hue": hue, "tone": tone, "count": count, "visible": visible, "with2": with2,
		"grants": api.Grants, "money": api.Money, "exact": exact, "innermostFirst": innermostFirst,
		"byteSize": byteSize, "inert": usertext.Inert, "named": named, "direct": directAttachments,
		"maxText": func() int { return api.MaxText },
		"clock":   func(t time.Time) string { return t.Format("15:04") },
		"stamp":   func(t time.Time) string { return t.Format(time.RFC3339) },
	}
}

// pair gives a template two arguments.
type pair struct{ A, B any }

func with2(a, b any) pair { return pair{a, b} }

// initials returns the first letters of a name's first two words, or one ideograph.
func initials(name string) string {
	var letters []rune
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.So) }) {
		first := unicode.ToUpper([]rune(word)[0])
		narrow := unicode.IsUpper(first) || unicode.IsDigit(first)
		if len(letters) == 0 || narrow {
			letters = append(letters, first)
		}
		if !narrow || len(letters) == 2 {
			break
		}
	}
	if len(letters) == 0 {
		return "?"
	}
	return string(letters)
}

func hue(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) % hues }

// tone sorts the states of every kind of thing into the few looks that a chip has.
func tone(state any) string {
	switch fmt.Sprint(state) {
	case "done", "online", "allowed", "idle":
		return "good"
	case "running", "waking", "sending":
		return "busy"
	case "delivered", "handed", "accepted":
		return "info"
	case "pending", "held", "queued", "open", "connecting", "interrupted", "offered", "unsure", "paused", "waiting":
		return "wait"
	case "failed", "rejected", "refused", "denied", "revoked", "incompatible", "missing", "stuck", "lost", "suspended":
		return "bad"
	}
	return "quiet"
}

func count(n int) string {
	if n > 99 {
		return "99+"
	}
	return strconv.Itoa(n)
}

// exact escapes a text so that it keeps even its carriage returns, which a browser would drop.
func exact(text string) template.HTML {
	return template.HTML(strings.ReplaceAll(template.HTMLEscapeString(text), "\r", "&#13;"))
}

// visible spells out the control characters of a text that someone is asked to agree to, so that
// none can hide or reorder a part of it.
func visible(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = usertext.Inert(line)
	}
	return strings.Join(lines, "\n")
}
