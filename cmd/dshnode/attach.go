package main

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

const attachHelp = `With --file or --changes, TEXT may be left out.`

// attachFlags is the flags --file and --changes.
type attachFlags struct {
	paths   []string
	changes bool
	// warnings are about what was attached. A person has seen them, but a script has not.
	warnings []string
}

func (f *attachFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.paths, "file", nil, "attach the file at `PATH`, or with - stdin; may be repeated")
	flags.BoolVar(&f.changes, "changes", false, "attach the unpushed commits, edits and new files here, as changes.patch")
}

func (f *attachFlags) given() bool { return len(f.paths) > 0 || f.changes }

// needText refuses a command that would send nothing. texts is its argument TEXT, if it has one.
func (f *attachFlags) needText(command string, texts []string) error {
	if len(texts) == 0 && !f.given() {
		return api.Errorf(api.Usage, "TEXT is missing; give it, or attach something with --file or --changes; see `dshnode %s --help`", command)
	}
	return nil
}

// draft is a message that the command line is putting together.
type draft struct {
	room   string   // unless it goes straight to a session
	texts  []string // its argument TEXT, if it has one
	attach *attachFlags
}

// sendDraft reads a draft's text and files, and has send send them. It leaves no upload behind.
func sendDraft[T any](ctx context.Context, a *app, d draft, send func(text string, with api.Attach) (T, error)) (sent T, err error) {
	if stdin := slices.Index(d.attach.paths, "-"); stdin >= 0 && slices.Contains(slices.Concat(d.texts, d.attach.paths[stdin+1:]), "-") {
		return sent, api.Errorf(api.Usage, "stdin can be read only once; give - as the text or as one --file")
	}
	var body string
	if len(d.texts) > 0 {
		if body, err = a.input(ctx, d.texts[0]); err != nil {
			return sent, err
		}
	}
	if !d.attach.given() {
		return send(body, api.Attach{})
	}
	if err := api.CheckText(body); err != nil && body != "" {
		return sent, err
	}
	with, err := a.attachments(ctx, d)
	if err == nil {
		sent, err = send(body, with)
	}
	if err != nil && len(with.Uploads) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		_ = a.node.Discard(ctx, with.Uploads...) // or else they expire
	}
	return sent, err
}

// attachments uploads a person's files, and names an agent's for the node to read. With an error it returns the uploads so far.
func (a *app) attachments(ctx context.Context, d draft) (with api.Attach, _ error) {
	agent, err := a.node.IsAgent(ctx)
	if err != nil {
		return with, err
	}
	if !agent {
		if d.room != "" { // a mistyped name should not cost an upload
			if _, err := a.node.Room(ctx, d.room); err != nil {
				return with, err
			}
		}
		with.Uploads, err = a.uploadAll(ctx, d.attach)
		return with, err
	}
	for _, path := range d.attach.paths {
		if path == "-" || path == "" {
			return with, api.Errorf(api.Invalid, "an agent can attach only files in its workspace; save it there, and give its path")
		}
		if path, err = filepath.Abs(path); err != nil {
			return with, err
		}
		with.Paths = append(with.Paths, path)
	}
	with.Changes = d.attach.changes
	return with, nil
}

// followFiles stays with a post while its files are on their way to the room's owner. If it can't, the post is still queued.
func (a *app) followFiles(ctx context.Context, room string, m api.Message) api.Message {
	show, done := a.movingProgress("Sending")
	defer done()
	m, err := a.node.AwaitFiles(ctx, room, m, show)
	if err != nil && ctx.Err() == nil {
		m.Moving, m.Detail = nil, "so it was when last seen, and it goes on by itself; it can't be followed further: "+err.Error()
	}
	return m
}

// followStep is followFiles for the step that t answers.
func (a *app) followStep(ctx context.Context, room string, t api.Task) (api.Task, error) {
	m, err := a.node.Message(ctx, room, t.QueuedStep)
	if err != nil {
		return t, nil //nolint:nilerr // the step stands, as queued
	}
	switch m = a.followFiles(ctx, room, m); m.State {
	case api.Queued:
		t.Detail = m.Detail
		return t, nil
	case api.Refused:
		return t, refusal(m)
	}
	if now, err := a.node.Task(ctx, room, t.ID, api.Follow{}); err == nil && !now.Queued && now.Cursor >= m.Seq {
		return now, nil
	}
	return api.Task{ID: t.ID, State: m.Task.State, Assignee: m.Task.Assignee, History: []api.TaskEvent{}, Stale: true}, nil
}
