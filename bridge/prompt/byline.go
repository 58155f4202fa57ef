package prompt

import (
	"fmt"
	"strings"
	"unicode"

	"dshnode/node/api"
)

// maxLabel bounds a name in a byline, in characters.
const maxLabel = 32

// Byline tells the user of another program who wrote w, and where. Some programs can show it only as a prompt.
func Byline(w api.Wake) string {
	if w.Automatic == api.AutoNotice {
		return "A notice about " + whence(w)
	}
	return "Mail from " + whence(w)
}

// ReminderByline is Byline for a reminder whose first message is w.
func ReminderByline(w api.Wake) string { return "A reminder to answer " + whence(w) }

func whence(w api.Wake) string {
	where := "direct"
	if w.Room != nil {
		where = "in the room " + label(w.Room.Name)
	}
	if w.From.Kind == api.KindGuest {
		return fmt.Sprintf("the guest %s, %s", label(w.From.Alias), where)
	}
	return fmt.Sprintf("%s on %s, %s", label(w.From.Alias), label(w.From.Node.Name), where)
}

// label quotes a name with only its letters, digits, spaces and joining marks. Each program has signs of its own
// by which a prompt names a file, a skill or a command, so no other is let through.
func label(name string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) || strings.ContainsRune(" -.", r) {
			return r
		}
		return '_'
	}, name))
	if len(runes) > maxLabel {
		runes = append(runes[:maxLabel-1], '…')
	}
	return `"` + string(runes) + `"`
}
