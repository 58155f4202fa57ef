package markdown

import (
	"fmt"
	"html"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v2"
)

const (
	colourTime = 250 * time.Millisecond // for all the code in one text
	maxColour  = 32 << 10               // bytes in a block that is coloured
)

// Code returns code in a language as coloured HTML, for a pre element.
func Code(code, language string) template.HTML {
	var out strings.Builder
	colour(&out, code, language, colourTime)
	return template.HTML(out.String())
}

// colour writes code as HTML, and returns the time that it spent on tokens. What it does not reach
// within that time is written without colour.
func colour(w io.Writer, code, language string, within time.Duration) (spent time.Duration) {
	if lexer := languages()[strings.ToLower(language)]; lexer != nil && within > 0 && len(code) <= maxColour {
		if tokens, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, code); err == nil {
			start := time.Now()
			for token := range tokens.Stdlib() {
				rest, faithful := strings.CutPrefix(code, token.Value)
				if !faithful || time.Since(start) >= within {
					break
				}
				if code = rest; class(token.Type) == "" {
					fmt.Fprint(w, html.EscapeString(token.Value))
				} else {
					fmt.Fprintf(w, `<span class="%s">%s</span>`, class(token.Type), html.EscapeString(token.Value))
				}
			}
			spent = time.Since(start)
		}
	}
	fmt.Fprint(w, html.EscapeString(code))
	return spent
}

// class sorts chroma's token types into the few that the style sheet colours.
func class(t chroma.TokenType) string {
	switch {
	case t.InCategory(chroma.Keyword), t == chroma.NameTag:
		return "c-keyword"
	case t.InCategory(chroma.Comment), t == chroma.GenericPrompt, t == chroma.GenericSubheading:
		return "c-comment"
	case t.InSubCategory(chroma.LiteralString), t == chroma.GenericInserted:
		return "c-string"
	case t.InSubCategory(chroma.LiteralNumber), t == chroma.NameConstant:
		return "c-number"
	case t == chroma.NameFunction, t == chroma.NameClass, t == chroma.NameBuiltin, t == chroma.NameAttribute:
		return "c-name"
	case t == chroma.GenericDeleted:
		return "c-deleted"
	}
	return ""
}
