package inbox

import (
	"cmp"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/prompt"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

// RetryAdvice ends the detail of a delivery that a person can run again.
const RetryAdvice = "; `dshnode session retry` on its node runs it again"

const maxEndNote = 16 << 10

// Ending is how a turn ended.
type Ending struct {
	State     api.DeliveryState
	Detail    string // for the sender and the room
	StoppedBy api.Stopper
	Private   string             // for the transcript alone
	Output    []transcript.Entry // not yet in the transcript
	Usage     api.Tokens         // zero if the turn was lost, and only what was saved is known
	// Reply sends the turn's answer in the transaction that ends it, and may amend the ending.
	Reply func(*store.Tx, *Ending) error
}

// Interrupted is the ending of a turn that was cut short for this reason.
func Interrupted(why string) Ending {
	return Ending{State: api.Interrupted, Detail: why + ", which may have had effects" + RetryAdvice}
}

// Running returns a session's running delivery, or nil. For an attached session that is its tracked claim.
func Running(tx *store.Tx, session string) *Delivery {
	if number := catalog.ActivityOf(tx, session).Running; number != 0 {
		return MustLoad(tx, number)
	}
	return nil
}

// Prompt returns the prompt for a delivery whose turn is about to start.
func (in *Inboxes) Prompt(tx *store.Tx, d *Delivery) prompt.Prompt {
	p := prompt.Prompt{Wake: d.Wake, Self: in.cfg.Self.ID, Trusted: true}
	p.Wake.Content, p.Also, p.Files = d.Content(tx), d.GatheredWakes(tx), in.Copies(d)
	s, _ := catalog.Load(tx, d.To)
	p.Branch, p.Shared = s.Worktree.Branch, len(catalog.Checkouts{}.SharedWith(tx, s)) > 0
	if room := d.Wake.Room; room != nil {
		if d.Wake.ForGuest() {
			p.Unread, p.UnreadAfter = in.cfg.Rooms.UnreadInThread(tx, d.Wake)
		} else {
			p.Unread, p.UnreadAfter = in.cfg.Rooms.Unread(tx, room.ID, d.To, d.Wake.Seq)
		}
		p.Brief, p.TellsBrief = in.Brief(tx, d)
		p.Wake.Room = &api.RoomRef{ID: room.ID, Name: cmp.Or(in.cfg.Rooms.NameOf(tx, room.ID), room.Name)}
	}
	in.describeTeam(tx, &p)
	in.Attribute(tx, d, &p)
	return p
}

// Attribute adds whether the words of d, and of the brief in p, are the user's. It goes by the grants of this moment, so
// a stored prompt needs it again. Trust that p has lost stays lost.
func (in *Inboxes) Attribute(tx *store.Tx, d *Delivery, p *prompt.Prompt) {
	o := in.cfg.Trust.OriginOf(tx, d.Wake, d.TakenAt())
	o.Untrusted = o.Untrusted || !p.Trusted
	p.Trusted, p.FromManager = !o.Untrusted, in.cfg.Trust.FromManager(tx, o)
	p.BriefFromManager = in.cfg.Trust.Manages(tx, p.Brief.By.ID, p.Brief.At)
}

// describeTeam adds which senders are the session's workers, or its lead.
func (in *Inboxes) describeTeam(tx *store.Tx, p *prompt.Prompt) {
	self, _ := catalog.Load(tx, p.Wake.Session)
	p.ForLead = self.Lead != "" && p.Wake.From.ID == self.Lead
	for _, w := range append([]api.Wake{p.Wake}, p.Also...) {
		if s, ok := catalog.Load(tx, w.From.ID); ok && s.Lead == self.ID && w.From.Node.ID == in.cfg.Self.ID {
			if p.Workers == nil {
				p.Workers = map[string]prompt.Worker{}
			}
			p.Workers[s.ID] = prompt.Worker{Branch: s.Worktree.Branch, Archived: s.Archived}
		}
	}
}

// Start makes d its session's running delivery. The caller then sets its state.
func (in *Inboxes) Start(tx *store.Tx, d *Delivery) {
	catalog.ChangeActivity(tx, d.To, func(a *catalog.Activity) { a.Running, a.Started = d.Number, time.Now().UTC() })
	d.Fetching = ""
	in.beginBriefing(tx, d)
	if d.Suspension != nil {
		transcript.Append(tx, d.To, transcript.NewEntry(api.EntryNotice, "", "the turn goes on"))
		return
	}
	d.Message.Refer(tx, 1)
	transcript.Append(tx, d.To, transcript.NewMessageEntry(in.Label(d.Wake.From), d.Message))
	for _, g := range d.With {
		g.Message.Refer(tx, 1)
		transcript.Append(tx, d.To, transcript.NewMessageEntry(in.Label(g.Message.Envelope(tx).Wake.From), g.Message))
	}
}

// ExplainTurn sets the detail of the session's running delivery.
func (in *Inboxes) ExplainTurn(tx *store.Tx, session, detail string) {
	if d := MustLoad(tx, catalog.ActivityOf(tx, session).Running); d.Detail != detail {
		in.Set(tx, d, api.Running, detail)
	}
}

// WithdrawQuestion leaves the session's turn with no open approval.
func (in *Inboxes) WithdrawQuestion(tx *store.Tx, session string) {
	if id := catalog.ActivityOf(tx, session).Asking; id != "" {
		catalog.ChangeActivity(tx, session, func(a *catalog.Activity) { a.Asking = "" })
		in.cfg.Approvals.Cancel(tx, id)
	}
}

// Finish ends the session's running turn, if it has one.
func (in *Inboxes) Finish(tx *store.Tx, id string, end Ending) error {
	a := catalog.ActivityOf(tx, id)
	if a.Running == 0 {
		return nil
	}
	if end.Reply != nil {
		if err := end.Reply(tx, &end); err != nil {
			return err
		}
	}
	d := MustLoad(tx, a.Running)
	stopped := d.WhyStopped
	if d.Halt != nil && end.State == api.Interrupted && end.StoppedBy != api.StoppedByRestore {
		end.Detail, end.StoppedBy = d.Halt.Ending().Detail, d.Halt.By
	}
	if stopped != "" && end.State == api.Interrupted {
		end.Detail = stopped + "; the turn was stopped, and may have had effects"
	}
	note := end.Detail
	if end.Private != "" {
		note = end.Private
	}
	transcript.Append(tx, id, end.Output...)
	last := transcript.NewEntry(api.EntryEnd, string(end.State), usertext.Excerpt(note, maxEndNote))
	last.Usage = cmp.Or(end.Usage, a.TurnUsage)
	transcript.Append(tx, id, last)
	in.WithdrawQuestion(tx, id)
	catalog.ChangeActivity(tx, id, func(now *catalog.Activity) {
		now.Running, now.TurnUsage, now.Usage = 0, api.Tokens{}, now.Usage.Plus(last.Usage)
		if end.State == api.Done {
			now.Uncounted = last.Usage.Total() == 0
		}
	})
	tx.Count(api.TallyTurn, string(end.State))
	d = MustLoad(tx, a.Running)
	if d.StoppedBy = end.StoppedBy; stopped == "" && (end.State == api.Failed || end.State == api.Interrupted) {
		in.keepLast(tx, d)
	}
	in.Set(tx, d, end.State, end.Detail)
	return nil
}

// InterruptRestored ends a session's turn or claim and empties its inbox, after the store has been put back
// from a backup. It reports whether it has finished.
func (in *Inboxes) InterruptRestored(tx *store.Tx, id string) bool {
	if tx.Full() {
		return false
	}
	end := Ending{State: api.Interrupted, Detail: WhyRestored + RetryAdvice, StoppedBy: api.StoppedByRestore}
	tx.Fail(in.Finish(tx, id, end))
	for !tx.Full() {
		number, ok := Of(id).Pop(tx)
		if !ok {
			return true
		}
		d := MustLoad(tx, number)
		if d.Suspension != nil {
			in.EndSuspended(tx, d, end)
			continue
		}
		in.keepEarlier(tx, id, number)
		d.StoppedBy, d.Ended = api.StoppedByRestore, time.Now().UnixNano()
		in.Set(tx, d, api.Interrupted, end.Detail)
	}
	return false
}
