package markdown

import (
	"bytes"
	"time"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// Markdown has inputs whose cost is the square of their length, in time or in output. These limits
// are far above what people and agents write.
const (
	parseTime = 500 * time.Millisecond
	maxMarks  = 10_000 // characters that may open or close inline markup
	maxDepth  = 32     // blocks inside blocks
	maxLines  = 2_000  // in one paragraph
	maxCells  = 20_000 // in all tables, whose short rows are filled up
	maxHTML   = 2 << 20
)

// meter stands first among goldmark's parsers, parses nothing, and panics once a text has cost too
// much: goldmark has no other way to be stopped.
type meter struct {
	until        time.Time
	marks, cells int
}

func (m *meter) require(within bool) {
	if !within || time.Now().After(m.until) {
		panic("the text costs too much to format")
	}
}

func (*meter) Trigger() []byte { return []byte("*_~`[]<@ ") }

func (m *meter) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	if bytes.IndexByte([]byte("*_~`[]<"), block.Peek()) >= 0 {
		m.marks++
	}
	m.require(m.marks <= maxMarks)
	return nil
}

func (m *meter) Transform(paragraph *ast.Paragraph, reader text.Reader, _ parser.Context) {
	lines, columns := paragraph.Lines(), 0
	for _, line := range lines.Sliced(0, lines.Len()) {
		columns = max(columns, bytes.Count(line.Value(reader.Source()), []byte("|")))
	}
	m.cells += columns * lines.Len()
	m.require(lines.Len() <= maxLines && m.cells <= maxCells)
}

// blockMeter never opens a block, so goldmark calls none of the methods that it leaves out.
type blockMeter struct {
	parser.BlockParser
	meter *meter
}

func (blockMeter) Trigger() []byte             { return []byte(">-+*0123456789") }
func (blockMeter) CanInterruptParagraph() bool { return true }
func (blockMeter) CanAcceptIndentedLine() bool { return true }

func (b blockMeter) Open(_ ast.Node, _ text.Reader, pc parser.Context) (ast.Node, parser.State) {
	b.meter.require(len(pc.OpenedBlocks()) <= maxDepth)
	return nil, parser.NoChildren
}

// boundedBuffer stops a text that repeats one long link reference many times.
type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxHTML {
		panic("the text is too long when formatted")
	}
	*b = append(*b, p...)
	return len(p), nil
}
