package server

import (
	"net/http"
	"time"

	"dshnode/node/api"
	"dshnode/node/guard"
)

type (
	reading struct {
		ofRoom
		After *uint64 `query:"after" doc:"The oldest messages after this seq or cursor."`
		before
		limit
		wait
		Happenings bool      `query:"happenings" doc:"Also return the newest 100 changes of members and approvals in the page's stretch."`
		From       time.Time `query:"from" doc:"The oldest messages at or after this time."`
		Unread     bool      `query:"unread" doc:"The oldest messages that the person has not read or written. It marks nothing."`
	}
	ofOutcome struct {
		ofMessage
		after
		follow
	}
	taskFilter struct {
		ofRoom
		before
		State api.TaskFilter `query:"state" doc:"Only these tasks, with their total."`
	}
	ofTask struct {
		ofRoom
		Task string `path:"task" doc:"A task's id, a prefix of it, or the seq of one of its steps."`
		follow
	}
)

func messageOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "post", Route: "POST /v1/rooms/{room}/messages", Callers: Anyone, Does: "post", Doc: "Post a message.",
			Answers: []Outcome{
				{http.StatusCreated, "The owner has synced it, now or when the key was first used."},
				{http.StatusAccepted, "It is queued in this node's outbox, because the owner didn't answer."},
				{http.StatusOK, "The key is that of an earlier post, which is no longer in the room. See its state."},
			},
		}, post).ifGuest(guestPost).orHeld(func(c *call, in *toRoom[api.Post]) (*guard.Write, error) {
			own := c.agent.InOwnRoom(&in.Room)
			if own && c.agent.PostStaysInThread(c.ctx, in.Body) {
				return nil, nil
			}
			if !own && in.Body.ReplyTo == api.ReplyToWake { // what woke it was elsewhere, and what wakes it later is not meant
				in.Body.ReplyTo = ""
			}
			return &guard.Write{Room: in.Room, Post: &in.Body}, c.asItself(&in.Body.As)
		}),

		declare(Spec{
			ID: "read", Route: "GET /v1/rooms/{room}/messages", Callers: Anyone, Does: "read a room",
			Doc: "Read a page of messages, by default the newest 50.", Answers: ok("Oldest first. This node's queued and refused posts come last."),
		}, read).inOwnThread().managed(),

		declare(Spec{
			ID: "markRead", Route: "POST /v1/rooms/{room}/read", Does: "mark a room as read", Doc: "Record how far the person has read.",
			Answers: noContent("The mark is there, or was further on already."),
		}, func(c *call, in toRoom[api.Bookmark]) (none, error) {
			return none{}, c.Rooms.MarkRead(c.ctx, in.Room, in.Body.Seq)
		}).managed(),

		declare(Spec{
			ID: "showMessage", Route: "GET /v1/rooms/{room}/messages/{message}", Callers: Anyone, Does: "read a message",
			Doc: "Get one message. The room `direct` has the direct messages in the log.", Answers: ok("The message. A link asks the owner for one that it doesn't have."),
		}, func(c *call, in ofMessage) (api.Message, error) {
			if c.isDirect(in) {
				return c.Bridge.Direct.Message(c.who, in.Message)
			}
			return c.Rooms.Message(c.ctx, c.who, in.Room, in.Message)
		}).ifGuest(func(c *call, in ofMessage) (api.Message, error) { return c.guest().Message(in.Room, in.Message) }).inOwnThread(),

		declare(Spec{
			ID: "localFiles", Route: "POST /v1/rooms/{room}/messages/{message}/copies", Callers: Anyone, Does: "get a message's files",
			Doc: "Fetch a message's files, and give the calling session its own copies.", Answers: ok("The copies, in the message's order."),
		}, localFiles).inOwnThread(),

		declare(Spec{
			ID: "outcome", Route: "GET /v1/rooms/{room}/messages/{message}/outcome", Callers: Anyone, Does: "follow a message",
			Doc: "See what has come of a message.", Answers: ok("Its deliveries and replies so far."),
		}, func(c *call, in ofOutcome) (api.Outcome, error) {
			return c.Rooms.Outcome(c.ctx, c.who, in.Room, in.Message, api.Follow{After: in.After, Since: in.Since, Wait: in.Wait})
		}).ifGuest(func(c *call, in ofOutcome) (api.Outcome, error) {
			return c.guest().Outcome(c.ctx, in.Room, in.Message, api.Follow{After: in.After, Since: in.Since, Wait: in.Wait})
		}).inOwnThread(),

		declare(Spec{
			ID: "withdraw", Route: "POST /v1/rooms/{room}/messages/{message}/withdraw", Callers: Anyone, Does: "withdraw a message",
			Doc:     "Erase a message's text.",
			Answers: []Outcome{{http.StatusOK, "The message, without its text."}, {http.StatusAccepted, "The owner has yet to hear of it."}},
		}, withdraw).inOwnThread().managed(),

		declare(Spec{
			ID: "step", Route: "POST /v1/rooms/{room}/tasks", Callers: Anyone, Does: "act on a task",
			Doc: "Offer a task, or take one of its later steps. A manager can only cancel.",
			Answers: []Outcome{
				{http.StatusOK, "The owner has synced the step, now or when the key was first used."},
				{http.StatusAccepted, "The step is queued in this node's outbox."},
			},
		}, step).ifGuest(guestOffer).managed().orHeld(func(c *call, in *toRoom[api.TaskRequest]) (*guard.Write, error) {
			if c.agent.InOwnRoom(&in.Room) && c.agent.StepStaysInThread(c.ctx, in.Body) {
				return nil, nil
			}
			return &guard.Write{Room: in.Room, Step: &in.Body}, c.asItself(&in.Body.As)
		}),

		declare(Spec{
			ID: "listTasks", Route: "GET /v1/rooms/{room}/tasks", Callers: Anyone, Does: "list tasks",
			Doc: "List a room's tasks, ended ones too.", Answers: ok("Newest first."),
		}, func(c *call, in taskFilter) (api.TaskPage, error) {
			return c.Rooms.Tasks(c.ctx, c.who, in.Room, in.State, in.Before)
		}).inOwnThread().managed(),

		declare(Spec{
			ID: "showTask", Route: "GET /v1/rooms/{room}/tasks/{task}", Callers: Anyone, Does: "see a task", Doc: "Get one task.", Answers: ok("The task."),
		}, func(c *call, in ofTask) (api.Task, error) {
			return c.Rooms.Task(c.ctx, c.who, in.Room, in.Task, api.Follow{Since: in.Since, Wait: in.Wait})
		}).ifGuest(func(c *call, in ofTask) (api.Task, error) {
			return c.guest().Task(c.ctx, in.Room, in.Task, api.Follow{Since: in.Since, Wait: in.Wait})
		}).inOwnThread(),
	}
}

