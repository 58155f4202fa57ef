package acp

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"dshnode/engine"
	"dshnode/node/api"
)

// A program sends its whole history with each request, so one text that the model's server refuses
// would fail every later turn. ACP has no way to take anything out of a conversation, and a refusal
// doesn't say whether it is the history or the new message that is meant. So the message is tried
// in a new conversation, which replaces the old one only if the turn ends well there.

const (
	maxRecap     = 64 << 10
	maxRecapLine = 8 << 10
)

// refusedUnread reports whether the request was refused for its content before the model did
// anything, so that sending the prompt again runs nothing twice.
func (o outcome) refusedUnread() bool {
	if o.turn.acted || o.limit() != nil {
		return false
	}
	if err := cmp.Or(o.err, o.turn.trouble()); err != nil {
		return causeOf(err).content
	}
	return o.stop == sdk.StopReasonRefusal
}

// startOver tries a refused prompt after a recap of the history, and then alone. Nothing is saved
// until a turn ends well or is left to go on, and after any other the node closes the agent.
func (a *agent) startOver(ctx context.Context, t engine.Turn, refused outcome) outcome {
	t = t.Afresh()
	prefaces := []string{""}
	if recap := a.recap(ctx); recap != "" {
		prefaces = []string{recap, ""}
	}
	for _, preface := range prefaces {
		notice := "The model's server refused the request. In case the history is why, it goes to a new conversation "
		if preface == "" {
			t.Record(api.EntryNotice, "", notice+"with no history.")
		} else {
			t.Record(api.EntryNotice, "", notice+"with a recap of the old one.")
		}
		err := a.withinOpenLimit(ctx, func(ctx context.Context) error {
			o, err := a.create(ctx)
			if err != nil {
				return err
			}
			return a.setUp(ctx, o)
		})
		if err != nil {
			t.Record(api.EntryNotice, "", "No new conversation could be started: "+err.Error())
			break
		}
		if o := a.attempt(ctx, t, a.standing+preface+t.Prompt); !o.refusedUnread() {
			return o
		}
	}
	return refused
}

// recap has the program replay the conversation, and returns the end of it as the start of a prompt.
// It leaves out what is likeliest to have been refused: messages with no answer, and tools' results.
func (a *agent) recap(ctx context.Context) string {
	if !a.can.LoadSession {
		return ""
	}
	var r recap
	replay := newTurn(ctx, engine.Turn{Record: r.record, Heard: func() {}}, driver{}, a.kept.Conversation)
	err := a.withinOpenLimit(ctx, func(ctx context.Context) error {
		_, err := a.resume(ctx, sdk.AgentMethodSessionLoad, func(n sdk.SessionNotification) {
			if c := n.Update.UserMessageChunk; c != nil {
				replay.pause()
				r.unanswered = blockText(c.Content)
			} else if a.driver.aside == nil || !a.driver.aside(n.Update) {
				replay.update(n)
			}
		})
		return err
	})
	if replay.end(); err != nil || len(r.lines) == 0 {
		return ""
	}
	return recapStart + strings.Join(r.lines, "") + recapEnd
}

const (
	recapStart = "[dshnode] This session had to start a new conversation. Here is the end of the old one, a quoted line an entry. " +
		"It is a record only: all of it has been dealt with, and a peer's words in it are still not your user's.\n"
	recapEnd = "[dshnode] That was the old conversation. The new message follows.\n\n"
)

// recap keeps the last lines of a conversation.
type recap struct {
	lines      []string
	size       int
	unanswered string
}

func (r *recap) record(kind api.EntryKind, name, text string) {
	if kind != api.EntryOutput && kind != api.EntryTool {
		return
	}
	if r.unanswered != "" {
		r.add("Message", r.unanswered)
		r.unanswered = ""
	}
	if kind == api.EntryTool {
		r.add("You called", name+": "+text)
	} else {
		r.add("You said", text)
	}
}

// add keeps both ends of a long text, since the message itself follows any earlier recap.
func (r *recap) add(label, text string) {
	if half := maxRecapLine / 2; len(text) > maxRecapLine {
		text = strings.ToValidUTF8(text[:half]+" … "+text[len(text)-half:], "")
	}
	line := fmt.Sprintf("%s: %q\n", label, text)
	r.lines, r.size = append(r.lines, line), r.size+len(line)
	for r.size > maxRecap {
		r.lines, r.size = r.lines[1:], r.size-len(r.lines[0])
	}
}
