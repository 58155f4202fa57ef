package approval

import (
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	maxRecent  = 50
	keptDetail = 4 << 10 // bytes
)

// remains returns what is stored of an approval that has ended. The person may still want to see which
// command or direct message it was. Other details quote posts, which must stay erasable.
func (r Record) remains() Record {
	kept := r
	kept.Approval = r.Public()
	if r.Kind == api.AskPermission {
		kept.Subject = ""
	}
	if r.Kind == api.AskPermission || r.Kind == api.AskSend {
		kept.Detail, kept.Workspace = usertext.Excerpt(r.Detail, keptDetail), r.Workspace
	}
	if r.State == api.ApprovalAllowed {
		kept.Rule = usertext.Excerpt(r.Rule, keptDetail)
	}
	return kept
}

// listAsEnded makes an approval the newest of the recent ones. The one that it pushes out loses its detail.
func listAsEnded(tx *store.Tx, id string) {
	if list := recent(tx, maxRecent); len(list) == maxRecent {
		dropDetail(tx, list[maxRecent-1].ID)
	}
	tx.Put(ended.Num(uint64(time.Now().UnixNano())).Str(id), id)
}

func dropDetail(tx *store.Tx, id string) {
	if r, _ := store.Get[Record](tx, records.Str(id)); r.Detail != "" {
		r.Approval = r.Public()
		tx.Put(records.Str(id), r)
		tx.Notify(api.TopicApproval, id)
	}
}

// Forget drops the details of a room's ended approvals, since a command may quote a text that is being erased.
func (b *Book) Forget(tx *store.Tx, room string) {
	for _, r := range recent(tx, maxRecent) {
		if r.Room == room {
			dropDetail(tx, r.ID)
		}
	}
}

// ForgetSession cancels a deleted session's open approvals and drops the details of its ended ones. It reports whether it has
// finished. A question about a budget stays open, since it may hold what others are to get.
func (b *Book) ForgetSession(tx *store.Tx, session string) bool {
	for _, r := range b.Open(tx) {
		if tx.Full() {
			return false
		}
		if r.Session == session && r.Kind != api.AskBudget {
			b.Cancel(tx, r.ID)
		}
	}
	for _, r := range recent(tx, maxRecent) {
		if r.Session == session {
			dropDetail(tx, r.ID)
		}
	}
	return true
}

// recent returns the approvals that ended last, newest first.
func recent(tx *store.Tx, most int) []Record {
	var list []Record
	for key, id := range store.Scan[string](tx, store.Range{Prefix: ended, Reverse: true}) {
		r, _ := store.Get[Record](tx, records.Str(id))
		nanos, _ := key.CutNum()
		r.EndedAt = time.Unix(0, int64(nanos)).UTC()
		if list = append(list, r); len(list) == most {
			break
		}
	}
	return list
}

// About returns a session's open approvals, oldest first, and then its recent ones.
func (b *Book) About(session string) ([]api.Approval, error) {
	return store.Read(b.store, func(tx *store.Tx) ([]api.Approval, error) {
		list := []api.Approval{}
		for _, r := range slices.Concat(b.Open(tx), recent(tx, maxRecent)) {
			if r.Session == session {
				list = append(list, r.Approval)
			}
		}
		return list, nil
	})
}

// Recent returns the approvals that ended last, this node's and its peers', newest first.
func (d *Desk) Recent() ([]api.Approval, error) {
	own, err := store.Read(d.book.store, func(tx *store.Tx) ([]Record, error) { return recent(tx, maxRecent), nil })
	list := []api.Approval{}
	for _, r := range own {
		list = append(list, r.Approval)
	}
	list = append(list, d.ofPeers(false)...)
	slices.SortStableFunc(list, func(x, y api.Approval) int { return y.EndedAt.Compare(x.EndedAt) })
	return list[:min(len(list), maxRecent)], err
}
