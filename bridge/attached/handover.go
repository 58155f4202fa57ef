package attached

import (
	"fmt"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/message"
	"dshnode/bridge/prompt"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/store"
)

const handovers = store.Key("b/handover/") // session → handover

// handover is the last message that an attached session's program took. If its claim is tracked,
// it is also the session's running delivery until it is settled.
type handover struct {
	Claim     string        `json:"claim"`
	Prompt    prompt.Prompt `json:"prompt"`  // without its wake, of which a copy here would outlive an erasure
	Message   message.Ref   `json:"message"` // kept alive by the transcript
	At        time.Time     `json:"at"`
	Over      bool          `json:"over,omitempty"`      // what the session does now is no answer to it
	CalledOff string        `json:"calledOff,omitempty"` // why it must not run, should the program give it back
	Stage     stage         `json:"stage,omitempty"`     // of a tracked claim; once it is reminded, Claim is the reminder's
	Begun     bool          `json:"begun,omitempty"`     // the program has reported the reminder running
}

func handoverOf(tx *store.Tx, id string) handover {
	h, _ := store.Get[handover](tx, handovers.Str(id))
	return h
}

func changeHandover(tx *store.Tx, id string, change func(*handover)) {
	h := handoverOf(tx, id)
	change(&h)
	tx.Put(handovers.Str(id), h)
}

func (as *Sessions) handOver(tx *store.Tx, number uint64, claim string, p prompt.Prompt, tracked bool) {
	d, id := inbox.MustLoad(tx, number), p.Wake.Session
	as.noteSource(tx, d)
	p.Wake, p.Also, p.Files = api.Wake{}, nil, nil
	tx.Put(handovers.Str(id), handover{Claim: claim, Prompt: p, Message: d.Message, At: time.Now()})
	as.cfg.Inboxes.Start(tx, d)
	if tracked {
		as.cfg.Inboxes.Set(tx, d, api.Delivered, whyUnconfirmed(tx, id))
	} else {
		as.follow(tx, d)
		tx.Fail(as.cfg.Inboxes.Finish(tx, id, inbox.Ending{State: api.Handed}))
	}
}

// openLetter returns the tracked claim that is still to be settled, or nil.
func (as *Sessions) openLetter(tx *store.Tx, id string) *api.Letter {
	d := inbox.Running(tx, id)
	if d == nil {
		return nil
	}
	h := handoverOf(tx, id)
	var letter api.Letter
	switch h.Stage {
	case reminderDue:
		return nil
	case reminded:
		letter = as.reminderOf(h.Claim, d)
		letter.Running = h.Begun
	case inTurn:
		h.Prompt.Wake, h.Prompt.Also, h.Prompt.Files = h.Message.Wake(tx, id), d.GatheredWakes(tx), as.cfg.Inboxes.Copies(d)
		h.Prompt.Brief, _ = as.cfg.Inboxes.Brief(tx, d)
		as.cfg.Inboxes.Attribute(tx, d, &h.Prompt)
		letter = letterOf(h.Claim, h.Prompt)
		letter.Running = d.State == api.Running
	}
	return &letter
}

// takeBack undoes a hand-over that the program did not take.
func (as *Sessions) takeBack(tx *store.Tx, s catalog.Session, d *inbox.Delivery) {
	catalog.ChangeActivity(tx, s.ID, func(a *catalog.Activity) { a.Running = 0 })
	changeHandover(tx, s.ID, func(h *handover) { h.Over = true })
	transcript.Append(tx, s.ID, transcript.NewEntry(api.EntryNotice, "", "the session's program did not take the message"))
	switch why := handoverOf(tx, s.ID).CalledOff; {
	case why != "":
		as.cfg.Inboxes.Set(tx, d, api.Dropped, why)
	case s.Archived:
		as.cfg.Inboxes.Set(tx, d, api.Rejected, inbox.WhyArchived)
	default:
		as.cfg.Inboxes.Requeue(tx, d)
	}
}

// CallOff is for a tracked claim whose message must no longer run. The program may already have it, so it is
// dropped, for this reason, only if the program gives it back.
func (*Sessions) CallOff(tx *store.Tx, id, why string) {
	changeHandover(tx, id, func(h *handover) { h.CalledOff = why })
}

// Cancel ends a tracked claim for a person. Only the program can stop the turn itself.
func (as *Sessions) Cancel(tx *store.Tx, s catalog.Session) error {
	as.cfg.Inboxes.RequestTurn(tx, s.ID)
	return as.cfg.Inboxes.Finish(tx, s.ID, inbox.Ending{State: api.Interrupted, StoppedBy: api.StoppedByPerson, Detail: fmt.Sprintf(
		"a person stopped waiting for %s, which may have run it or still be running it; `dshnode session retry` on its node hands it over again",
		s.Program)})
}

// LastHanded returns the message that a session with no tracked claim is taken to be working on.
func (*Sessions) LastHanded(tx *store.Tx, id string) (message.Ref, bool) {
	h := handoverOf(tx, id)
	if h.Claim == "" || h.Over || time.Since(h.At) >= attentionSpan && statusOf(tx, id).State != api.SessionRunning {
		return "", false
	}
	return h.Message, true
}
