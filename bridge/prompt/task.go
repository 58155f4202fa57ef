package prompt

import (
	"cmp"
	"fmt"

	"dshnode/node/api"
)

// Assigns reports whether w gives its session a task.
func Assigns(w api.Wake) bool { return w.Room != nil && w.Task != nil && w.Task.State.Open() }

// taskOpening is the first line of a task's prompt, and what goes with it.
func taskOpening(w api.Wake) string {
	t := w.Task
	if !Assigns(w) {
		ended := fmt.Sprintf("[dshnode] The task %s, which you offered in the room %s, has ended as %s. The text below is its result or the reason.",
			quoted(t.ID), quoted(w.Room.Name), quoted(string(t.State)))
		if t.State == api.TaskCancelled && w.From.Kind == api.KindPerson {
			ended += "\n" + personStopped
		}
		return ended
	}
	opening := fmt.Sprintf("[dshnode] You have the task %s in the room %s. It was offered by %s, and the text below says what to do.",
		quoted(t.ID), quoted(w.Room.Name), quoted(t.Offerer))
	if w.MessageID != t.ID {
		opening += fmt.Sprintf("\nThe sender handed it on to you, with a note quoted as: %s", quoted(cmp.Or(t.Note, "(none)")))
	}
	return opening
}

func taskCall(room, task string, action api.TaskAction, rest string) string {
	return fmt.Sprintf(`chat_task {"room": %s, "task": %s, "action": "%s"%s}`, quoted(room), quoted(task), action, rest)
}

// taskCalls tells an assignee how to report.
func taskCalls(room, task string) string {
	return "If it will take a while, first call:\n" + taskCall(room, task, api.Accept, "") +
		"\nTo pass it to another member:\n" + taskCall(room, task, api.Hand, `, "to": "MEMBER", "text": "A NOTE"`) +
		"\nThe actions progress, fail and decline take a text, as done does. When it is finished, call:\n" +
		taskCall(room, task, api.Finish, `, "text": "THE RESULT"`)
}
