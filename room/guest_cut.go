package room

import (
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// thread.go says which messages a guest reads. What it is shown of them is built here field by field, so that a field
// which is added to a shape stays in the room.

// errUnseen is the same whether or not the room has the message.
func errUnseen(what, id string) error {
	return api.Errorf(api.NotFound, "this pass has no %s %q; a guest knows only its own posts and the replies to them, by their whole ids",
		what, usertext.Excerpt(id, api.MaxName))
}

func (v visit) message(id string) (timeline.Message, error) {
	m, ok := v.timeline().MessageByID(id)
	if !ok || !v.sees(m) {
		return timeline.Message{}, errUnseen("message", id)
	}
	return m, nil
}

func (v visit) outcome(id string, after uint64) (api.Outcome, error) {
	if m, _ := v.timeline().MessageByID(id); !v.owns(m) {
		return api.Outcome{}, errUnseen("post", id)
	}
	o, err := v.reader().OutcomeAmong(timeline.OutcomeRequest{Message: id, After: after}, v.sees)
	cut := api.Outcome{
		Message: v.cutMessage(o.Message), Replies: []api.Message{}, More: o.More, Waiting: v.cutDeliveries(o.Waiting),
		Settled: o.Settled, OK: o.OK, Cursor: o.Cursor,
	}
	for _, reply := range o.Replies {
		cut.Replies = append(cut.Replies, v.cutMessage(reply))
	}
	return cut, err
}

func (v visit) task(id string) (api.Task, error) {
	if offer, _, ok := v.timeline().TaskSteps(id); !ok || !v.owns(offer) {
		return api.Task{}, errUnseen("task", id)
	}
	page, err := v.reader().Tasks(timeline.TasksRequest{ID: id})
	if err != nil {
		return api.Task{}, err
	}
	t := page.Tasks[0]
	cut := api.Task{
		ID: t.ID, Seq: t.Seq, State: t.State, Text: t.Text, Files: t.Files, Offerer: t.Offerer, Assignee: v.cutMember(t.Assignee),
		Result: t.Result, Stuck: t.Stuck, Stopping: t.Stopping, Unreported: t.Unreported, Answer: t.Answer, Cursor: t.Cursor,
	}
	if t.Delivery != nil && v.knows(t.Delivery.To) {
		cut.Delivery = new(v.cutDelivery(*t.Delivery))
	}
	for _, e := range t.History {
		cut.History = append(cut.History, api.TaskEvent{
			Seq: e.Seq, Message: e.Message, At: e.At, Action: e.Action, By: v.cutMember(e.By), Assignee: v.cutMember(e.Assignee),
			Text: e.Text, Files: e.Files, Withdrawn: e.Withdrawn,
		})
	}
	switch _, held := v.timeline().HeldReport(t.ID, t.Assignee.ID); {
	case !t.State.Open():
	case held && !t.Stuck:
		cut.Detail = "its report waits for a person's approval"
	case t.Unreported:
		cut.Detail = "its turn ended without a report"
	case t.Stuck && t.Delivery != nil && !t.Delivery.State.Open():
		cut.Detail = "its delivery ended as " + string(t.Delivery.State) + "; the room's members can see why"
	case t.Stuck:
		cut.Detail = "its assignee is archived, or no longer in the room"
	case t.Delivery != nil:
		cut.Detail = v.cutDelivery(*t.Delivery).Detail
	}
	return cut, nil
}

func (v visit) knows(member string) bool {
	return member == v.pass.Guest.ID || slices.Contains(v.pass.To, member)
}

// cutMember leaves only the kind of a member that the pass doesn't name.
func (v visit) cutMember(m api.Member) api.Member {
	switch {
	case m.ID == v.pass.Guest.ID:
		return m
	case v.knows(m.ID):
		return api.Member{ID: m.ID, Alias: m.Alias, Kind: m.Kind, Node: api.NodeRef{Name: m.Node.Name}, State: m.State}
	}
	return api.Member{Alias: "another member", Kind: m.Kind, Node: api.NodeRef{Name: "its node"}, State: api.MemberActive}
}

func (v visit) cutMessage(m api.Message) api.Message {
	cut := api.Message{
		ID: m.ID, Seq: m.Seq, State: m.State, Author: v.cutMember(m.Author), Content: m.Content, SentAt: m.SentAt, Automatic: m.Automatic,
		Thread:     m.Thread,
		Mentions:   slices.DeleteFunc(append([]string{}, m.Mentions...), func(id string) bool { return !v.knows(id) }),
		Deliveries: v.cutDeliveries(m.Deliveries),
	}
	if _, unseen := v.message(m.ReplyTo); unseen == nil {
		cut.ReplyTo = m.ReplyTo
	}
	if t := m.Task; t != nil {
		cut.Task = &api.TaskStep{ID: t.ID, Action: t.Action, State: t.State, Assignee: v.cutMember(t.Assignee)}
	}
	return cut
}

func (v visit) cutDeliveries(all []api.Delivery) []api.Delivery {
	cut := []api.Delivery{}
	for _, d := range all {
		if v.knows(d.To) {
			cut = append(cut, v.cutDelivery(d))
		}
	}
	return cut
}

// cutDelivery has words of its own for the detail, which may name an approval, a command, a path or a node.
func (v visit) cutDelivery(d api.Delivery) api.Delivery {
	cut := api.Delivery{To: d.To, Alias: d.Alias, State: d.State, Since: d.Since}
	asks := func(a api.Approval) bool { return a.Session == d.To }
	switch m, present := v.timeline().Member(d.To); {
	case d.Detail == timeline.NoReply:
		cut.Detail = d.Detail
	case d.State.Open() && present && v.role().absence(m.Node.ID) != "":
		cut.Detail = "its node is away"
	case d.State.Open() && strings.HasPrefix(d.Detail, api.WhyPaused):
		cut.Detail = api.WhyPaused
	case d.State == api.Held, d.State == api.Running && slices.ContainsFunc(v.timeline().Approvals(), asks):
		cut.Detail = "waiting for a person's approval"
	}
	return cut
}
