package mcp

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/usertext"
)

// listedText is how much of a task's text, or of its result, a list shows.
const listedText = 300

// stepFiles is how many bytes the files of one step may take.
const stepFiles = pageBytes / 16

type taskArgs struct {
	Room    string   `json:"room"`
	Action  string   `json:"action"           jsonschema:"offer, accept, progress, hand, done, fail, decline, cancel, show or list"`
	Task    string   `json:"task,omitempty"   jsonschema:"its id"`
	To      string   `json:"to,omitempty"     jsonschema:"a member, for offer and hand"`
	Text    string   `json:"text,omitempty"   jsonschema:"the task, a note, the result or the reason"`
	Before  uint64   `json:"before,omitempty"`
	Files   []string `json:"files,omitempty" jsonschema:"paths to attach"`
	Changes bool     `json:"changes,omitempty" jsonschema:"attach your unpushed git work as a patch"`
}

type task struct {
	ID          string        `json:"id"`
	State       api.TaskState `json:"state"`
	Offerer     string        `json:"offerer,omitempty"`
	Assignee    string        `json:"assignee,omitempty"`
	Detail      string        `json:"detail,omitempty"`
	Stale       bool          `json:"stale,omitempty"`
	Note        string        `json:"note,omitempty"`
	Text        string        `json:"text,omitempty"`
	Result      string        `json:"result,omitempty"`
	WholeText   *readArgs     `json:"chatReadForWholeText,omitempty"`
	WholeResult *readArgs     `json:"chatReadForWholeResult,omitempty"`
	History     []taskEvent   `json:"history,omitempty"`
	Earlier     int           `json:"earlierSteps,omitempty"` // that did not fit
	Warning     string        `json:"warning,omitempty"`
	attached                  // to its offer
}

type taskEvent struct {
	At     string         `json:"at"`
	Action api.TaskAction `json:"action"`
	By     string         `json:"by"`
	To     string         `json:"to,omitempty"`
	Text   string         `json:"text,omitempty"`
	attached
}

// step is what a message does to a task.
type step struct {
	ID       string         `json:"id"`
	Action   api.TaskAction `json:"action"`
	Assignee string         `json:"assignee,omitempty"`
}

func chatTask(ctx context.Context, c *client.Client, a taskArgs) (any, error) {
	switch action := usertext.Fold(a.Action); {
	case action == "list":
		return listTasks(ctx, c, a)
	case action == "" || action != string(api.Offer) && a.Task == "":
		return nil, api.Errorf(api.Invalid, "give an action and, unless it is offer or list, the task's id")
	case action == "show":
		t, err := c.Task(ctx, a.Room, a.Task, api.Follow{})
		return showWholeTask(ctx, c, a.Room, t), err
	default:
		t, err := c.Step(ctx, a.Room, api.TaskRequest{
			Action: api.TaskAction(action), Task: a.Task, To: a.To, Text: a.Text, Attach: api.Attach{Paths: a.Files, Changes: a.Changes},
		})
		shown := showTask(t)
		if t.Queued {
			shown.Note = "The step is stored, and goes on by itself. Don't repeat it."
		} else if action == string(api.Offer) {
			shown.Note = "Its ending wakes you. Don't wait or poll."
		}
		return shown, err
	}
}

func showTask(t api.Task) task {
	return task{
		ID: t.ID, State: t.State, Offerer: t.Offerer.Alias, Assignee: t.Assignee.Alias,
		Detail: usertext.Excerpt(t.Detail, api.MaxDetail), Stale: t.Stale, Warning: t.Warning,
	}
}

// showTaskWithTexts gives the text and the result up to space bytes each, and says where the rest is.
func showTaskWithTexts(room string, t api.Task, space int) task {
	shown := showTask(t)
	shown.Text, shown.Result = fitText(t.Text, space), fitText(t.Result, space)
	shown.attached = showFiles(room, t.ID, t.Files, min(space, stepFiles))
	if shown.Text != t.Text && t.Seq > 0 {
		shown.WholeText = readFrom(room, t.Seq)
	}
	if shown.Result != t.Result && len(t.History) > 0 {
		shown.WholeResult = readFrom(room, t.History[len(t.History)-1].Seq)
	}
	return shown
}

func showWholeTask(ctx context.Context, c *client.Client, room string, t api.Task) task {
	shown := showTaskWithTexts(room, t, pageBytes/4)
	shown.Note = othersWords
	var newestFirst []taskEvent
	for _, e := range slices.Backward(t.History) {
		event := taskEvent{At: e.At.Format(time.RFC3339), Action: e.Action, By: e.By.Alias, Text: e.Text}
		if e.Action == api.Offer || e.Action == api.Hand {
			event.To = e.Assignee.Alias
		}
		if e.Action != api.Offer {
			event.attached = showFiles(room, e.Message, e.Files, stepFiles)
		}
		newestFirst = append(newestFirst, event)
	}
	wanted := []*attached{&shown.attached}
	for i := range fit(newestFirst, pageBytes-len(encode(shown))) {
		wanted = append(wanted, &newestFirst[i].attached)
	}
	addPaths(ctx, c, stepFiles, wanted...)
	shown.History = fit(newestFirst, pageBytes-len(encode(shown))-100)
	slices.Reverse(shown.History)
	shown.Earlier = len(t.History) - len(shown.History)
	return shown
}

func listTasks(ctx context.Context, c *client.Client, a taskArgs) (any, error) {
	page, err := c.Tasks(ctx, a.Room, a.Before)
	result := struct {
		Note  string    `json:"note"`
		Tasks []task    `json:"tasks"`
		Older *taskArgs `json:"older,omitempty"`
	}{Note: othersWords, Tasks: []task{}}
	for _, t := range page.Tasks {
		shown := showTaskWithTexts(a.Room, t, listedText)
		if t.Queued {
			shown.Note = "Its offer is queued, and goes on by itself."
		}
		result.Tasks = append(result.Tasks, shown)
	}
	result.Tasks = fit(result.Tasks, pageBytes-len(encode(a.Room))-300)
	if n := len(result.Tasks); n > 0 && (page.More || n < len(page.Tasks)) {
		last := page.Tasks[n-1] // one that is queued has no seq, and comes before all that do
		result.Older = &taskArgs{Room: a.Room, Action: "list", Before: cmp.Or(last.Seq, last.Cursor+1)}
	}
	return result, err
}
