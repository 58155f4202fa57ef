package transcript

import (
	"strings"

	"github.com/go-json-experiment/json"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	lookBack = 16  // entries
	maxDeed  = 120 // bytes
)

// LastDeed tells in one short and harmless line what a session last did, or is empty. It is read from the transcript
// each time, so that it keeps nothing which has been erased there. It quotes nothing while unscrubbed, and nothing from
// before the withdrawal of one of the session's posts, which its log may have in other words or in a command.
func LastDeed(tx *store.Tx, session string, unscrubbed bool) (deed string) {
	a := catalog.ActivityOf(tx, session)
	last := a.Entries
	for seq := last; seq > 0 && last-seq < lookBack; seq-- {
		quote := func(what, words string) string {
			if unscrubbed || seq <= a.Unquoted {
				words = "…"
			}
			return oneLine(what + ": " + words)
		}
		switch e, _ := store.Get[Entry](tx, transcripts.Str(session).Num(seq)); {
		case e.Kind == api.EntryEnd && e.Name == string(api.Done):
			deed = "turn done" // what it said or did before that tells more
		case e.Kind == api.EntryEnd:
			return quote("turn "+e.Name, e.Text)
		case e.Kind == api.EntryTool:
			return quote(e.Name, subject(e.Text))
		case e.Kind == api.EntryOutput && strings.TrimSpace(e.Text) != "":
			return quote("said", e.Text)
		case e.Kind == api.EntryThought && deed == "":
			return "thinking"
		case e.Kind == api.EntryMessage && deed == "":
			return oneLine("got a message from " + e.Name)
		case e.Kind == api.EntryMessage:
			return deed
		}
	}
	return deed
}

// subject picks what a call of a tool is about from its arguments, if they have one of the usual names.
func subject(arguments string) string {
	var named map[string]any
	if json.Unmarshal([]byte(arguments), &named) == nil {
		for _, name := range []string{"command", "file_path", "path", "pattern", "title", "text"} {
			if value, _ := named[name].(string); value != "" {
				return value
			}
		}
	}
	return arguments
}

func oneLine(text string) string {
	return usertext.InertExcerpt(strings.Join(strings.Fields(usertext.Excerpt(text, 4*maxDeed)), " "), maxDeed)
}
