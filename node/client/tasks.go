package client

import (
	"context"
	"net/url"
	"time"

	"dshnode/node/api"
)

// Step offers a task or takes a later step, or queues that if the owner is away. Without a key it
// gets a random one.
func (c *Client) Step(ctx context.Context, room string, t api.TaskRequest) (api.Task, error) {
	r := post("/v1/rooms/{room}/tasks", room).with(&t)
	if t.Text == "" { // the node knows which steps need one
		return keyed[api.Task](ctx, c, r, &t.Key)
	}
	return submit[api.Task](ctx, c, r, t.Text, t.Attach, &t.Key)
}

// Task returns one task. With f.Wait it first waits for the room to move past f.Since.
func (c *Client) Task(ctx context.Context, room, id string, f api.Follow) (api.Task, error) {
	query := url.Values{}
	setNumber(query, "since", f.Since)
	setWait(query, f.Wait)
	return call[api.Task](ctx, c, get("/v1/rooms/{room}/tasks/{task}", room, id).where(query))
}

// Tasks returns a page of a room's tasks, newest first.
func (c *Client) Tasks(ctx context.Context, room string, before uint64) (api.TaskPage, error) {
	return c.TasksThatAre(ctx, room, "", before)
}

// TasksThatAre is Tasks for the open or the ended ones alone, and also counts them.
func (c *Client) TasksThatAre(ctx context.Context, room string, only api.TaskFilter, before uint64) (api.TaskPage, error) {
	query := url.Values{}
	if only != "" {
		query.Set("state", string(only))
	}
	setNumber(query, "before", before)
	return call[api.TaskPage](ctx, c, get("/v1/rooms/{room}/tasks", room).where(query))
}

// AllTasks returns up to limit tasks of all the caller's rooms, the open ones first. A limit of 0 means 100.
func (c *Client) AllTasks(ctx context.Context, only api.TaskFilter, limit int) (api.AllTasks, error) {
	query := url.Values{}
	setText(query, "state", string(only))
	setNumber(query, "limit", limit)
	return call[api.AllTasks](ctx, c, get("/v1/tasks").where(query))
}

// WaitTask follows a task until it has ended, is stuck or is unreported, across restarts of the node. progress
// sees it on the way. With an error, WaitTask also returns the latest that it saw.
func (c *Client) WaitTask(ctx context.Context, room string, latest api.Task, progress func(api.Task)) (api.Task, error) {
	for follow := (api.Follow{}); ; {
		next, err := c.Task(ctx, room, latest.ID, follow)
		switch {
		case err == nil:
			latest = next
			progress(latest)
			// A cache may not know that the task has been got moving again.
			if !latest.State.Open() || (latest.Stuck || latest.Unreported) && !latest.Stale {
				return latest, nil
			}
			follow = api.Follow{Since: latest.Cursor, Wait: pollFor}
		case Passing(err):
			follow.Wait = 0
		default:
			return latest, err
		}
		select {
		case <-ctx.Done():
			return latest, ctx.Err()
		case <-time.After(pause):
		}
	}
}
