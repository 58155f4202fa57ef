package testnet_test

import (
	"io"
	"strings"
	"sync"
	"testing"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet/must"
)

// startWaiting offers a task and posts a mention, and returns once a job waits for each. ended gives the waits' errors.
func startWaiting(t *testing.T, job *client.Client, room, to string, with api.Attach) (task api.Task, ended func() []error) {
	ctx := t.Context()
	task = must.Get(job.Step(ctx, room, api.TaskRequest{To: to, Text: "fix it", Attach: with}))(t)
	post := must.Get(job.Post(ctx, room, api.Post{Text: "and this", Mentions: []string{to}}))(t)
	var (
		begun, done sync.WaitGroup
		errs        = make([]error, 2)
	)
	begun.Add(len(errs))
	sawTask, sawPost := sync.OnceFunc(begun.Done), sync.OnceFunc(begun.Done)
	done.Go(func() { defer sawTask(); _, errs[0] = job.WaitTask(ctx, room, task, func(api.Task) { sawTask() }) })
	done.Go(func() { defer sawPost(); _, errs[1] = job.Wait(ctx, room, post.ID, func(api.Outcome) { sawPost() }) })
	begun.Wait()
	return task, func() []error { done.Wait(); return errs }
}

func TestAWaitEndsWithItsPassAndTheWorkGoesOn(t *testing.T) {
	for why, end := range map[string]func(alder, birch host, room string){
		"revoked":     func(alder, _ host, room string) { alder.check(alder.Client.RevokePass(alder.ctx, room, "ci")) },
		"transferred": func(alder, birch host, room string) { alder.transfer(room, birch) },
	} {
		t.Run(why, func(t *testing.T) {
			alder, birch, room := linked(t, "")
			ctx, fixer := t.Context(), birch.newAgent("fixer", `cat "$DSHNODE_FILES"/test.log`).joins(alder, room)
			fixer.hold()
			job := alder.newJob(room, "fixer")
			log := must.Get(job.Upload(ctx, "test.log", 4, strings.NewReader("FAIL")))(t)
			task, ended := startWaiting(t, job, room, "fixer", api.Attach{Uploads: []api.Upload{log}})

			end(alder, birch, room)
			for _, err := range ended() {
				refused(t, api.Revoked)(nil, err)
				contains(t, "the error", err.Error(), why)
			}
			fixer.release()
			for _, h := range []host{alder, birch} {
				done := must.Get(h.Client.WaitTask(ctx, room, task, func(api.Task) {}))(t)
				file := must.Get(h.Client.OpenFile(ctx, room, task.ID, "test.log"))(t)
				equal(t, "the result and the file", []string{done.Result, string(must.Get(io.ReadAll(file))(t))}, "FAIL", "FAIL")
				must.OK(t, file.Close())
				h.awaitRoom(room, withMembers("alder", "birch", "fixer"))
				h.verify(room)
			}
		})
	}
}

func TestTheOwnersPersonHearsWhenAGuestsWorkStalls(t *testing.T) {
	alder, birch, room := linked(t, "")
	ctx, fixer := t.Context(), birch.newAgent("fixer", "").joins(alder, room)
	birch.check(birch.Client.PauseSession(ctx, fixer.ID))
	job := alder.newJob(room, "fixer")
	task, ended := startWaiting(t, job, room, "fixer", api.Attach{})
	eventually(t, func() error {
		now := must.Get(job.Task(ctx, room, task.ID, api.Follow{}))(t)
		return unless(now.Detail == "the session is paused", now)
	})
	birch.check(birch.Client.ArchiveSession(ctx, fixer.ID, true))
	equal(t, "the waits' errors", ended(), nil, nil)
	eventually(t, func() error {
		from := map[api.InboxKind]string{}
		for _, it := range must.Get(alder.Client.Inbox(ctx, api.Follow{}))(t).Items {
			from[it.Kind] = it.From.Alias
		}
		return unless(from[api.InboxTask] == "ci" && from[api.InboxDelivery] == "ci", from)
	})
	equal(t, "the task", []api.TaskState{alder.step(room, api.TaskRequest{Action: api.Cancel, Task: task.ID}).State}, api.TaskCancelled)
}
