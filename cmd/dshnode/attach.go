package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
	"dshnode/node/work"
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

// warn tells a person now, and keeps the warning, if there is one, for a script.
func (f *attachFlags) warn(a *app, warning string) {
	if warning != "" {
		a.warn(warning)
		f.warnings = append(f.warnings, warning)
	}
}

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
	key    *string // of the request that sends it; an empty one is filled in
	// review, if it is set, sees the text before any file is read.
	review func(ctx context.Context, text string) error
}

// check refuses arguments that can't mean what they seem to.
func (d draft) check() error {
	paths := d.attach.paths
	if stdin := slices.Index(paths, "-"); stdin >= 0 && slices.Contains(slices.Concat(d.texts, paths[stdin+1:]), "-") {
		return api.Errorf(api.Usage, "stdin can be read only once; give - as the text or as one --file")
	}
	if len(paths) == 0 || len(d.texts) == 0 || d.texts[0] == "-" {
		return nil
	}
	if info, err := os.Stat(d.texts[0]); err == nil && info.Mode().IsRegular() {
		return api.Errorf(api.Usage, "%q could be the text or another file, since each --file takes one path, so nothing was sent; "+
			"to attach it, write --file before it, and to send it as the text, pipe it in and give - in its place", d.texts[0])
	}
	return nil
}

// sendDraft reads a draft's text and files, and has send send them. It leaves no upload behind.
func sendDraft[T any](ctx context.Context, a *app, d draft, send func(ctx context.Context, text string, with api.Attach) (T, error)) (sent T, err error) {
	var (
		body string
		with api.Attach
	)
	if err = d.check(); err == nil && len(d.texts) > 0 {
		body, err = a.input(ctx, d.texts[0])
	}
	if err == nil && d.attach.given() && body != "" {
		err = api.CheckText(body)
	}
	if err == nil && d.review != nil {
		err = d.review(ctx, body)
	}
	if err == nil && d.attach.given() {
		with, err = a.attachments(ctx, d)
	}
	if ctx.Err() != nil {
		err = interrupted("nothing was sent")
	} else if err == nil {
		*d.key = cmp.Or(*d.key, rand.Text())
		patient, done := d.outlast(ctx)
		defer done()
		if sent, err = send(patient, body, with); ctx.Err() != nil && api.CodeOf(err) == api.Unanswered {
			err = interrupted("it may or may not have been sent, and it is safe to send again with --key %s", shellQuote(*d.key))
		}
	}
	if err != nil && len(with.Uploads) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		_ = a.node.Discard(ctx, with.Uploads...) // or else they expire
	}
	return sent, err
}

// outlast returns the context in which to send a draft. A post goes on without the command, and the node says within a few
// seconds how it stands, so Ctrl-C waits for that. A direct send lasts as long as its files move, and Ctrl-C stops it.
func (d draft) outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 10 * time.Second
	if d.room == "" {
		return context.WithCancel(ctx)
	}
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { work.Sleep(patient, grace); cancel() })
	return patient, func() { stop(); cancel() }
}

// attachments uploads a person's files, and names an agent's for the node to read. With an error it returns the uploads so far.
func (a *app) attachments(ctx context.Context, d draft) (with api.Attach, _ error) {
	agent, err := a.node.IsAgent(ctx)
	if err != nil {
		return with, err
	}
	if !agent {
		if d.room != "" && !a.guest { // a mistyped name should not cost an upload, but a guest can't ask
			if _, err := a.node.Room(ctx, d.room); err != nil {
				return with, err
			}
		}
		with.Uploads, err = a.uploadAll(ctx, d.attach)
		if code := api.CodeOf(err); a.guest && (code == api.Unanswered || code == api.Stopping) {
			err = api.Errorf(api.Unreachable, "the room's owner hung up while the files were on their way, so nothing was posted; "+
				"a guest has no outbox, so check that its node is running, and try again")
		}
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

// followFiles stays with a post while its files are on their way to the room's owner. It fails if the post never gets there.
func (a *app) followFiles(ctx context.Context, room string, m api.Message) (api.Message, error) {
	show, done := a.movingProgress("Sending")
	defer done()
	m, err := a.node.AwaitFiles(ctx, room, m, show)
	switch {
	case api.Final(err):
		return m, fmt.Errorf("the post %s was queued, and then: %w", m.ID, err)
	case err != nil && ctx.Err() == nil:
		m.Moving, m.Detail = nil, "so it was when last seen, and it goes on by itself; it can't be followed further: "+err.Error()
	}
	return m, unposted(m)
}

// followStep is followFiles for the step that t answers.
func (a *app) followStep(ctx context.Context, room string, t api.Task) (api.Task, error) {
	o, err := a.node.Outcome(ctx, room, t.QueuedStep, api.Follow{})
	if err != nil {
		return t, nil //nolint:nilerr // the step stands, as queued
	}
	m, err := a.followFiles(ctx, room, o.Message)
	if err != nil || m.State == api.Queued {
		t.Detail = m.Detail
		return t, err
	}
	if now, err := a.node.Task(ctx, room, t.ID, api.Follow{}); err == nil && !now.Queued && now.Cursor >= m.Seq {
		return now, nil
	}
	return api.Task{ID: t.ID, State: m.Task.State, Assignee: m.Task.Assignee, History: []api.TaskEvent{}, Stale: true}, nil
}
