package timeline

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const maxHistory = 200 // steps of one task that are shown

// TasksRequest asks for one task, or for a page of them.
type TasksRequest struct {
	ID     string         `json:"id,omitempty"`
	Before uint64         `json:"before,omitempty"`
	Only   api.TaskFilter `json:"only,omitempty"`
	// Threads, if it is set, leaves out the tasks that were offered anywhere else.
	Threads api.Threads `json:"threads,omitempty"`
}

// Tasks answers the request, with the newest tasks first.
func (r Reader) Tasks(req TasksRequest) (api.TaskPage, error) {
	var page api.TaskPage
	if req.ID != "" {
		offer, last, ok := r.TaskSteps(req.ID)
		if !ok || !req.Threads.Admit(offer.Thread.Post) {
			return page, NoSuchTask(req.ID)
		}
		page.Tasks = []api.Task{r.task(offer, last)}
		return page, nil
	}
	rows, size := store.Range{Prefix: r.key(tasks), Reverse: true}, 0
	if req.Before != 0 {
		rows.From = rows.From.Num(req.Before - 1)
	}
	offers, all := r.offersOf(rows, req.Only), r.offersOf(store.Range{Prefix: r.key(tasks)}, req.Only)
	if req.Threads != "" {
		last := r.Head().Last
		offers, all = r.offersIn(req.Threads, cmp.Or(req.Before, last+1)-1, req.Only), r.offersIn(req.Threads, last, req.Only)
	}
	for seq := range offers {
		if page.More = len(page.Tasks) == defaultPage || size > PageBytes; page.More {
			break
		}
		page.Cursor = seq
		m, _ := r.Message(seq)
		if offer, last, ok := r.TaskSteps(m.ID); ok {
			t := r.task(offer, last)
			page.Tasks = append(page.Tasks, t)
			size += TaskWireSize(t)
		}
	}
	if req.Only != "" {
		for range all {
			page.Total++
		}
	}
	return page, nil
}

// TaskWireSize is about the most that a task takes on the wire.
func TaskWireSize(t api.Task) int {
	size := len(t.Text) + len(t.Result) + len(t.Answer) + 3000*len(t.History)
	for _, step := range t.History {
		size += api.Content{Files: step.Files}.Size()
	}
	return size
}

// offersOf yields the seqs of the offers among rows whose tasks a filter selects.
func (v View) offersOf(rows store.Range, only api.TaskFilter) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		floor := v.Head().Floor
		for key, mayBeOpen := range store.Scan[bool](v.tx, rows) {
			seq, _ := key.CutNum()
			selected := seq > floor && (only == "" || (only == api.OpenTasks) == (mayBeOpen && v.isOpen(seq)))
			if selected && !yield(seq) {
				return
			}
		}
	}
}

func (v View) isOpen(offerSeq uint64) bool {
	m, _ := v.Message(offerSeq)
	offer, last, ok := v.TaskSteps(m.ID)
	return ok && TaskState(offer, last).Open()
}

func (r Reader) task(offer, last Message) api.Task {
	t := api.Task{
		ID: offer.ID, Seq: offer.Seq, State: TaskState(offer, last), Text: offer.Text, Files: offer.Files,
		Offerer: r.Renamed(offer.Author), Assignee: r.Renamed(last.Task.Assignee), Cursor: r.Head().Seq,
	}
	tell := func(m Message) {
		if m.Task != nil {
			t.History = append(t.History, api.TaskEvent{
				Seq: m.Seq, Message: m.ID, At: timeOf(m.At), Action: m.Task.Action, By: r.Renamed(m.Author),
				Assignee: r.Renamed(m.Task.Assignee), Text: usertext.Excerpt(m.Text, QuoteBytes), Files: m.Files, Withdrawn: m.Withdrawn(),
			})
		}
	}
	for key := range store.Keys(r.tx, store.Range{Prefix: r.key(steps).Num(offer.Seq), Reverse: true}) {
		if len(t.History) == maxHistory {
			break
		}
		seq, _ := key.CutNum()
		m, _ := r.Message(seq)
		tell(m)
	}
	tell(offer)
	slices.Reverse(t.History)

	gave := cmp.Or(last.Task.Gave, last.Seq)
	if d, ok := r.Delivery(gave, t.Assignee.ID); ok {
		t.Delivery = new(r.showDelivery(d))
	}
	switch {
	case t.State.Open():
		r.explain(&t)
		if q, _ := r.Message(gave); r.whole && t.Delivery != nil && t.Delivery.State == api.Done && !r.InProgress(q, DeliveryRef{}) {
			t.Unreported, t.Answer = true, r.lastAnswer(q).Text
		}
	case last.Task.State.Open():
		t.Detail = "its text was withdrawn"
	default:
		t.Result = last.Text
	}
	if t.State == api.TaskCancelled && t.Delivery != nil {
		explainStop(&t)
	}
	return t
}

// explainStop keeps a cancelled task from looking over while its assignee may be working on.
func explainStop(t *api.Task) {
	switch d := t.Delivery; {
	case d.State.Open():
		t.Stopping, t.Detail = true, fmt.Sprintf("%s has not stopped yet: its delivery is %s (%s)", t.Assignee.Alias, d.State, d.Detail)
	case d.State == api.Handed:
		t.Detail = fmt.Sprintf("%s has been handed the task, and only its own program can stop it", t.Assignee.Alias)
	}
}

// explain says what an open task waits for, so that one which nobody is working on never looks busy.
func (v View) explain(t *api.Task) {
	const remedy = "cancel the task and offer it again"
	for _, a := range v.Approvals() {
		if a.Session == t.Assignee.ID {
			t.Approvals = append(t.Approvals, a)
		}
	}
	who, d := t.Assignee.Alias, t.Delivery
	report, held := v.HeldReport(t.ID, t.Assignee.ID)
	switch m, present := v.Member(t.Assignee.ID); {
	case !present:
		t.Detail, t.Stuck = fmt.Sprintf("%s is no longer in the room; %s", who, remedy), true
	case held:
		t.Detail = fmt.Sprintf("%s's report waits for approval on %s", who, report.Node.Name)
	case d == nil:
		t.Detail = fmt.Sprintf("waiting for %s to report", who)
	case d.State.Open():
		t.Detail = d.Detail
	case m.State == api.MemberArchived:
		t.Detail, t.Stuck = fmt.Sprintf("%s is archived; %s", who, remedy), true
	case d.State == api.Done:
		t.Detail = fmt.Sprintf("%s's turn ended without a report; mention it, or %s", who, remedy)
	case d.State == api.Handed:
		t.Detail = fmt.Sprintf("%s has it, and has not reported", who)
	default:
		t.Detail, t.Stuck = fmt.Sprintf("its delivery to %s ended as %s: %s", who, d.State, d.Detail), true
	}
}
