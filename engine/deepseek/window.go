package deepseek

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"dshnode/engine"
	"dshnode/node/api"
)

const (
	// maxBytesPerToken is low for prose and code. Denser text shows in the server's count.
	maxBytesPerToken = 3
	framing          = 32       // the bytes that a message or a call is taken to cost besides its text
	stub             = 1 << 10  // what is left of a shortened text
	maxPage          = 32 << 10 // of one tool's output
)

// window is the bytes that a request may have. An eighth of the context is left for the answer.
func (a *agent) window() int { return int(float64(a.ContextTokens) * 7 / 8 * a.bytesPerToken) }

func (a *agent) pageSize() int { return min(maxPage, a.window()/8) }

func (a *agent) calibrate(bytes int, tokens int64) {
	if tokens > 0 {
		a.bytesPerToken = max(1, min(maxBytesPerToken, float64(bytes)/float64(tokens)))
	}
}

// makeRoom shrinks the conversation, on disk too, if the next request wouldn't fit.
func (t *turn) makeRoom(l *loop) error {
	room := t.window() - l.overhead
	if size(l.log.messages) <= room {
		return nil
	}
	messages := fit(l.log.messages, room)
	if size(messages) > room {
		return &engine.Failure{Reason: "the instructions, the tools and the latest step don't fit the model's context: raise the setting contextTokens"}
	}
	t.Record(api.EntryNotice, l.label, "parts of the conversation were shortened or removed to fit the model's context")
	return l.log.replace(messages)
}

// fit gives up what matters least until the conversation fits: the long texts of earlier turns, those
// turns, the long texts of this turn's earlier steps, those steps, and last the middles of the message
// and of the latest step. A call and its results stay or go together.
func fit(messages []message, room int) []message {
	var (
		prompt = lastIndex(messages, roleUser)
		latest = max(prompt+1, lastIndex(messages, roleAssistant))
		before = slices.Clone(messages[:prompt])
		steps  = slices.Clone(messages[prompt+1 : latest])
		needed = slices.Concat(messages[prompt:prompt+1], messages[latest:])
	)
	if size(needed) > room {
		for limit := room / 2; size(needed) > room*3/4 && limit >= stub/4; limit = limit * 3 / 4 {
			needed[0] = messages[prompt].shortened(limit)
			for i, m := range messages[latest:] {
				needed[i+1] = m.shortened(limit)
			}
		}
	}
	// Freeing a third more than is needed keeps the requests' start, which servers cache, the same
	// for many steps.
	spare := (room - size(needed)) * 2 / 3
	steps = shed(steps, spare, roleAssistant)
	before = shed(before, spare-size(steps), roleUser)
	return slices.Concat(before, needed[:1], steps, needed[1:])
}

// shed shortens and then drops messages, oldest first. What is left starts with the given role.
func shed(messages []message, room int, role string) []message {
	total := size(messages)
	for i := 0; i < len(messages) && total > room; i++ {
		short := messages[i].shortened(stub)
		total += short.size() - messages[i].size()
		messages[i] = short
	}
	for len(messages) > 0 && (total > room || messages[0].Role != role) {
		total -= messages[0].size()
		messages = messages[1:]
	}
	return messages
}

func lastIndex(messages []message, role string) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == role {
			return i
		}
	}
	return -1
}

func size(messages []message) (total int) {
	for _, m := range messages {
		total += m.size()
	}
	return total
}

func (m message) size() int {
	n := framing + len(m.Content) + len(m.Reasoning) + len(m.ToolCallID)
	for _, c := range m.ToolCalls {
		n += framing + len(c.ID) + len(c.Function.Name) + len(c.Function.Arguments)
	}
	return n
}

func (m message) shortened(limit int) message {
	m.Content, m.Reasoning = clip(m.Content, limit), clip(m.Reasoning, limit)
	m.ToolCalls = slices.Clone(m.ToolCalls)
	for i := range m.ToolCalls {
		if f := &m.ToolCalls[i].Function; len(f.Arguments) > limit {
			f.Arguments = `{"note":"the arguments were left out for length"}`
		}
	}
	return m
}

// clip takes out the middle of a text that is over the limit, and says so. Both ends stay because a
// prompt's framing and a command's verdict are there.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const note = "\n[The text from byte %d on is left out here for length. Its end follows.]\n"
	keep := (limit - len(note) - 2*utf8.UTFMax - 8) / 2
	start := head(text, keep)
	return start + fmt.Sprintf(note, len(start)) + text[len(head(text, len(text)-keep)):]
}

// head returns at most n bytes of text, without splitting a character.
func head(text string, n int) string {
	if n >= len(text) {
		return text
	}
	for back := 0; n > 0 && back < utf8.UTFMax-1 && !utf8.RuneStart(text[n]); back++ {
		n--
	}
	return text[:n]
}
