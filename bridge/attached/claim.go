package attached

import (
	"cmp"
	"crypto/rand"
	"time"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const claimBytes = 512 << 10

func (as *Sessions) claimable(tx *store.Tx, id string) bool {
	s, _ := catalog.Load(tx, id)
	return !s.Archived && inbox.Of(id).Len(tx) > 0 && catalog.ActivityOf(tx, id).Running == 0 && as.cfg.Inboxes.WhyOnHold(tx, id) == ""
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
		for space := cmp.Or(c.MaxBytes, claimBytes); as.claimable(tx, s.ID) && !tx.Full(); {
			d := inbox.MustLoad(tx, inbox.Of(s.ID).Front(tx))
			if why := as.cfg.Inboxes.WhyDropped(tx, d); why != "" {
				inbox.Of(s.ID).Pop(tx)
				as.cfg.Inboxes.Set(tx, d, api.Dropped, why)
				continue
			}
			p := as.cfg.Inboxes.Prompt(tx, d)
			letter := api.Letter{Claim: rand.Text(), MessageID: d.Wake.MessageID, Prompt: p.Render()}
			if space -= len(letter.Prompt); space < 0 && len(mail.Letters) > 0 {
				break
			}
			inbox.Of(s.ID).Pop(tx)
			as.handOver(tx, d.Number, letter.Claim, p, c.Tracked)
			mail.Letters = append(mail.Letters, letter)
		}
		if mail.Left = inbox.Of(s.ID).Len(tx); mail.Left > 0 {
			as.cfg.Inboxes.RequestTurn(tx, s.ID)
		}
		return mail, nil
	})
}

// Progress records what a program says of its tracked claim. A report on any other is a repeat, or
// comes after a person's cancel, and changes nothing.
func (as *Sessions) Progress(ref string, p api.Progress) error {
	var end inbox.Ending
	switch p.State {
	case api.Delivered, api.Running:
	case api.Done, api.Handed:
		end = inbox.Ending{State: p.State, Detail: p.Detail}
	case api.Failed:
		end = inbox.Ending{State: p.State, Detail: cmp.Or(p.Detail, "the turn failed; the session's program says why")}
	case api.Interrupted:
		end = inbox.Interrupted(cmp.Or(usertext.Excerpt(p.Detail, api.MaxDetail/2), "the turn was stopped in the session's program"))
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
		case p.State == api.Delivered && d.State == api.Running:
			return api.Errorf(api.Conflict, "the claim was reported running, so it can't go back; report it interrupted")
		case p.State == api.Delivered:
			as.takeBack(tx, s, d)
		case p.State == api.Running && d.State == api.Running:
		case p.State == api.Running:
			as.noteSource(tx, d) // the user may have typed since the claim, and before the model read it
			as.cfg.Inboxes.Set(tx, d, api.Running, p.Detail)
		default:
			if p.State == api.Handed {
				as.noteSource(tx, d)
			}
			changeHandover(tx, s.ID, func(h *handover) { h.At, h.Over = time.Now(), p.State != api.Handed })
			err = as.cfg.Inboxes.Finish(tx, s.ID, end)
		}
		as.cfg.Inboxes.RequestTurn(tx, s.ID)
		return err
	})
}
