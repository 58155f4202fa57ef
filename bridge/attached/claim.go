package attached

import (
	"cmp"
	"crypto/rand"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/prompt"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const claimBytes = 512 << 10

func (as *Sessions) claimable(tx *store.Tx, id string) bool {
	s, _ := catalog.Load(tx, id)
	if s.Archived || as.cfg.Inboxes.WhyOnHold(tx, id) != "" {
		return false
	}
	return owesReminder(tx, id) || catalog.ActivityOf(tx, id).Running == 0 && as.cfg.Inboxes.Ready(tx, id)
}

// Claim takes an attached session's waiting mail for its program. The hand-over is synced before
// Claim returns, so a message whose answer is lost is never given again.
func (as *Sessions) Claim(ref string, c api.Claim) (api.Mail, error) {
	if c.MaxBytes < 0 {
		return api.Mail{}, api.Errorf(api.Invalid, "maxBytes is negative; leave it out for %d KiB", claimBytes>>10)
	}
	return store.Write(as.cfg.Store, func(tx *store.Tx) (api.Mail, error) {
		s, err := find(tx, ref)
		if err != nil {
			return api.Mail{}, err
		}
		mail := api.Mail{Letters: []api.Letter{}}
		if owesReminder(tx, s.ID) && as.claimable(tx, s.ID) {
			if letter, ok := as.remind(tx, s.ID); ok {
				mail.Letters = append(mail.Letters, letter)
			}
		}
		if !c.Tracked {
			mail.Letters = as.takeAll(tx, s.ID, mail.Letters, cmp.Or(c.MaxBytes, claimBytes))
		} else if len(mail.Letters) == 0 {
			mail.Letters = as.takeOne(tx, s.ID)
		}
		if mail.Left = inbox.Of(s.ID).Len(tx); mail.Left > 0 {
			as.cfg.Inboxes.RequestTurn(tx, s.ID)
		}
		return mail, nil
	})
}

// next returns the delivery that can be claimed next, or nil. It drops those before it that may no longer run.
func (as *Sessions) next(tx *store.Tx, id string) *inbox.Delivery {
	for as.claimable(tx, id) && !owesReminder(tx, id) && !tx.Full() {
		d := inbox.MustLoad(tx, inbox.Of(id).Front(tx))
		why := as.cfg.Inboxes.WhyDropped(tx, d)
		if why == "" {
			return d
		}
		inbox.Of(id).Pop(tx)
		as.cfg.Inboxes.Set(tx, d, api.Dropped, why)
	}
	return nil
}

// takeOne makes a tracked claim, if there is mail.
func (as *Sessions) takeOne(tx *store.Tx, id string) []api.Letter {
	d := as.next(tx, id)
	if d == nil {
		return []api.Letter{}
	}
	inbox.Of(id).Pop(tx)
	as.cfg.Inboxes.Gather(tx, d)
	p := as.cfg.Inboxes.Prompt(tx, d)
	letter := letterOf(rand.Text(), p)
	as.handOver(tx, d.Number, letter.Claim, p, true)
	return []api.Letter{letter}
}

// takeAll adds to letters the mail that fits with them into space. A first letter always does.
func (as *Sessions) takeAll(tx *store.Tx, id string, letters []api.Letter, space int) []api.Letter {
	for _, letter := range letters {
		space -= len(letter.Prompt)
	}
	for d := as.next(tx, id); d != nil; d = as.next(tx, id) {
		p := as.cfg.Inboxes.Prompt(tx, d)
		letter := letterOf(rand.Text(), p)
		if space -= len(letter.Prompt); space < 0 && len(letters) > 0 {
			break
		}
		inbox.Of(id).Pop(tx)
		as.handOver(tx, d.Number, letter.Claim, p, false)
		letters = append(letters, letter)
	}
	return letters
}

func letterOf(claim string, p prompt.Prompt) api.Letter {
	return api.Letter{Claim: claim, MessageID: p.Wake.MessageID, Prompt: p.Render(), Byline: prompt.Byline(p.Wake)}
}

// Progress records what a program says of its tracked claim. A report on any other is a repeat, or
// comes after a person's cancel, and changes nothing.
func (as *Sessions) Progress(ref string, p api.Progress) error {
	var end inbox.Ending
	switch p.State {
	case api.Delivered, api.Running:
	case api.Done, api.Handed:
		end = inbox.Ending{State: p.State, Detail: p.Detail}
	case api.Failed, api.Interrupted:
		end = badEnding(p.State, p.Detail)
	default:
		return api.Errorf(api.Invalid, "a claim can't be %q; use running, done, failed, interrupted, handed or delivered",
			usertext.Excerpt(string(p.State), api.MaxName))
	}
	return as.cfg.Store.Update(func(tx *store.Tx) error {
		s, err := find(tx, ref)
		running := catalog.ActivityOf(tx, s.ID).Running
		if err != nil || running == 0 || handoverOf(tx, s.ID).Claim != p.Claim {
			return err
		}
		switch d := inbox.MustLoad(tx, running); {
		case trackedStage(tx, s.ID) != inTurn:
			err = as.reminderProgress(tx, d, p.State)
		case p.State == api.Delivered && d.State == api.Running:
			return api.Errorf(api.Conflict, "the claim was reported running, so it can't go back; report it interrupted")
		case p.State == api.Delivered:
			as.takeBack(tx, s, d)
		case p.State == api.Running && d.State == api.Running:
		case p.State == api.Running:
			as.noteSource(tx, d) // the user may have typed since the claim, and before the model read it
			as.cfg.Inboxes.Set(tx, d, api.Running, p.Detail)
		case p.State == api.Done && as.owesAnswer(tx, d):
			changeHandover(tx, s.ID, func(h *handover) { h.Stage = reminderDue })
			as.cfg.Inboxes.Set(tx, d, api.Running, "its turn ended with no answer, so the session is being reminded")
		case p.State == api.Done && p.Detail == "":
			err = as.settle(tx, s.ID, d.WellEnded())
		default:
			if p.State == api.Handed {
				as.noteSource(tx, d)
			}
			err = as.settle(tx, s.ID, end)
		}
		as.cfg.Inboxes.RequestTurn(tx, s.ID)
		return err
	})
}

// settle ends a session's tracked claim.
func (as *Sessions) settle(tx *store.Tx, id string, end inbox.Ending) error {
	changeHandover(tx, id, func(h *handover) { h.At, h.Over = time.Now(), end.State != api.Handed })
	return as.cfg.Inboxes.Finish(tx, id, end)
}
