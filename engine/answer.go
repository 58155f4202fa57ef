package engine

import (
	"regexp"
	"strings"

	"dshnode/node/api"
)

// maxDraft leaves room for a long thought before an answer that is too long for a message.
const maxDraft = 16 * api.MaxText

// Draft gathers what a model has said since its last call of a tool. The zero value is empty.
type Draft struct {
	text []byte
	cut  bool
}

// Add appends words, as far as there is room.
func (d *Draft) Add(words string) {
	if room := maxDraft - len(d.text); len(words) > room {
		words, d.cut = words[:room], true
	}
	d.text = append(d.text, words...)
}

// Reset forgets the words so far, which have turned out not to be the last.
func (d *Draft) Reset() { *d = Draft{} }

// Result is that of a turn which ends with these words. An answer is whole, or else longer than api.MaxText.
func (d *Draft) Result() (Result, error) {
	answer := strings.TrimSpace(withoutThoughts(strings.ToValidUTF8(string(d.text), "\uFFFD")))
	if d.cut && len(answer) <= api.MaxText {
		return Result{}, &Failure{Reason: "the model's last message was too long to find its answer in"}
	}
	return Result{Answer: answer}, nil
}

// thoughtMark matches the tags around the reasoning that some servers leave in a model's text.
var thoughtMark = regexp.MustCompile(`</?(think|thinking|thought|seed:think)>|\[/?THINK\]`)

// withoutThoughts takes out inline reasoning. A tag that is quoted as code is only talked about.
func withoutThoughts(text string) string {
	var (
		kept     strings.Builder
		from     int  // where the text that is not yet dealt with starts
		opened   = -1 // where the current thought starts
		scanned  int
		backtick int // how many there are between from and scanned
	)
	for _, at := range thoughtMark.FindAllStringIndex(text, -1) {
		backtick, scanned = backtick+strings.Count(text[scanned:at[0]], "`"), at[0]
		switch closes := text[at[0]+1] == '/'; {
		case opened >= 0 && closes:
			kept.WriteString(text[from:opened])
			from, opened, backtick = at[1], -1, 0
		case opened >= 0, backtick%2 == 1:
		case !closes:
			opened = at[0]
		case from == 0: // the server's template opened it, in the prompt
			from, backtick = at[1], 0
		}
	}
	// A thought that never ends starts a line. Elsewhere the tag is a word of a sentence.
	if opened >= 0 {
		if before := strings.TrimRight(text[from:opened], " \t"); before == "" || strings.HasSuffix(before, "\n") {
			return kept.String() + before
		}
	}
	return kept.String() + text[from:]
}
