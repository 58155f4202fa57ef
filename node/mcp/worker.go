package mcp

import (
	"context"

	"dshnode/node/api"
	"dshnode/node/client"
)

type newArgs struct {
	Title  string `json:"title"`
	Preset string `json:"preset,omitempty" jsonschema:"such as claude-code or codex; by default yours"`
	Room   string `json:"room"`
	Task   string `json:"task,omitempty"`
}

type worker struct {
	session
	Alias string `json:"alias,omitempty"`
	Task  string `json:"task,omitempty"`
	Note  string `json:"note,omitempty"`
}

func sessionNew(ctx context.Context, c *client.Client, a newArgs) (any, error) {
	w, err := c.NewWorker(ctx, api.NewWorker(a))
	shown := worker{showSession(w.Session), w.Alias, w.Task, "Its branch begins at your last commit. Give it work with chat_task."}
	switch {
	case w.Repeat:
		shown.Note = "Your earlier call started it, so nothing new was done. chat_task shows how its work stands."
	case w.Task != "":
		shown.Note = "Its branch begins at your last commit. The task's ending wakes you. Don't wait or poll."
	}
	if w.Queued {
		shown.Note += " The room's owner has yet to take it in, and it then joins by itself."
	}
	return shown, err
}

type stopArgs struct {
	Session string `json:"session"`
	Archive bool   `json:"archive,omitempty" jsonschema:"for good"`
}

func sessionStop(ctx context.Context, c *client.Client, a stopArgs) (any, error) {
	stop := c.CancelSession
	if a.Archive {
		stop = c.DismissSession
	}
	s, err := stop(ctx, a.Session)
	return worker{session: showSession(s), Note: "Its branch stays, and so does any open task of its, until you cancel that with chat_task."}, err
}
