package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const (
	recentSteps = 4  // of a task's steps, a card shows this many of the newest, and every handover
	titleBytes  = 80 // of a task's text, in a line about it
)

// task is a task's card.
type task struct {
	api.Task
	Room          string
	Row           uint64 // its place in a timeline, if it stands in one
	Body, Outcome template.HTML
	Attached      []attachment // to its offer
	Path          []taskStep
	Folded        int // steps left out of Path
	Waits         []card
	Receipts      []receipt
	Mine          bool         // the person has it
	Cancellable   bool         // by the person
	Others        []api.Member // whom the person could hand it to
	After         uint64       // the seq of its last step
	members       map[string]api.Member
}

type taskStep struct {
	api.TaskEvent
	Withdrawable bool
	Attached     []attachment
}

// Cut reports whether it may have only the start of its text.
func (s taskStep) Cut() bool { return strings.HasSuffix(s.Text, "…") }

// Moves reports whether the step gave the task to somebody.
func (s taskStep) Moves() bool { return s.Action == api.Offer || s.Action == api.Hand }

// Alias names a member of the room, or gives the id of one who has left.
func (t task) Alias(id string) string { return cmp.Or(t.members[id].Alias, id) }

// Look is the state that the card's chip shows. One that is stuck must not look as if it were in hand.
func (t task) Look() string {
	switch {
	case t.Queued:
		return string(api.Queued)
	case t.Stuck:
		return "stuck"
	}
	return string(t.State)
}

func (s *site) taskCard(f *frame, in scene, t api.Task, whole bool) *task {
	acts := t.State.Open() && in.room.State != api.RoomRevoked
	t.Assignee.Node = f.named(t.Assignee.Node)
	c := &task{
		Task: t, Room: in.room.ID, Body: s.format(f, t.Text, nil), Outcome: s.format(f, t.Result, nil),
		Attached:    in.attachments(f, t.ID, t.Files),
		members:     in.members,
		Mine:        acts && t.Assignee.ID == f.Self.ID,
		Cancellable: acts && (t.Offerer.ID == f.Self.ID || f.Rules(in.room)),
	}
	var gave string
	for i, e := range t.History {
		if e.At = f.Local(e.At); !whole {
			e.Text = strings.Join(strings.Fields(e.Text), " ")
		}
		step := taskStep{TaskEvent: e, Withdrawable: (e.Text != "" || len(e.Files) > 0) && !e.Withdrawing && in.mayWithdraw(f, e.By)}
		switch {
		case e.Action != api.Offer && !e.Withdrawing:
			step.Attached = in.attachments(f, e.Message, e.Files)
		case e.Action == api.Offer && e.Withdrawing:
			c.Attached = nil
		}
		if c.After = e.Seq; step.Moves() {
			gave = e.Message
		}
		if e.Action == api.Offer || i == len(t.History)-1 && t.Result != "" {
			step.Text = "" // the card has it in full
		}
		if whole || step.Moves() || i >= len(t.History)-recentSteps {
			c.Path = append(c.Path, step)
		} else {
			c.Folded++
		}
	}
	for _, a := range t.Approvals {
		if waits := f.card(a); waits.Mine || a.Node.ID != f.Self.ID && waits.State == api.ApprovalOpen { // or else it is decided, and the room has yet to hear
			waits.Within = t.ID
			c.Waits = append(c.Waits, waits)
		}
	}
	if t.Delivery != nil && (t.State.Open() || t.Delivery.State.Open()) {
		d := *t.Delivery
		d.Detail = "" // the task's own says as much
		c.Receipts = receipts(f, api.Message{ID: gave, Deliveries: []api.Delivery{d}}, in)
	}
	if c.Mine {
		c.Others = slices.DeleteFunc(slices.Clone(in.room.Members), func(m api.Member) bool {
			return m.ID == f.Self.ID || m.State == api.MemberArchived || m.Kind == api.KindGuest
		})
	}
	return c
}

// tasksOf returns the tasks that messages are steps of, by id. One that can't be fetched is left
// out, and its steps are then shown as messages.
func (s *site) tasksOf(ctx context.Context, room string, messages []api.Message) map[string]api.Task {
	var wanted []string
	for _, m := range messages {
		if m.Task != nil && m.Seq != 0 && !slices.Contains(wanted, m.Task.ID) {
			wanted = append(wanted, m.Task.ID)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	found := map[string]api.Task{}
	newest, _ := s.node.Tasks(ctx, room, 0) // usually all that is wanted, in one call
	for _, t := range newest.Tasks {
		found[t.ID] = t
	}
	ctx, cancel := context.WithTimeout(ctx, quotePatience)
	defer cancel()
	for _, id := range wanted {
		if _, ok := found[id]; ok {
			continue
		}
		if t, err := s.node.Task(ctx, room, id, api.Follow{}); err == nil {
			found[id] = t
		}
	}
	return found
}

// foldTasks gives each task one card, in the row of its first step in the window. Of the others, an
// ending keeps a line, since the card may be far above. So do a mention of the person, and the row that
// the window ends on. The step at hit, which a search has led to, stays a message.
func (s *site) foldTasks(f *frame, in scene, t *timeline, tasks map[string]api.Task, hit uint64) {
	var rows []row
	shown := map[string]bool{}
	for i, r := range t.Rows {
		if r.Message == nil || r.Message.Task == nil || tasks[r.Message.Task.ID].ID == "" || r.Seq == hit && r.Message.Task.Action != api.Offer {
			rows = append(rows, r)
			continue
		}
		m, whole := r.Message, tasks[r.Message.Task.ID]
		r.Message = nil
		switch {
		case !shown[whole.ID]:
			shown[whole.ID], r.Task = true, s.taskCard(f, in, whole, false)
			r.Task.Row = r.Seq
		case !m.Task.State.Open() || m.CallsMe || t.Newer && i == len(t.Rows)-1:
			m.Quote = &quote{Seq: whole.Seq, Text: excerpt(usertext.Excerpt(gist(whole.Text, whole.Files), titleBytes))}
			r.Step = m
		default:
			continue
		}
		rows = append(rows, r)
	}
	t.Rows = rows
	if len(rows) > 0 && rows[len(rows)-1].Task != nil { // its approvals are in sight already
		t.Open = slices.DeleteFunc(t.Open, func(open card) bool {
			return hasCard(rows[len(rows)-1].Task.Waits, open.ID)
		})
	}
}

// step makes its key from the whole form, which names the last step that the card showed. Sending
// the same form again therefore takes the step once.
func (s *site) step(ctx context.Context, f form) (outcome, error) {
	attach, err := f.attached()
	if err != nil {
		return outcome{}, err
	}
	sum := sha256.Sum256([]byte(f.Encode()))
	return done(s.node.On(f.Get("on")).Step(ctx, f.Get("room"), api.TaskRequest{
		Action: api.TaskAction(f.Get("step")), Task: f.Get("task"), To: f.Get("to"), Text: typed(f.Get("text")), Key: fmt.Sprintf("%x", sum[:16]),
		As: f.Get("as"), Attach: attach,
	}))
}
