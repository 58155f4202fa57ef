package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"html/template"
	"net/http"
	"slices"

	"dshnode/node/api"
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
	Path          []taskStep
	Folded        int // steps left out of Path
	Waits         []card
	Receipts      []receipt
	Mine          bool         // the person has it
	Cancellable   bool         // by the person
	Others        []api.Member // whom the person could hand it to
	After         uint64       // the seq of its last step
}

type taskStep struct {
	api.TaskEvent
	Withdrawable bool
}

// Moves reports whether the step gave the task to somebody.
func (s taskStep) Moves() bool { return s.Action == api.Offer || s.Action == api.Hand }

// Look is the state that the card's chip shows. One that is stuck must not look as if it were in hand.
func (t task) Look() string {
	if t.Stuck {
		return "stuck"
	}
	return string(t.State)
}

func (s *site) taskCard(f *frame, in scene, t api.Task, whole bool) *task {
	acts := t.State.Open() && in.room.State != api.RoomRevoked
	t.Detail = withoutCommand(t.Detail)
	c := &task{
		Task: t, Room: in.room.ID, Body: s.format(f, t.Text, nil), Outcome: s.format(f, t.Result, nil),
		Mine:        acts && t.Assignee.ID == f.Self.ID,
		Cancellable: acts && (t.Offerer.ID == f.Self.ID || in.room.Role == api.Owner),
	}
	var gave string
	for i, e := range t.History {
		e.At, e.Text = f.Local(e.At), excerpt(e.Text)
		step := taskStep{e, e.Text != "" && in.mayWithdraw(f, e.By)}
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
		if waits := f.card(a); waits.Mine || a.Node.ID != f.Self.ID { // or else it is decided, and the room has yet to hear
			waits.Within = t.ID
			c.Waits = append(c.Waits, waits)
		}
	}
	if t.Delivery != nil && t.State.Open() {
		d := *t.Delivery
		d.Detail = "" // the task's own says as much
		c.Receipts = receipts(f, api.Message{ID: gave, Deliveries: []api.Delivery{d}}, in)
	}
	if c.Mine {
		c.Others = slices.DeleteFunc(slices.Clone(in.room.Members), func(m api.Member) bool {
			return m.ID == f.Self.ID || m.State == api.MemberArchived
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
// ending keeps a line, since the card may be far above, and so does the row that the window ends on.
func (s *site) foldTasks(f *frame, in scene, t *timeline, tasks map[string]api.Task) {
	var rows []row
	shown := map[string]bool{}
	for i, r := range t.Rows {
		if r.Message == nil || r.Message.Task == nil || tasks[r.Message.Task.ID].ID == "" {
			rows = append(rows, r)
			continue
		}
		m, whole := r.Message, tasks[r.Message.Task.ID]
		r.Message = nil
		switch {
		case !shown[whole.ID]:
			shown[whole.ID], r.Task = true, s.taskCard(f, in, whole, false)
			r.Task.Row = r.Seq
		case !m.Task.State.Open() || t.Newer && i == len(t.Rows)-1:
			m.Quote = &quote{Seq: whole.Seq, Text: excerpt(api.Excerpt(whole.Text, titleBytes))}
			r.Step = m
		default:
			continue
		}
		rows = append(rows, r)
	}
	t.Rows = rows
	if len(rows) > 0 && rows[len(rows)-1].Task != nil { // its approvals are in sight already
		t.Open = slices.DeleteFunc(t.Open, func(open card) bool {
			return slices.ContainsFunc(rows[len(rows)-1].Task.Waits, func(c card) bool { return c.ID == open.ID })
		})
	}
}

type tasksView struct {
	api.Room
	Open, Ended []*task
	Stale       bool
	Older       uint64 // where the next page starts, if there is one
	Partial     bool   // this is not the newest page
}

// tasks shows a page of a room's tasks or, with the parameter "task", one with all of its steps.
func (s *site) tasks(r *http.Request, f *frame) (any, error) {
	ctx, query := r.Context(), r.URL.Query()
	room, err := s.enter(r, f)
	if err != nil {
		return nil, err
	}
	in, err := s.scene(ctx, room)
	if err != nil {
		return nil, err
	}
	page, one := api.TaskPage{Tasks: make([]api.Task, 1)}, query.Has("task")
	if one {
		page.Tasks[0], err = s.node.Task(ctx, room.ID, query.Get("task"), api.Follow{})
	} else {
		page, err = s.node.Tasks(ctx, room.ID, seq(query, "before"))
	}
	if err != nil {
		return nil, err
	}
	v := tasksView{Room: room, Partial: one || query.Has("before")}
	if page.More {
		v.Older = page.Cursor
	}
	for _, t := range page.Tasks {
		if v.Stale = t.Stale; t.State.Open() {
			v.Open = append(v.Open, s.taskCard(f, in, t, one))
		} else {
			v.Ended = append(v.Ended, s.taskCard(f, in, t, one))
		}
	}
	return v, nil
}

func (s *site) offer(ctx context.Context, f form) (outcome, error) {
	if len(f.Values["mention"]) != 1 {
		return outcome{Error: f.say("composer.task.whom")}, nil
	}
	return done(s.node.Step(ctx, f.Get("to"), api.TaskRequest{Action: api.Offer, To: f.Get("mention"), Text: f.Get("text"), Key: f.Get("key")}))
}

// step makes its key from the whole form, which names the last step that the card showed. Sending
// the same form again therefore takes the step once.
func (s *site) step(ctx context.Context, f form) (outcome, error) {
	sum := sha256.Sum256([]byte(f.Encode()))
	t, err := s.node.Step(ctx, f.Get("room"), api.TaskRequest{
		Action: api.TaskAction(f.Get("step")), Task: f.Get("task"), To: f.Get("to"), Text: typed(f.Get("text")), Key: fmt.Sprintf("%x", sum[:16]),
	})
	if t.Queued {
		return outcome{Notice: f.say("message.queued")}, err
	}
	return outcome{}, err
}
