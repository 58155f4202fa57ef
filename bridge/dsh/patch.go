package dsh

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// rowID is the id of the plugin in DSH's tree.
const rowID = "dshnode"

// patch is the text of a profile's patch file, which is a YAML list. It is edited as text, at the
// places that the parser reports, because writing it out again would lose the user's formatting.
type patch struct {
	bom   string
	lines []string   // each with its line end
	list  *yaml.Node // nil if there are only comments
}

var (
	oneLine = regexp.MustCompile(`[^\r\n]*(\r\n|\r|\n)|[^\r\n]+`)
	lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	// noRows is an empty list at the start of a text, and flowRow our row in a list with brackets.
	noRows  = regexp.MustCompile(`^\[\s*\]`)
	flowRow = regexp.MustCompile(`(?s)^\{.*?\}\s*,?\s*\]\s*,?\s*\}(, ?)?`)

	errLayout = errors.New("its layout can't be edited without disturbing your own rows")
)

func parsePatch(text string) (p patch, err error) {
	if !utf8.ValidString(text) {
		return p, errors.New("it is not UTF-8")
	}
	body := strings.TrimPrefix(text, "\uFEFF")
	p.bom, p.lines = text[:len(text)-len(body)], oneLine.FindAllString(body, -1)
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(body), &document); err != nil {
		return p, err
	}
	if len(document.Content) == 0 {
		return p, nil
	}
	switch root := document.Content[0]; {
	case root.Kind == yaml.SequenceNode:
		p.list = root
	case root.Kind != yaml.ScalarNode || root.Value != "":
		return p, fmt.Errorf("line %d: it must be a list of rows", root.Line)
	}
	return p, nil
}

func (p patch) rows() []*yaml.Node {
	if p.list == nil {
		return nil
	}
	return p.list.Content
}

func (p patch) isFlow() bool { return p.list.Style&yaml.FlowStyle != 0 }

// eol is the line end that the file uses.
func (p patch) eol() string {
	if end := lineEnd.FindString(strings.Join(p.lines, "")); end != "" {
		return end
	}
	return "\n"
}

// cut splits the text before a line and a column, both counted from 1.
func (p patch) cut(line, column int) (before, after string) {
	at := min(line-1, len(p.lines))
	rest := []rune(strings.Join(p.lines[at:], ""))
	column = min(column-1, len(rest))
	return p.bom + strings.Join(p.lines[:at], "") + string(rest[:column]), string(rest[column:])
}

func field(mapping *yaml.Node, name string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

// ours returns the index of the row that inserts the plugin, or -1.
func (p patch) ours() int {
	return slices.IndexFunc(p.rows(), func(row *yaml.Node) bool {
		return slices.ContainsFunc(field(row, "insert").Content, func(n *yaml.Node) bool { return field(n, "id").Value == rowID })
	})
}

// with puts a row, which is one line, before the others: the user's rows can then adjust it.
func (p patch) with(row string) (patch, error) {
	var text string
	switch {
	case p.list == nil:
		if text = p.bom + strings.Join(p.lines, ""); len(p.lines) > 0 && !lineEnd.MatchString(p.lines[len(p.lines)-1]) {
			text += p.eol()
		}
		text += "- " + row + p.eol()
	case p.isFlow():
		before, after := p.cut(p.list.Line, p.list.Column)
		if len(p.rows()) > 0 {
			row += ", "
		}
		text = before + "[" + row + strings.TrimPrefix(after, "[")
		if empty := noRows.FindString(after); empty != "" { // a block is easier for the user to add to
			text = before + "- " + row + after[len(empty):]
		}
	default:
		line := p.list.Line
		for line > 1 && strings.HasPrefix(strings.TrimSpace(p.lines[line-2]), "#") {
			line-- // a comment stays with its row
		}
		before, after := p.cut(line, 1)
		text = before + strings.Repeat(" ", p.list.Column-1) + "- " + row + p.eol() + after
	}
	edited, err := parsePatch(text)
	if err != nil || edited.ours() != 0 || !slices.EqualFunc(edited.rows()[1:], p.rows(), sameValue) {
		return p, errLayout
	}
	return edited, nil
}

// without takes our row out, if it is there.
func (p patch) without() (patch, error) {
	at := p.ours()
	if at < 0 {
		return p, nil
	}
	row, others := p.rows()[at], slices.Delete(slices.Clone(p.rows()), at, at+1)
	if len(field(row, "insert").Content) > 1 {
		return p, fmt.Errorf("line %d inserts other plugins along with %s", row.Line, rowID)
	}
	var text string
	if p.isFlow() {
		before, after := p.cut(row.Line, row.Column)
		text = before + flowRow.ReplaceAllString(after, "")
	} else {
		last := lastLine(row)
		before, _ := p.cut(row.Line, 1)
		_, after := p.cut(last+1, 1)
		if len(others) == 0 { // DSH doesn't boot on a file with no list
			before += strings.Repeat(" ", p.list.Column-1) + "[]"
			if row.LineComment != "" {
				before += " " + row.LineComment
			}
			before += lineEnd.FindString(p.lines[last-1])
		}
		text = before + after
	}
	edited, err := parsePatch(text)
	if err != nil || edited.list == nil || !slices.EqualFunc(edited.rows(), others, sameValue) {
		return p, errLayout
	}
	return edited.without() // a copy of the row would stop DSH from booting
}

func lastLine(n *yaml.Node) int {
	if len(n.Content) == 0 {
		return n.Line
	}
	return lastLine(n.Content[len(n.Content)-1])
}

func sameValue(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameValue)
}

func (p patch) String() string { return p.bom + strings.Join(p.lines, "") }
