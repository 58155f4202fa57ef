package main

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) task() command {
	return command{
		use:   "task",
		short: "Hand work to one member, and follow it to its result.",
		long: `A task is a message to one member, who accepts it, reports on it, hands it on or ends it. Each step
is a message in the room. If the room's owner is away, the step is queued and the exit code is 3.

TASK is its id, a prefix of that, or the number of one of its messages.`,
		example: `dshnode task offer release "fix the build" --to fixer --wait
dshnode task list release`,
		sub: []command{
			a.taskOffer(), a.withPeerFlag(a.taskList()), a.taskShow(),
			a.taskStep(api.Accept, "[TEXT|-]", "Say that you will do a task that you were offered.", ""),
			a.taskStep(api.Report, "[TEXT|-]", "Report on a task that you have. It wakes nobody.", ` "half of the tests pass"`),
			a.taskStep(api.Hand, "[TEXT|-]", "Hand a task that you have to another member, with TEXT as a note.", ` "it needs a Mac" --to mac`),
			a.taskStep(api.Finish, "[TEXT|-]", "End a task that you have, with TEXT as its result.", " - --changes < result.md"),
			a.taskStep(api.Fail, "[TEXT|-]", "End a task that you could not do, with TEXT as the reason.", ` "the disk is full"`),
			a.taskStep(api.Decline, "[TEXT|-]", "End a task that you will not do, with TEXT as the reason.", ` "not my area"`),
			a.withPeerFlag(a.taskStep(api.Cancel, "[TEXT|-]", "Call off a task that you offered, and stop its turn.", "")),
		},
	}
}

func stepFlags(f *pflag.FlagSet, step *api.TaskRequest, attach *attachFlags) {
	attach.declare(f)
	if assigns(step.Action) {
		f.StringVar(&step.To, "to", "", "the `MEMBER` who is to have it (required)")
	}
	f.StringVar(&step.As, "as", "", "act as `SESSION`, one of this node's")
	f.StringVar(&step.Key, "key", "", keyUsage)
}

func assigns(action api.TaskAction) bool { return action == api.Offer || action == api.Hand }

// takeStep takes a step whose text, if it has one, is the first of texts.
func (a *app) takeStep(ctx context.Context, room string, step *api.TaskRequest, texts []string, attach attachFlags) (api.Task, error) {
	if assigns(step.Action) && step.To == "" {
		return api.Task{}, api.Errorf(api.Usage, "say who is to have the task, with --to MEMBER; see `dshnode task %s --help`", step.Action)
	}
	if err := attach.needText("task "+string(step.Action), texts); err != nil && (step.Action == api.Offer || step.Action == api.Report) {
		return api.Task{}, err
	}
	d := draft{room: room, texts: texts, attach: &attach, key: &step.Key}
	t, err := sendDraft(ctx, a, d, func(ctx context.Context, text string, with api.Attach) (api.Task, error) {
		step.Text, step.Attach = text, with
		return a.node.Step(ctx, room, *step)
	})
	if t.Warning != "" {
		a.warn(t.Warning)
	}
	warning := api.JoinWarnings(append(attach.warnings, t.Warning)...)
	if err == nil && t.Queued && attach.given() {
		t, err = a.followStep(ctx, room, t)
	}
	t.Warning = warning
	return t, err
}

func (a *app) confirmStep(action api.TaskAction, t api.Task, err error) error {
	status := taskStatus(t)
	if t.Queued && action != api.Offer {
		status = withDetail(textf("The step %s of task %s is %s", action, t.ID, state(api.Queued)), t.Detail)
	}
	if err := a.confirm(t, err, "%s", status); err != nil {
		return err
	}
	return waitingIf(t.Queued)
}

func (a *app) taskStep(action api.TaskAction, textArg, short, example string) command {
	step := api.TaskRequest{Action: action}
	var attach attachFlags
	return command{
		use:     string(action) + " ROOM TASK " + textArg,
		short:   short,
		example: "dshnode task " + string(action) + " release m_7dq2xkc5nmw3b6fa" + example,
		prints:  api.Task{},
		flags:   func(f *pflag.FlagSet) { stepFlags(f, &step, &attach) },
		run: func(ctx context.Context, args []string) error {
			step.Task = args[1]
			t, err := a.takeStep(ctx, args[0], &step, args[2:], attach)
			return a.confirmStep(step.Action, t, err)
		},
	}
}

