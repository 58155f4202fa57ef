package deepseek

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
)

// origin says whose words a message has, even once it has been shortened. It is saved, and never sent.
type origin struct {
	Carries []string `json:"carries,omitempty"` // the ids of rooms and of their messages
	Quotes  string   `json:"quotes,omitempty"`  // the message of which a prompt has the start
}

var anyID = regexp.MustCompile(`\b[mr]_[a-z0-9]+\b`)

func originOf(w api.Wake) origin {
	o := origin{Carries: w.Carries()}
	if w.ReplyTo != nil {
		o.Quotes = w.ReplyTo.ID
	}
	return o
}

func originIn(c toolCall, result string) origin {
	if !api.IsRoomTool(c.Function.Name) {
		return origin{Carries: slices.Compact(slices.Sorted(slices.Values(api.FilesNamedIn(c.Function.Arguments + "\n" + result))))}
	}
	return origin{Carries: slices.Compact(slices.Sorted(slices.Values(anyID.FindAllString(result, -1))))}
}

// carries reports whether m has words that e erases. A message that was saved with no origin is judged
// by its content.
func (m message) carries(e api.Erasure) bool {
	return slices.Contains(m.Carries, e.ID()) || m.Carries == nil && strings.Contains(m.Content, e.ID())
}

// Forget implements engine.Forgetter.
func (deepseek) Forget(stateDir string, what []api.Erasure) (found bool, err error) {
	t := &transcript{path: filepath.Join(stateDir, transcriptName)}
	if _, err := os.Stat(t.path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	err = t.exclusively(func() error {
		drafts, _ := fs.Glob(os.DirFS(stateDir), draftPrefix+"*") // that a crash left; only a bad pattern fails
		for _, name := range drafts {
			if err := os.Remove(filepath.Join(stateDir, name)); err != nil {
				return err
			}
		}
		if _, err := t.load(); err != nil {
			return err
		}
		before := infallible(json.Marshal(t.messages))
		for _, e := range what {
			forget(t.messages, e)
		}
		if found = !bytes.Equal(before, infallible(json.Marshal(t.messages))); !found {
			return nil
		}
		return t.replace(t.messages)
	})
	return found, err
}

// forget blanks the turn that e woke, since a model repeats what it is asked, and elsewhere whatever
// quoted, returned or posted it. Every message keeps its place, so a running turn can go on adding its own.
func forget(messages []message, e api.Erasure) {
	var (
		woken     bool
		calls     []toolCall // of the model's last answer
		addressed = map[string]bool{}
	)
	for i := range messages {
		m := &messages[i]
		erase := woken
		switch m.Role {
		case roleUser:
			woken = m.carries(e)
			erase = woken || m.Quotes == e.ID()
		case roleAssistant:
			calls = m.ToolCalls
			for j, c := range calls {
				if addressed[c.ID] = api.IsRoomTool(c.Function.Name) && e.Addressed(c.Function.Arguments); woken || addressed[c.ID] {
					calls[j].Function.Arguments = "{}"
				}
			}
		case roleTool:
			j := slices.IndexFunc(calls, func(c toolCall) bool { return c.ID == m.ToolCallID })
			if j >= 0 && api.IsRoomTool(calls[j].Function.Name) && (addressed[m.ToolCallID] || m.carries(e)) {
				erase, calls[j].Function.Arguments = true, "{}"
			}
			erase = erase || slices.Contains(m.Carries, e.ID()) // it has read one of the files
		}
		if erase {
			m.Content, m.thought = api.ErasedText, thought{}
		}
	}
}
