package managed

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const whyWithheld = "no reply: a write of this turn was held for its person, so its answer stayed private"

// answer ends a model's turn that went well, and sends its final answer to whoever asked, if the prompt said that it would.
func (ms *Sessions) answer(ctx context.Context, t *turn, text string) inbox.Ending {
	if !t.prompt.Posts || t.wake.Question() == nil || isSilence(text) {
		return inbox.Ending{State: api.Done}
	}
	return ms.sendBack(ctx, t, api.AutoAnswer, ms.fit(text))
}

// staysPrivate reports whether something during d's turn has ruled its automatic answer out. It says why in end, if the
// asker can't tell.
func staysPrivate(tx *store.Tx, d *inbox.Delivery, end *inbox.Ending) bool {
	if d.Withheld && !d.Spoke {
		end.Detail = whyWithheld
	}
	return d.Spoke || d.Withheld || d.WhyStopped != "" || d.Message.Envelope(tx).Withdrawn
}

// isSilence reports whether an answer is empty, or ends in a line with only the word for silence, however it is dressed.
func isSilence(text string) bool {
	text = strings.TrimRightFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '`' })
	last := text[strings.LastIndexByte(text, '\n')+1:]
	word := strings.TrimFunc(last, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return text == "" || usertext.Fold(word) == usertext.Fold(api.Silence)
}

// fit makes an answer a valid message. One that is too long ends by saying so.
func (ms *Sessions) fit(text string) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= api.MaxText {
		return text
	}
	mark := fmt.Sprintf("\n\n[dshnode: this answer was cut here, since a message takes at most %d KiB. Ask for the rest, or see `dshnode session log` on %s.]",
		api.MaxText>>10, ms.cfg.Self.Name)
	return usertext.Excerpt(text, api.MaxText-len(mark)) + mark
}