func post(c *call, in toRoom[api.Post]) (api.Message, error) {
	who, err := c.speaker(in.Body.As)
	if err != nil {
		return api.Message{}, err
	}
	warning, done, err := c.attachInRoom(&in.Room, guard.Write{Post: &in.Body}, &in.Body.Attach)
	if err != nil {
		return api.Message{}, err
	}
	defer done()
	message, err := c.Rooms.Post(c.ctx, who, in.Room, in.Body)
	if warning != "" {
		message.Warnings = append(message.Warnings, warning)
	}
	switch message.State {
	case api.Committed:
	case api.Queued:
		c.status = http.StatusAccepted
	default:
		c.status = http.StatusOK
	}
	return message, err
}

func read(c *call, in reading) (api.Page, error) {
	q := api.Read{After: in.After, Before: in.Before, Limit: in.Limit, Wait: in.Wait, Happenings: in.Happenings, Since: in.From, Unread: in.Unread}
	page, err := c.Rooms.Read(c.ctx, c.who, in.Room, q)
	if err == nil && q.Wait > 0 && q.After == nil && q.Before == 0 && len(page.Messages) == 0 {
		q.After = &page.Cursor // the room is empty, so wait for its first message
		return c.Rooms.Read(c.ctx, c.who, in.Room, q)
	}
	return page, err
}

func localFiles(c *call, in ofMessage) ([]api.LocalFile, error) {
	if !c.who.IsAgent() {
		return nil, api.Errorf(api.Invalid, "only a session has its own copies of files; save them with `dshnode file get`")
	}
	r, err := c.Rooms.Show(c.who, in.Room)
	if err != nil {
		return nil, err
	}
	m, err := c.Rooms.Message(c.ctx, c.who, r.ID, in.Message)
	if err != nil {
		return nil, err
	}
	return c.Bridge.LocalFiles(c.ctx, c.who, r.ID, m)
}

func withdraw(c *call, in ofMessage) (api.Message, error) {
	m, err := c.Rooms.Withdraw(c.ctx, c.who, in.Room, in.Message)
	m, err = orAsOwner(c, in.Room, m, err, func(gone api.Message, r api.Room) bool {
		shown, err := c.Rooms.Message(c.ctx, c.who, r.ID, gone.ID)
		return err != nil || shown.State == api.Withdrawn
	})
	if m.State == api.Queued {
		c.status = http.StatusAccepted
	}
	return m, err
}

func step(c *call, in toRoom[api.TaskRequest]) (api.Task, error) {
	// Any other step would put a peer's words in the mouth of this node's person.
	if b := in.Body; c.manager != nil && (b.Action != api.Cancel || b.Text != "" || len(b.Uploads)+len(b.Paths) > 0 || b.Changes) {
		return api.Task{}, api.Errorf(api.Forbidden, "the grant manage lets another node only cancel a task, with no text or files; do the rest on that machine")
	}
	who, err := c.speaker(in.Body.As)
	if err != nil {
		return api.Task{}, err
	}
	warning, done, err := c.attachInRoom(&in.Room, guard.Write{Step: &in.Body}, &in.Body.Attach)
	if err != nil {
		return api.Task{}, err
	}
	defer done()
	task, err := c.Rooms.Step(c.ctx, who, in.Room, in.Body)
	task.Warning = warning
	if task.Queued {
		c.status = http.StatusAccepted
	}
	return task, err
}
