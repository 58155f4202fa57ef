package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/usertext"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// screen is stdout or stderr. It prints only text, so nothing that users wrote can act on a
// terminal, now or when a file of the output is shown later. It buffers, and keeps the first write
// error for flush.
type screen struct {
	w        *bufio.Writer
	terminal bool
	colour   bool
	columns  int  // 0 if unknown
	clips    bool // a line is cut to the columns, so that it takes one row
}

func newScreen(f *os.File) *screen {
	s := &screen{w: bufio.NewWriter(f), terminal: term.IsTerminal(int(f.Fd()))}
	s.colour = s.terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	if columns, _, err := term.GetSize(int(f.Fd())); err == nil && columns > 2*len(indent) {
		s.columns = columns
	}
	return s
}

func (s *screen) flush() error {
	if err := s.w.Flush(); err != nil {
		return fmt.Errorf("the output could not be written: %w", err)
	}
	return nil
}

func (s *screen) write(raw string) { _, _ = s.w.WriteString(raw) } // flush reports the error

func (s *screen) line(t text) {
	if s.clips {
		t = clip(t, s.columns)
	}
	if s.colour {
		s.write(string(t))
	} else {
		s.write(t.plain())
	}
	s.write("\n")
}

// printf prints one line, however long, so that it can be copied whole.
func (s *screen) printf(format string, args ...any) { s.line(textf(format, args...)) }

// indent starts every line of users' text, and no line of ours that describes a message.
const indent = "    "

// wrapf prints a line and, on a terminal, indents what overflows. Left to the terminal, the
// overflow would start in the first column, where the right padding could pass for a header.
func (s *screen) wrapf(format string, args ...any) {
	t := textf(format, args...)
	if s.columns == 0 {
		s.line(t)
		return
	}
	var row text
	used := 0
	for next := range strings.SplitAfterSeq(string(t), " ") {
		pieces := []string{next}
		if room := s.columns - len(indent); text(next).width() > room {
			pieces = strings.Split(runewidth.Wrap(text(next).plain(), room)+reset, "\n")
		}
		for _, piece := range pieces {
			width := text(piece).width()
			if used+width > s.columns {
				s.line(row)
				row, used = indent, len(indent)
			}
			row, used = row+text(piece), used+width
		}
	}
	s.line(row)
}

// quote prints users' text indented, with its own line breaks and tabs.
func (s *screen) quote(body string) {
	for line := range strings.Lines(body) {
		if bare, ok := strings.CutSuffix(line, "\n"); ok {
			line = strings.TrimSuffix(bare, "\r")
		}
		var row strings.Builder
		column := 0
		for i, part := range strings.Split(line, "\t") {
			if i > 0 && s.columns == 0 {
				row.WriteByte('\t')
			} else if i > 0 { // wrapping must know the width of everything
				gap := len(indent) - column%len(indent)
				row.WriteString(indent[:gap])
				column += gap
			}
			part = usertext.Inert(part)
			row.WriteString(part)
			if s.columns > 0 {
				column += runewidth.StringWidth(part)
			}
		}
		s.wrapf(indent+"%s", text(row.String()))
	}
}

// verbatim prints users' text from the first column, where it is all that a command prints.
func (s *screen) verbatim(body string) { s.write(usertext.InertLines(body)) }

// row is the cells of one line of a table.
type row []any

// table prints rows in columns.
func (s *screen) table(rows ...row) {
	var widths []int
	cells := make([][]text, len(rows))
	for r := range rows {
		for c, v := range rows[r] {
			if c == len(widths) {
				widths = append(widths, 0)
			}
			cell := textf("%v", v)
			cells[r], widths[c] = append(cells[r], cell), max(widths[c], cell.width())
		}
	}
	for _, cells := range cells {
		var line strings.Builder
		for c, cell := range cells {
			line.WriteString(string(cell) + strings.Repeat(" ", widths[c]-cell.width()+2))
		}
		s.line(text(strings.TrimRight(line.String(), " ")))
	}
}

// json prints v on one line.
func (s *screen) json(v any) { s.write(encode(v) + "\n") }

// encode writes v as JSON. It also escapes the control characters that JSON allows bare, which
// changes no value.
func encode(v any) string {
	var raw bytes.Buffer
	enc := json.NewEncoder(&raw)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err) // only our own shapes are encoded
	}
	return strings.TrimSuffix(string(usertext.InertJSON(raw.Bytes())), "\n")
}
