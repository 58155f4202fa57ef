package bridge

import (
	"time"

	"dshnode/bridge/catalog"
	"dshnode/node/api"
	"dshnode/node/store"
)

// ResumeWithLimit gives a session another limit of tokens, or with 0 none, and resumes it. A worker's limit is its
// lead's. The others who share it go on too, unless something else has paused them.
func (b *Bridge) ResumeWithLimit(ref string, maxTokens int64) (api.Session, error) {
	if err := checkMaxTokens(maxTokens); err != nil {
		return api.Session{}, err
	}
	return store.Write(b.cfg.Store, func(tx *store.Tx) (api.Session, error) {
		s, err := catalog.Find(tx, ref)
		if err != nil {
			return api.Session{}, err
		}
		payer := catalog.Payer(tx, s)
		if spent := catalog.Spent(tx, payer.ID); maxTokens != 0 && maxTokens <= spent {
			return api.Session{}, api.Errorf(api.Invalid, "%d tokens are spent already, and the limit counts those too; give a higher one, or 0 for none", spent)
		}
		payer.MaxTokens, payer.Exhausted = maxTokens, time.Time{}
		catalog.Save(tx, payer)
		b.inboxes.Resume(tx, s.ID)
		for _, member := range catalog.PaidBy(tx, payer.ID) {
			b.inboxes.HoldChanged(tx, member.ID)
		}
		s, _ = catalog.Load(tx, s.ID)
		return b.describe(tx, s), nil
	})
}

func checkMaxTokens(n int64) error {
	if n < 0 || n > api.MaxCount {
		return api.Errorf(api.Invalid, "%d can't be a limit of tokens; give a number such as 500000, or 0 for none", n)
	}
	return nil
}

// exhausted tells the person once for a whole team: of its lead, unless that is archived.
func (b *Bridge) exhausted(tx *store.Tx, payer, spender string) {
	for _, id := range []string{payer, spender} {
		if s, _ := catalog.Load(tx, id); !s.Archived && b.cfg.Paused != nil {
			b.cfg.Paused(tx, b.describe(tx, s))
			return
		}
	}
}
