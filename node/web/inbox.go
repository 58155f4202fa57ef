package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
)

// peersTexts is how long the inbox may spend on getting long mentions from managed peers. The rest show their start.
const peersTexts = 500 * time.Millisecond

// inboxRow is an item of the inbox, other than an approval that the person may decide, as it is shown.
type inboxRow struct {
	api.InboxItem
	Title      string
	Place      string // the address of its message or task
	Transcript string // the address of its session, if the person may read that
	On         string // the id of the peer that has its session
	Steers     bool   // the person controls that session
}

type inboxView struct {
	Waiting     []card
	Rows        []inboxRow
	Dismissible []string // ids
}

func (s *site) inbox(r *http.Request, f *frame) (any, error) {
	v := inboxView{Waiting: f.waiting(slices.Concat(f.Ended, f.Approvals))}
	fromPeers, cancel := context.WithTimeout(r.Context(), peersTexts)
	defer cancel()
	for _, it := range f.Inbox.Items {
		if decidable(it) {
			continue
		}
		// No other view has the rest of a direct message, or of one in a room that only a managed peer is in.
		if it.Kind == api.InboxMention && !f.hasRoom(it.RoomID) && strings.HasSuffix(it.Text, "…") {
			ctx := r.Context()
			if it.Node.ID != "" {
				ctx = fromPeers
			}
			if whole, err := s.node.InboxItem(ctx, it.ID); err == nil {
				it.Text = whole.Text
			}
		}
		if v.Rows = append(v.Rows, f.InboxRow(it)); it.Dismissible() {
			v.Dismissible = append(v.Dismissible, it.ID)
		}
	}
	return v, nil
}

func decidable(it api.InboxItem) bool { return it.Kind == api.InboxApproval && it.RunOn == "" }

func (f *frame) hasRoom(id string) bool {
	return slices.ContainsFunc(f.Rooms, func(r api.Room) bool { return r.ID == id })
}

// Announced returns the items that cause a desktop notification, but for the approvals and mentions that cause their own.
func (f *frame) Announced() []api.InboxItem {
	return slices.DeleteFunc(slices.Clone(f.Inbox.Items), func(it api.InboxItem) bool {
		return decidable(it) || it.Kind == api.InboxMention && (it.Node.ID == "" || it.RoomID == "")
	})
}

// InboxRow returns an item as it is shown.
func (f *frame) InboxRow(it api.InboxItem) inboxRow {
	e := inboxRow{InboxItem: it, Title: f.inboxTitle(it), Steers: f.Manages(it.To.Node.ID)}
	e.Since, e.Until, e.To.Node, e.Node = f.Local(it.Happened()), f.Local(it.Until), f.named(it.To.Node), f.named(it.Node)
	if it.To.Kind == api.KindSession {
		e.Transcript = f.sessionAddress(it.To.Node.ID, it.To.ID)
	}
	if it.To.Node.ID != f.Self.ID {
		e.On = it.To.Node.ID
	}
	switch room := url.QueryEscape(it.RoomID); {
	case it.Node.ID != "" && !f.hasRoom(it.RoomID):
	case it.Task != "":
		e.Place = fmt.Sprintf("tasks?id=%s&task=%s", room, url.QueryEscape(it.Task))
	case it.Seq != 0:
		e.Place = fmt.Sprintf("room?id=%s&at=%d&hit=%[2]d", room, it.Seq)
	case room != "":
		e.Place = "room?id=" + room
	}
	return e
}

func (f *frame) inboxTitle(it api.InboxItem) string {
	switch {
	case it.Kind == api.InboxApproval:
		return f.say("notify.approval", it.From.Alias, it.Node.Name)
	case it.Kind == api.InboxLost:
		return f.say("inbox.lost", it.From.Alias, it.Lost.Name)
	case it.Kind == api.InboxDeed:
		return f.Deed(it.Lost, it.Deed)
	case it.Kind == api.InboxPaused && it.Node.ID != "":
		return f.say("inbox.paused.on", it.To.Alias, it.Node.Name)
	case it.Kind == api.InboxPaused:
		return f.say("inbox.paused", it.To.Alias)
	case it.Kind == api.InboxTask:
		return f.say("inbox.task", it.To.Alias)
	case it.Kind == api.InboxDelivery:
		return f.say("inbox.delivery", it.From.Alias, it.To.Alias)
	case it.Kind == api.InboxRefused:
		return f.say("inbox.refused", it.From.Alias)
	case it.RoomID == "":
		return f.say("inbox.direct", it.From.Alias)
	case it.From.Alias == "":
		return f.say("notify.mention", it.Room)
	case it.TaskState == api.TaskOffered:
		return f.say("inbox.offered", it.From.Alias)
	case it.TaskState != "":
		return f.say("inbox.ended", it.From.Alias)
	}
	return f.say("inbox.mention", it.From.Alias)
}

func (s *site) dismiss(ctx context.Context, f form) (outcome, error) {
	return done(s.node.Dismiss(ctx, api.Dismissal{IDs: f.Values["item"]}))
}