func (a *app) taskOffer() command {
	var (
		step   = api.TaskRequest{Action: api.Offer}
		wait   waitFlags
		attach attachFlags
	)
	return command{
		use:   "offer ROOM [TEXT|-]",
		short: "Offer a task to one member, and wake it.",
		long: attachHelp + `

With --wait, the task's steps go to stderr and its result to stdout. The exit code is then 0 if it
ends as done, 1 if it ends otherwise or only a person can get it moving, and 3 on timeout.

` + passHelp,
		example: `dshnode task offer release "fix the build" --to fixer
dshnode task offer ci "fix the tests" --file test.log --to fixer --key run-42 --wait --timeout 30m`,
		pass:   takesPass,
		prints: api.Task{},
		flags: func(f *pflag.FlagSet) {
			stepFlags(f, &step, &attach)
			wait.declare(f, "stay until the task has ended, and print its result")
		},
		run: func(ctx context.Context, args []string) error {
			if err := wait.check(); err != nil {
				return err
			}
			t, err := a.takeStep(ctx, args[0], &step, args[1:], attach)
			if err != nil || !wait.on {
				return a.confirmStep(api.Offer, t, err)
			}
			return a.awaitTask(ctx, args[0], step.Key, t, wait.timeout)
		},
	}
}

func (a *app) awaitTask(ctx context.Context, room, key string, t api.Task, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var (
		toldSeq uint64
		told    text
	)
	tell := func(t api.Task) {
		for _, step := range t.History {
			if step.Seq > toldSeq && step.Action == api.Report {
				toldSeq = step.Seq
				a.note("%s", withDetail(author(step.By), cmp.Or(step.Text, fileNames(step.Files))))
			}
		}
		if news := taskStatus(t); news != told {
			told = news
			a.note("%s", news)
		}
	}
	tell(t)
	t, err := a.node.WaitTask(ctx, room, t, tell)
	a.result(t, func() {
		a.out.verbatim(t.Result + t.Answer)
		if n := len(t.History); !t.State.Open() && n > 1 && len(t.History[n-1].Files) > 0 {
			ending := t.History[n-1]
			a.note("It ended with %s. Save: dshnode file get %s %s", fileNames(ending.Files), shellQuote(room), ending.Message)
		}
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return a.stopWaiting(ctx, timeout, textf("The task stands. %s", a.howToFollow(key, "task show "+shellQuote(room)+" "+t.ID)))
	case err != nil || t.State == api.TaskDone:
		return err
	case t.State.Open():
		return api.Errorf(api.Undelivered, "the task %s is still open, and stuck: %s", t.ID, t.Detail)
	}
	return api.Errorf(api.Undelivered, "the task %s ended as %s", t.ID, t.State)
}

func taskStatus(t api.Task) text {
	switch {
	case t.Queued && t.Assignee.ID != "":
		return withDetail(textf("The offer of task %s to %s is %s", t.ID, author(t.Assignee), state(api.Queued)), t.Detail)
	case t.Queued:
		return withDetail(textf("The offer of task %s is %s", t.ID, state(api.Queued)), t.Detail)
	case t.Assignee.ID == "":
		return textf("The step of task %s stands, though the task can't be read just now.", t.ID)
	case t.Stuck, t.Unreported:
		return withDetail(textf("Task %s is %s and %s, with %s", t.ID, state(t.State), red("stuck"), author(t.Assignee)), t.Detail)
	}
	return withDetail(textf("Task %s is %s, with %s", t.ID, state(t.State), author(t.Assignee)), t.Detail)
}

const summaryBytes = 60

func taskSummary(t api.Task) string {
	return api.Content{Text: strings.Join(strings.Fields(t.Text), " "), Files: t.Files}.Excerpt(summaryBytes)
}

func (a *app) taskList() command {
	var (
		limit int
		flags *pflag.FlagSet
	)
	return command{
		use:   "list [ROOM]",
		short: "List the tasks of a room, or of all rooms, newest first, ended ones too.",
		long: `With no ROOM, the open tasks come first, and it lists 100, or up to 1,000 with --limit. Where an
owner is away it lists what this node has cached, and warns of that room.`,
		example: "dshnode task list release\ndshnode task list",
		prints:  byCase{"": []api.Task{}, "with no ROOM": api.AllTasks{}},
		flags: func(f *pflag.FlagSet) {
			flags = f
			f.IntVar(&limit, "limit", 0, "stop after `N` tasks")
		},
		run: func(ctx context.Context, args []string) error {
			switch err := atLeastOne("limit", limit); {
			case err != nil && flags.Changed("limit"):
				return err
			case len(args) == 0:
				return a.listAllTasks(ctx, limit)
			}
			return a.listTasks(ctx, args[0], cmp.Or(limit, math.MaxInt))
		},
	}
}

const taskHeadings = "ID,STATE,FROM,WITH,NODE,TASK"

func taskRow(t api.Task) row {
	shown := state(t.State)
	if t.Queued {
		shown = state(api.Queued)
	} else if t.Stuck || t.Unreported {
		shown += red(" (stuck)")
	} else if t.Stopping {
		shown += yellow(" (stopping)")
	}
	return row{t.ID, shown, t.Offerer.Alias, t.Assignee.Alias, t.Assignee.Node.Name, taskSummary(t)}
}

func (a *app) listTasks(ctx context.Context, room string, limit int) (err error) {
	rows := []row{header(taskHeadings)}
	out := &stream[api.Task]{app: a, forPeople: func(t api.Task) { rows = append(rows, taskRow(t)) }}
	cause := ""
	for page := (api.TaskPage{More: true}); page.More && out.count < limit; cause = cmp.Or(cause, page.Cause) {
		if page, err = a.node.Tasks(ctx, room, page.Cursor); err != nil {
			return err
		}
		if err := out.add(page.Tasks[:min(len(page.Tasks), limit-out.count)]); err != nil {
			return err
		}
	}
	if len(rows) > 1 {
		a.out.table(rows...)
	}
	out.end(nil, "No tasks yet. Offer one: dshnode task offer "+shellQuote(room)+" TEXT --to MEMBER")
	if cause != "" {
		a.warn(staleWarning(cause))
	}
	return nil
}

func (a *app) taskShow() command {
	return command{
		use:     "show ROOM TASK",
		short:   "Show who has a task, what it waits for, its steps and its result.",
		example: "dshnode task show release m_7dq2xkc5nmw3b6fa",
		prints:  api.Task{},
		run: func(ctx context.Context, args []string) error {
			t, err := a.node.Task(ctx, args[0], args[1], api.Follow{})
			if err != nil {
				return err
			}
			a.result(t, func() { a.printTask(t) })
			if t.Stale {
				a.warn(staleWarning(t.Cause))
			}
			return nil
		},
	}
}

func (a *app) printTask(t api.Task) {
	a.out.wrapf("%s", taskStatus(t))
	a.out.quote(t.Text)
	if len(t.History) == 0 { // or else the offer shows them
		a.printFiles(t.Files)
	}
	for _, step := range t.History {
		line := textf("%s %s %s", dim(textf("#%d %s", step.Seq, localTime(step.At))), author(step.By), cyan(step.Action))
		if assigns(step.Action) {
			line += textf(" to %s", author(step.Assignee))
		}
		if len(step.Files) > 0 { // `file get` asks for it
			line += dim("  " + step.Message)
		}
		a.out.wrapf("%s", line)
		if step.Action == api.Accept || step.Action == api.Report || step.Action == api.Hand { // the others' are shown whole
			a.out.quote(step.Text)
		}
		a.printFiles(step.Files)
	}
	a.out.quote(t.Result)
	if t.Answer != "" {
		a.out.wrapf("%s answered, and has not reported:", author(t.Assignee))
		a.out.quote(t.Answer)
	}
	if t.Delivery != nil && (t.State.Open() || t.Stopping) {
		a.out.wrapf("%s", delivery(*t.Delivery))
	}
	for _, q := range t.Approvals {
		a.out.wrapf("  ! waits for approval %s on %s: %s", q.ID, q.Node.Name, q.Capability)
	}
}
