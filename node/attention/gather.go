package attention

import (
	"cmp"
	"slices"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
)

// gather returns this node's items, dismissed or not, in no order and with no command.
func (in *Inbox) gather() ([]api.InboxItem, error) {
	approvals, err := in.cfg.Desk.List()
	if err != nil {
		return nil, err
	}
	sessions, err := in.cfg.Bridge.List(false)
	if err != nil {
		return nil, err
	}
	retryable, err := in.cfg.Bridge.AllRetryable()
	if err != nil {
		return nil, err
	}
	var items, failures []api.InboxItem
	for _, r := range retryable {
		failures = append(failures, in.failure(r))
	}
	err = in.cfg.Store.View(func(tx *store.Tx) error {
		for _, a := range approvals {
			if in.manager != "" && approval.Against(tx, a.ID) == in.manager {
				continue
			}
			items = append(items, api.InboxItem{
				Kind: api.InboxApproval, Approval: a.ID, Node: a.Node, RoomID: a.Room, Room: in.cfg.Rooms.NameOf(tx, a.Room),
				From: api.Member{Alias: a.Requester}, Detail: a.Capability, Since: a.Asked, Until: a.ExpiresAt, Futile: a.Futile,
			})
		}
		others := in.cfg.Rooms.Waiting(tx, func(m api.Member) bool { return in.personOrScript(tx, m) })
		items = slices.Concat(items, in.pauses(tx, sessions), in.cfg.Bridge.Direct.Unread(tx), merge(others, in.stalls(tx), failures))
		items = append(items, in.cfg.Losses(tx)...)
		for i, it := range items { // a stored one has the name of its time
			items[i].Room = cmp.Or(in.cfg.Rooms.NameOf(tx, it.RoomID), it.Room)
		}
		return nil
	})
	items = in.reconcile(items, retryable)
	for i, it := range items {
		items[i] = describe(it)
	}
	return items, err
}

// reconcile gives this node's sessions the last word on their own deliveries: whether one can be retried,
// and whether somebody stopped it on purpose.
func (in *Inbox) reconcile(items []api.InboxItem, retryable []api.Retryable) []api.InboxItem {
	own := map[store.Key]api.Retryable{}
	for _, r := range retryable {
		own[keyOf(in.failure(r))] = r
	}
	for i, it := range items {
		if it.To.Node.ID == in.cfg.Self.ID {
			_, items[i].Retry = own[keyOf(it)]
		}
	}
	return slices.DeleteFunc(items, func(it api.InboxItem) bool { return it.Kind == api.InboxDelivery && own[keyOf(it)].OnPurpose() })
}

func (in *Inbox) personOrScript(tx *store.Tx, m api.Member) bool {
	if m.Node.ID != in.cfg.Self.ID || m.Kind == api.KindPerson {
		return m.ID == in.cfg.Self.ID
	}
	s, _ := in.cfg.Bridge.Session(tx, m.ID)
	return s.Engine == api.ExecEngine
}

// pauses returns an item for each pause of these sessions, which are oldest first. A team that has spent its tokens has one
// remedy, and so one item: its lead's or, if that is archived, its oldest worker's.
func (in *Inbox) pauses(tx *store.Tx, sessions []api.Session) (items []api.InboxItem) {
	teams := map[string]int{} // by payer, the place in items
	for _, s := range sessions {
		if s.Paused == nil {
			continue
		}
		if s.Paused.Tokens {
			lead, _ := in.cfg.Bridge.Session(tx, s.StartedBy)
			payer := cmp.Or(lead.ID, s.ID)
			if i, listed := teams[payer]; listed {
				items[i].Detail = s.Paused.Reason // a worker's speaks of the team
				continue
			}
			teams[payer] = len(items)
		}
		items = append(items, in.pausedItem(s))
	}
	return items
}

func (in *Inbox) pausedItem(s api.Session) api.InboxItem {
	it := api.InboxItem{
		Kind: api.InboxPaused, To: member(in.cfg.Self, s.ID, s.Title), Since: s.Paused.Since, Until: s.Paused.Until, Detail: s.Paused.Reason,
		ByHand: !s.Paused.Tokens && !s.Paused.Limit,
	}
	if s.Paused.Tokens {
		it.MaxTokens = s.Spent + s.MaxTokens
	}
	return it
}

func member(node api.NodeRef, session, title string) api.Member {
	return api.Member{ID: session, Alias: title, Kind: api.KindSession, Node: node, State: api.MemberActive}
}

// failure returns the facts of a message that one of this node's own sessions could run again.
func (in *Inbox) failure(r api.Retryable) api.InboxItem {
	it := api.InboxItem{
		Kind: api.InboxDelivery, Message: r.ID, Seq: r.Seq, From: r.From, To: member(in.cfg.Self, r.Session, r.Title),
		State: r.State, Detail: r.Detail, Since: r.Since,
	}
	if r.Room != nil {
		it.Room, it.RoomID = r.Room.Name, r.Room.ID
	}
	return it
}

// merge joins lists that may tell of the same failure. The first to have it decides, and a task has one item,
// for its latest standstill, which also stands for the failure of each of its deliveries.
func merge(inRooms, stalls, failures []api.InboxItem) (items []api.InboxItem) {
	var (
		told  = map[store.Key]bool{}
		tasks = map[string]int{} // a task's place in items
	)
	isTask := func(it api.InboxItem) bool { return it.Kind == api.InboxTask }
	all := slices.Concat(inRooms, failures, stalls)
	for _, it := range all {
		if !isTask(it) {
			continue
		}
		told[keyOf(it)] = true
		if i, seen := tasks[it.Task]; !seen {
			tasks[it.Task], items = len(items), append(items, it)
		} else if it.Seq > items[i].Seq {
			items[i] = it
		}
	}
	for _, it := range slices.DeleteFunc(all, isTask) {
		if it.Kind != api.InboxDelivery || !told[keyOf(it)] {
			told[keyOf(it)], items = true, append(items, it)
		}
	}
	return items
}
