// Package history turns a room's events, or a session's transcript, into a file to keep, and reads
// a room's export back without a node.
//
// Everything streams, in memory that does not grow with the history. Whatever users wrote stays
// text in every format, and an HTML file runs no script and fetches nothing.
package history

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"dshnode/node/api"
	"dshnode/room/timeline"
	"dshnode/weave"
)

// Verify checks a JSON Lines export of a room.
func Verify(export io.Reader) (api.Verified, error) {
	return timeline.Verify(export, weave.CheckSignature, nil)
}

var errReached = errors.New("reached the event")

// Replay gives each event of an export, up to the one numbered seq, to each, and returns the room
// as that event left it. It does not reach the seal, so Verify the same bytes first.
func Replay(export io.Reader, seq uint64, each func(api.Happening) error) (api.Moment, error) {
	var replay timeline.Replay
	_, err := timeline.Verify(export, weave.CheckSignature, func(what api.Happening) error {
		if err := each(replay.Apply(what)); err != nil || what.Seq < seq {
			return err
		}
		return errReached
	})
	if errors.Is(err, errReached) {
		err = nil
	}
	return replay.Moment(), err
}

// Tell says in a line what happened. It has users' names in it, as they gave them.
func Tell(what api.Happening) string {
	switch what.Kind {
	case api.Created:
		return what.By + " created the room"
	case api.Joined:
		if what.Member.State == api.MemberHeld {
			return what.By + " invited " + who(*what.Member)
		}
		return what.By + " added " + who(*what.Member)
	case api.Changed:
		return fmt.Sprintf("%s is now %s", who(*what.Member), what.Member.State)
	case api.Removed:
		return because(who(*what.Member)+" is out of the room", what.Why)
	case api.Erased:
		return fmt.Sprintf("%s withdrew #%d", what.By, what.Target)
	case api.Transferred:
		return fmt.Sprintf("%s transferred the room to %s", what.By, what.Owner.Name)
	case api.Renamed:
		return fmt.Sprintf("%s renamed the room to %s", what.By, what.Name)
	case api.Briefed:
		return what.By + " set the room's brief"
	case api.Unbriefed:
		return what.By + " cleared the room's brief"
	case api.Restored:
		return "the owner was restored from a backup that ends here; what came later is lost"
	case api.Moved:
		return fmt.Sprintf("#%d %s", what.Target, delivery(*what.Delivery))
	case api.Asked:
		q := what.Approval
		verdict := string(q.State)
		if q.DecidedBy != "" {
			verdict += " by " + q.DecidedBy
		}
		return fmt.Sprintf("approval on %s for %s (%s): %s", q.Node.Name, q.Requester, q.Capability, verdict)
	default:
		return because(string(what.Kind), what.Why)
	}
}

// TellStep says what a message does to a task.
func TellStep(t api.TaskStep) string {
	verb := map[api.TaskAction]string{
		api.Offer: "offers", api.Accept: "accepts", api.Report: "reports progress on", api.Hand: "hands on",
		api.Finish: "finishes", api.Fail: "fails", api.Decline: "declines", api.Cancel: "cancels",
	}[t.Action]
	said := strings.TrimSpace(verb + " task " + t.ID)
	if (t.Action == api.Offer || t.Action == api.Hand) && t.Assignee.ID != "" {
		said += " to " + who(t.Assignee)
	}
	return said
}

func who(m api.Member) string {
	switch {
	case m.Kind == api.KindSession:
		return m.Alias + " (agent on " + m.Node.Name + ")"
	case m.Kind == api.KindGuest:
		return m.Alias + " (guest)"
	case m.Alias != m.Node.Name:
		return m.Alias + " (on " + m.Node.Name + ")"
	}
	return m.Alias
}

func delivery(d api.Delivery) string {
	return because(fmt.Sprintf("→ %s %s", d.Alias, d.State), d.Detail)
}

func because(what, why string) string {
	if why == "" {
		return what
	}
	return what + ": " + why
}
