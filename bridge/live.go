package bridge

import (
	"cmp"
	"slices"
	"strings"

	"dshnode/bridge/catalog"
	"dshnode/bridge/inbox"
	"dshnode/bridge/transcript"
	"dshnode/node/api"
	"dshnode/node/store"
)

// Live describes the sessions that can take a turn or are in one, oldest first. Of a room it gives only the id, and
// of the node nothing.
func (b *Bridge) Live(tx *store.Tx) []api.LiveSession {
	all := catalog.All(tx)
	slices.SortStableFunc(all, func(x, y catalog.Session) int { return x.Created.Compare(y.Created) })
	asked, checkouts, unscrubbed := b.awaitedApprovals(tx), catalog.Checkouts{}, transcript.Unscrubbed(tx)
	var list []api.LiveSession
	for _, s := range all {
		if !s.Closed && (!s.Archived || catalog.ActivityOf(tx, s.ID).Running != 0) {
			l := b.live(tx, s, asked[s.ID])
			l.SharesWith, l.LastDid = checkouts.SharedWith(tx, s), transcript.LastDeed(tx, s.ID, unscrubbed)
			list = append(list, l)
		}
	}
	return list
}

// awaitedApprovals returns, by session, the oldest approval that holds up its turn or, failing that, its mail or a write.
func (b *Bridge) awaitedApprovals(tx *store.Tx) map[string]api.Approval {
	asked := map[string]api.Approval{}
	for _, r := range slices.Backward(b.cfg.Approvals.Open(tx)) {
		holdsUp := slices.Contains([]api.ApprovalKind{api.AskWrite, api.AskSend, api.AskBudget}, r.Kind)
		if r.Kind == api.AskPermission || holdsUp && asked[r.Session].Kind != api.AskPermission {
			asked[r.Session] = r.Approval
		}
	}
	return asked
}

func (b *Bridge) live(tx *store.Tx, s catalog.Session, asked api.Approval) api.LiveSession {
	view, a := b.outline(tx, s), catalog.ActivityOf(tx, s.ID)
	lead, _ := catalog.Load(tx, s.Lead)
	l := api.LiveSession{
		ID: s.ID, Title: s.Title, State: api.LiveState(view.State), Usage: view.Usage, Since: view.LastActive.UTC(),
		Inbox: view.Inbox, Engine: cmp.Or(string(s.Program), s.Engine),
		Workspace: s.Workspace, Branch: view.Branch, StartedBy: s.Lead, Lead: lead.Title,
		MaxTokens: view.MaxTokens, Spent: view.Spent, Uncounted: view.Uncounted,
	}
	work := inbox.Running(tx, s.ID)
	if work != nil {
		l.Since = cmp.Or(a.Started, l.Since).UTC()
	} else if view.Inbox > 0 {
		work = inbox.MustLoad(tx, inbox.Of(s.ID).Front(tx))
	}
	if work != nil && work.Wake.Room != nil {
		l.RoomID = work.Wake.Room.ID
		if q := work.Wake.Question(); q != nil {
			if l.Task = q.Task; q.Task == q.ID {
				l.TaskSeq = q.Seq
			}
		}
	}
	if s.Archived {
		l.State = api.LiveRunning
	}
	switch {
	case asked.Kind == api.AskPermission || asked.ID != "" && work == nil && l.State != api.LiveRunning && view.Paused == nil:
		l.State, l.Since, l.Approval = api.LiveWaiting, asked.Asked.UTC(), asked.ID
		l.WaitingFor = "approval " + asked.ID + ": " + asked.Capability
	case l.State == api.LivePaused:
		l.Paused, l.Since, l.WaitingFor = view.Paused, view.Paused.Since, endOfPause(*view.Paused)
	case work != nil:
		if l.WaitingFor = b.obstacle(tx, s, work); l.WaitingFor != "" {
			l.State, l.Since = api.LiveWaiting, view.LastActive.UTC()
			if taken := work.TakenAt(); taken.After(l.Since) {
				l.Since = taken.UTC()
			}
		}
	}
	return l
}

func endOfPause(p api.Pause) string {
	switch {
	case p.Tokens:
		return "a higher limit of tokens"
	case p.Limit:
		return "the end of a usage limit"
	}
	return "a person to resume it"
}

// obstacle names what keeps a session that is not paused from its running or next delivery, or is empty.
func (b *Bridge) obstacle(tx *store.Tx, s catalog.Session, d *inbox.Delivery) string {
	_, draining := b.inboxes.Draining()
	switch queued := d.State == api.Delivered; {
	case queued && draining:
		return "its node to restart"
	case queued && catalog.ActivityOf(tx, s.ID).Resetting:
		return "its reset"
	case d.Fetching != "":
		why, _, _ := strings.Cut(d.Fetching, "; ")
		return "its files: " + why
	case !s.Attached() && b.Managed.WaitsForPlace(d):
		return "a place among the running turns"
	}
	return ""
}
