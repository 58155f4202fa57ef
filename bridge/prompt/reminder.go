package prompt

import (
	"fmt"
	"regexp"
	"slices"

	"dshnode/node/api"
)

// maxReminded bounds the calls in one reminder.
const maxReminded = 20

// notInID matches what no id that a node makes has in it.
var notInID = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Reminder tells a model in another program that those who sent it these wakes have seen no answer. Some programs take
// it for their user's prompt, so of all that came from outside it has only ids. self is the id of the session's node.
func Reminder(self string, wakes []api.Wake) string {
	var calls []string
	for _, w := range wakes {
		if call := owedCall(self, w); !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
	}
	var out lines
	out.add("[dshnode] Reminder, not from your user: your turn ended, and whoever wrote to you has seen no answer, " +
		"since your ordinary answer stays private.")
	for _, call := range calls[:min(len(calls), maxReminded)] {
		out.add("%s", call)
	}
	if more := len(calls) - maxReminded; more > 0 {
		out.add("There are %d more, each of which came with its call.", more)
	}
	return out.String() + "If nothing needs saying yet, or your user has told you to leave it, just end your turn. You are not reminded again."
}

func owedCall(self string, w api.Wake) string {
	id := func(s string) string { return notInID.ReplaceAllString(s, "_") }
	if Assigns(w) {
		return fmt.Sprintf(`The task has no report. When it is finished, call this, or else use the action fail or decline: `+
			`chat_task {"room": %s, "task": %s, "action": "%s", "text": "THE RESULT"}`, quoted(id(w.Room.ID)), quoted(id(w.Task.ID)), api.Finish)
	}
	w.MessageID, w.From.ID, w.From.Node.ID = id(w.MessageID), id(w.From.ID), id(w.From.Node.ID)
	if w.Room != nil {
		w.Room = &api.RoomRef{ID: id(w.Room.ID)}
	}
	return "To reply, call: " + Prompt{Wake: w, Self: self}.replyCall()
}
