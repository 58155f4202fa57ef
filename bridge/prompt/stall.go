package prompt

import (
	"fmt"

	"dshnode/node/api"
)

// personStopped follows any word that a person has ended some work.
const personStopped = "A person stopped this work, and it must not be repeated: don't ask for it again, give it to another or do it yourself."

// advice says how the work that w is about has stalled, and what its asker can do.
func advice(w api.Wake, offerAgain bool) string {
	s := w.Stall
	said := fmt.Sprintf("Its delivery ended as %s, so no answer is coming. The reason is quoted as: %s\n", s.State, quoted(s.Reason()))
	switch {
	case s.State == api.Done && w.Automatic == api.AutoNotice:
		said = "Its turn has ended with no report, and no answer. Read what it has posted, if anything, or mention it and ask for the report."
	case s.State == api.Done:
		said = "Its turn has ended with no report. If what it says below settles the task, go on; otherwise mention it, and ask for the report."
	case offerAgain:
		said += "A person interrupted this turn of your worker, and has not cancelled its task. See what its branch has, " +
			"and offer what is left again, unless a person has told you not to."
	case s.StoppedBy == api.StoppedByPerson:
		said += personStopped + " Tell whoever waits for it."
	case s.State == api.Interrupted || s.State == api.Expired:
		said += "The outcome is unknown: none, some or all of the work may have been done. Find out which before you ask for it again, or tell whoever waits for it."
	case s.State == api.Failed:
		said += "Some of the work may have been done. You can ask again if the reason looks passing, ask another, or tell whoever waits for it."
	default:
		said += "You can ask another, or tell whoever waits for it."
	}
	if s.StoppedBy == api.StoppedByPerson && s.State == api.Interrupted {
		said += " How much of it was done is unknown."
	}
	if s.Task == "" || w.Room == nil {
		return said
	}
	return said + "\nThe task is still open. To end it, which you should before you offer it again, call:\n" + taskCall(w.Room.ID, s.Task, api.Cancel, "")
}
