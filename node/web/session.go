package web

import (
	"context"
	"html/template"
	"net/http"
	"net/url"
	"slices"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/client"
)

type sessionView struct {
	api.Session
	window
	Lines   []line
	Unrun   []api.LoggedDelivery // the person's last messages, which have had no turn
	Waiting []card
	Failed  []api.Retryable
	Presets []preset // to choose from, before the first message or at a reset
	Missing string   // until the first message, what its engine lacks
	Lead    string   // the title of the session that started it, unless that is deleted
	Away    error    // why its node did not answer
}

// Busy reports whether it has a turn to cancel.
func (v sessionView) Busy() bool {
	return v.State == api.SessionRunning || v.State == api.SessionWaking || v.Finishing
}

// NextLimit is a limit of tokens that would give it as many again.
func (v sessionView) NextLimit() int64 { return v.Spent + v.MaxTokens }

// Unused reports whether it has had no message yet.
func (v sessionView) Unused() bool { return len(v.Lines) == 0 && v.Inbox == 0 }

// line is an entry of a transcript, or a reply. Body is set if it is prose.
type line struct {
	api.Entry
	Body     template.HTML
	Attached []attachment
	Reply    string // the id of what the session sent to the person, which has no seq
}

func (s *site) session(r *http.Request, f *frame) (any, error) {
	v, err := s.readSession(r.Context(), f, s.host(r, f), r.URL.Query())
	if err != nil && f.On != "" && !api.Final(err) { // a peer that is away is no loss of this node
		f.ID, f.Unknown = r.URL.Query().Get("id"), true
		return sessionView{Session: api.Session{ID: f.ID, Title: f.say("view.session")}, Away: err}, nil
	}
	return v, err
}

func (s *site) readSession(ctx context.Context, f *frame, host *client.Client, query url.Values) (v sessionView, err error) {
	if v.Session, err = host.Session(ctx, query.Get("id")); err != nil {
		return v, err
	}
	f.ID, f.Title = v.ID, v.Title
	if v.StartedBy != "" {
		lead, err := host.Session(ctx, v.StartedBy)
		if v.Lead = lead.Title; err != nil && api.CodeOf(err) != api.NotFound {
			return v, err
		}
	}
	length, err := s.transcriptLength(ctx, host, v.ID)
	if err != nil {
		return v, err
	}
	entries, err := readEntries(ctx, host, v.ID, seq(query, "at"), length)
	if err != nil {
		return v, err
	}
	sent, err := s.node.SentTo(ctx, v.ID)
	if err != nil {
		return v, err
	}
	v.Unrun = unrun(sent)
	v.Lines = make([]line, len(entries))
	for i, e := range slices.Backward(entries) {
		e.At = f.Local(e.At)
		if v.Lines[i].Entry = e; e.Kind == api.EntryMessage || e.Kind == api.EntryOutput {
			v.Lines[i].Body, v.Lines[i].Attached = s.format(f, e.Text, nil), entryFiles(e, sent)
		}
	}
	if len(entries) > 0 {
		v.window = window{Older: entries[0].Seq > 1, Newer: entries[len(entries)-1].Seq < length}
	}
	if err := s.addReplies(ctx, f, &v); err != nil {
		return v, err
	}
	if v.Kind == api.Managed && v.Engine != engine.Exec {
		var missing map[string]string
		if v.Presets, missing, err = presetsOf(ctx, host); err != nil {
			return v, err
		}
		if v.Unused() {
			v.Missing = missing[v.Engine]
		}
	}
	if v.Retryable > 0 {
		if v.Failed, err = host.Retryable(ctx, v.ID); err != nil {
			return v, err
		}
	}
	approvals, err := host.SessionApprovals(ctx, v.ID)
	if err != nil {
		return v, err
	}
	v.Waiting = f.waiting(approvals)
	return v, nil
}

// entryFiles lists an entry's files. An entry names no message, so they can be opened only if the person sent those very files.
func entryFiles(e api.Entry, sent []api.LoggedDelivery) []attachment {
	for _, d := range slices.Backward(sent) {
		if slices.Equal(d.Files, e.Files) {
			return directAttachments(d.ID, e.Files)
		}
	}
	return named(e.Files)
}

// addReplies puts what the session has sent to the person among its lines, by time. An automatic answer is left
// out, since the transcript has it as the turn's output.
func (s *site) addReplies(ctx context.Context, f *frame, v *sessionView) error {
	replies, err := s.node.Replies(ctx, f.On, v.ID)
	for _, m := range replies {
		place := slices.IndexFunc(v.Lines, func(l line) bool { return l.At.After(m.SentAt) })
		if m.Automatic != "" || place == 0 && v.Older || place < 0 && v.Newer {
			continue
		}
		if place < 0 {
			place = len(v.Lines)
		}
		entry := api.Entry{At: f.Local(m.SentAt), Text: m.Text}
		v.Lines = slices.Insert(v.Lines, place, line{Entry: entry, Body: s.format(f, m.Text, nil), Attached: directAttachments(m.ID, m.Files), Reply: m.ID})
	}
	return err
}

// unrun returns what the person has sent a session since the last message of theirs that had a turn,
// and all that still waits.
func unrun(sent []api.LoggedDelivery) (list []api.LoggedDelivery) {
	for _, d := range sent {
		switch d.State {
		case api.Running, api.Done, api.Failed, api.Interrupted, api.Handed:
			list = slices.DeleteFunc(list, func(earlier api.LoggedDelivery) bool { return !earlier.State.Open() })
		default:
			list = append(list, d)
		}
	}
	return list
}

// send first gives the session the preset that was shown beside the composer.
func (s *site) send(ctx context.Context, f form) (outcome, error) {
	attach, err := f.attached()
	if err != nil {
		return outcome{}, err
	}
	if f.Get("preset") != "" {
		if _, err := s.node.On(f.Get("on")).SetPreset(ctx, f.Get("to"), f.Get("preset")); err != nil {
			return outcome{}, err
		}
	}
	sent, err := s.node.Send(ctx, api.Send{
		Peer: f.Get("on"), To: f.Get("to"), Mode: api.LookupID, Text: f.Get("text"), Key: f.Get("key"), Now: f.Has("now"),
		Attach: attach,
	})
	if sent.State == api.Rejected {
		return outcome{Error: f.word("state", sent.State) + ": " + f.said(sent.Detail)}, err
	}
	return outcome{}, err
}

func (s *site) setPreset(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).SetPreset(ctx, f.Get("session"), f.Get("preset")))
}

func (s *site) renameSession(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).RenameSession(ctx, f.Get("session"), f.Get("name")))
}

func (s *site) cancelSession(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).CancelSession(ctx, f.Get("session")))
}

func (s *site) archive(ctx context.Context, f form) (outcome, error) {
	return done(s.node.On(f.Get("on")).ArchiveSession(ctx, f.Get("session"), f.Get("archived") == "true"))
}

func (s *site) deleteSession(ctx context.Context, f form) (outcome, error) {
	list := "sessions"
	if on := f.Get("on"); on != "" {
		list += "?on=" + url.QueryEscape(on)
	}
	_, err := s.node.On(f.Get("on")).DeleteSession(ctx, f.Get("session"))
	return outcome{Go: list}, err
}
