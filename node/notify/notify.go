// Package notify runs the user's notify command when something waits for them.
package notify

import (
	"context"
	"fmt"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshnode/engine/proc"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/node/usertext"
)

const (
	maxNotifications = 256 // that wait for the command
	notifyTimeout    = 30 * time.Second
	// droppedShown is how long health tells of notifications that found the queue full.
	droppedShown = time.Hour
	// maxAnnounced bounds the peers' approvals that are remembered, so that a reconnection repeats none.
	maxAnnounced = 10_000
)

// notification is what the notify command reads.
type notification struct {
	Kind     string         `json:"kind"` // as in the inbox
	Summary  string         `json:"summary"`
	Approval *api.Approval  `json:"approval,omitempty"`
	Mention  *api.Wake      `json:"mention,omitempty"`
	Item     *api.InboxItem `json:"item,omitempty"` // for every other kind, and for all that waits on a managed peer
}

// Notifier runs the notify command, for one notification at a time. Nothing waits for it.
type Notifier struct {
	program proc.Program
	timeout time.Duration
	queue   chan notification

	mu        sync.Mutex
	failure   error // of the last run
	dropped   int
	droppedAt time.Time
}

// New returns a notifier that runs program. With no command it does nothing.
func New(program proc.Program) *Notifier {
	return &Notifier{program: program, timeout: notifyTimeout, queue: make(chan notification, maxNotifications)}
}

// Mentioned announces a mention of the person.
func (t *Notifier) Mentioned(w api.Wake) {
	t.add(notification{Kind: "mention", Summary: fmt.Sprintf("%s mentioned you in %s", w.From.Alias, w.Room.Name), Mention: &w})
}

// Waits announces an item of the inbox.
func (t *Notifier) Waits(it api.InboxItem) {
	note := notification{Kind: string(it.Kind), Summary: it.Summary, Item: &it}
	switch it.Kind { // a command may count on each kind's own field
	case api.InboxApproval:
		note.Approval = &api.Approval{
			ID: it.Approval, Node: it.Node, Requester: it.From.Alias, Capability: it.Detail, State: api.ApprovalOpen, ExpiresAt: it.Until, Room: it.RoomID,
		}
	case api.InboxMention:
		note.Mention = &api.Wake{
			MessageID: it.Message, From: it.From, Content: api.Content{Text: it.Text}, SentAt: it.Since, Room: &api.RoomRef{ID: it.RoomID, Name: it.Room}, Seq: it.Seq,
		}
	}
	it.Text = ""
	t.add(note)
}

func (t *Notifier) asked(a api.Approval) {
	t.add(notification{Kind: "approval", Summary: fmt.Sprintf("%s needs approval on %s: %s", a.Requester, a.Node.Name, a.Capability), Approval: &a})
}

// Observe announces each of this node's approvals as it opens.
func (t *Notifier) Observe(tx *store.Tx, r approval.Record) {
	if r.State == api.ApprovalOpen {
		tx.OnCommit(func() { t.asked(r.Approval) })
	}
}

func (t *Notifier) add(note notification) {
	if len(t.program.Command) == 0 {
		return
	}
	select {
	case t.queue <- note:
	default:
		t.mu.Lock()
		defer t.mu.Unlock()
		t.dropped, t.droppedAt = t.dropped+1, time.Now()
	}
}

// Run runs the command until ctx ends.
func (t *Notifier) Run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case note := <-t.queue:
			err := t.deliver(ctx, note)
			t.mu.Lock()
			t.failure = err
			t.mu.Unlock()
		}
	}
}

func (t *Notifier) deliver(ctx context.Context, note notification) error {
	note.Summary = usertext.Inert(note.Summary)
	input, err := json.Marshal(note, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	p, err := proc.Start(t.program)
	if err != nil {
		return err
	}
	defer p.Close()
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	defer context.AfterFunc(ctx, p.Stop)()
	// The command need not read its input. Its output may quote a message, so none is kept.
	var pipes sync.WaitGroup
	defer pipes.Wait()
	pipes.Go(func() { _, _ = p.Stdin.Write(append(usertext.InertJSON(input), '\n')); p.Stdin.Close() })
	pipes.Go(func() { _, _ = io.Copy(io.Discard, p.Stdout) })
	pipes.Go(func() { _, _ = io.Copy(io.Discard, p.Stderr) })
	if err := p.Wait(); ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("it was stopped after %s", t.timeout)
}

// Warnings says if the command fails, or is too slow.
func (t *Notifier) Warnings() (warnings []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil {
		warnings = append(warnings, fmt.Sprintf("the command failed on its last run: %v", t.failure))
	}
	if time.Since(t.droppedAt) < droppedShown {
		warnings = append(warnings, fmt.Sprintf("the command is too slow, and has missed %d notifications", t.dropped))
	}
	return warnings
}

// FollowPeers announces the approvals of the peers that gave this node the grant approve.
func (t *Notifier) FollowPeers(ctx context.Context, s *store.Store, desk *approval.Desk, self string) {
	if len(t.program.Command) == 0 {
		return
	}
	w := s.Watch(api.Change{Topic: api.TopicApproval})
	defer w.Close()
	announced := map[string]bool{}
	for {
		w.Take()
		list, _ := desk.List() // only this node's own can fail to be read
		open := map[string]bool{}
		for _, a := range list {
			if a.Node.ID == self {
				continue
			}
			if open[a.ID] = true; !announced[a.ID] {
				t.asked(a)
			}
		}
		if maps.Copy(announced, open); len(announced) > maxAnnounced {
			announced = open
		}
		if w.Wait(ctx) != nil {
			return
		}
	}
}
