package room

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/room/timeline"
)

// submission is a post on its way to the owner.
type submission struct {
	Author string `json:"author"`
	Key    string `json:"key"`
	api.Content
	Mentions []string `json:"mentions,omitempty"`
	Typed    []byte   `json:"typed,omitempty"` // the mentionDigest of the mentions as the sender gave them
	ReplyTo  string   `json:"replyTo,omitempty"`
	Cause    string   `json:"cause,omitempty"`
	Now      bool     `json:"now,omitzero"`
	// TakesNotices says that a model wrote it, and not a person or a script.
	TakesNotices bool          `json:"takesNotices,omitzero"`
	Automatic    api.Automatic `json:"automatic,omitempty"`
	// Action makes it a step of Task. An offer and a hand name their assignee as the one mention.
	Action api.TaskAction `json:"action,omitempty"`
	Task   string         `json:"task,omitempty"`
	// Implied marks a step that the end of a turn takes by itself. If the task has moved on, it is a mere reply.
	Implied bool `json:"implied,omitempty"`
	// Threads are those of the guest for whom its author works.
	Threads api.Threads `json:"threads,omitempty"`
	// KeptSince is set once it is in the outbox, as in api.Kept.
	KeptSince int64 `json:"keptSince,omitzero"`
}

func (s submission) id(room string) string { return api.PostID(room, s.Author, s.Key) }

func (s submission) wireSize() int {
	n := 200 + len(s.Key) + len(s.Threads) + s.Size()
	for _, ref := range s.Mentions {
		n += len(ref) + 4
	}
	return n
}

func (s submission) validate() error {
	switch {
	case len(s.Mentions) > api.MaxMembers:
		return api.Errorf(api.Limit, "a message can have at most %d mentions; use `all`", api.MaxMembers)
	case slices.ContainsFunc(s.Mentions, func(ref string) bool { return len(ref) > 4*api.MaxName+8 }):
		return api.Errorf(api.Limit, "a mention is longer than the limit of %d characters for a name", api.MaxName)
	case slices.ContainsFunc(s.Mentions, func(ref string) bool { return strings.ToValidUTF8(ref, "") != ref }):
		return api.Errorf(api.Invalid, "a mention is not valid UTF-8")
	case s.ReplyTo != "" && !api.MessageID.Valid(s.ReplyTo):
		return timeline.NoSuchMessage(s.ReplyTo)
	case s.Automatic != "" && (s.Automatic != api.AutoAnswer && s.Automatic != api.AutoOutput || s.Action != "" || s.ReplyTo == ""):
		return api.Errorf(api.Invalid, "only a turn's answer can be posted as automatic")
	case len(s.Typed) > 32:
		return api.Errorf(api.Invalid, "the digest of the mentions is malformed")
	}
	if s.Action == "" {
		return cmp.Or(s.Check(), api.CheckKey(s.Key), s.Threads.Check())
	}
	return cmp.Or(s.validateStep(), api.CheckKey(s.Key), s.Threads.Check())
}

func (s submission) validateStep() error {
	assigns := s.Action == api.Offer || s.Action == api.Hand
	switch {
	case timeline.StateAfter(s.Action) == "":
		return api.Errorf(api.Invalid, "there is no step %q; use offer, accept, progress, hand, done, fail, decline or cancel",
			usertext.Excerpt(string(s.Action), api.MaxName))
	case assigns && (len(s.Mentions) != 1 || isEveryone(s.Mentions[0])):
		return api.Errorf(api.Invalid, "a task goes to exactly one member; name who is to have it")
	case !assigns && len(s.Mentions) > 0:
		return api.Errorf(api.Invalid, "only an offer or a hand names a member")
	case s.Action == api.Offer && s.Task != "":
		return api.Errorf(api.Invalid, "an offer makes a new task, and takes no task's id")
	case s.Action != api.Offer && !api.MessageID.Valid(s.Task):
		return timeline.NoSuchTask(s.Task)
	case s.IsEmpty() && s.Action != api.Offer && s.Action != api.Report:
		return nil
	}
	return s.Check()
}

// asksFor reports whether s asks for the step t. Both may be no step at all.
func (s submission) asksFor(t *timeline.Step) bool {
	if t == nil {
		return s.Action == ""
	}
	return t.Action == s.Action && (s.Action == api.Offer || t.ID == s.Task)
}

func errKeyReused(key string) error {
	return api.Errorf(api.Conflict, "the key %q was already used in this room for a different message; use a new key", key)
}

// Post adds a message to a room. The answer is api.Committed only once the owner has synced it, and
// api.Queued if it is synced to this node's outbox instead.
func (rs *Rooms) Post(ctx context.Context, who api.Caller, ref string, p api.Post) (api.Message, error) {
	return rs.submit(ctx, who, ref, submission{
		Key: p.Key, Content: p.Content(), Mentions: p.Mentions, ReplyTo: strings.TrimSpace(p.ReplyTo), Now: p.Now,
	}, p.Uploads)
}

func (rs *Rooms) submit(ctx context.Context, who api.Caller, ref string, s submission, uploads []api.Upload) (api.Message, error) {
	s.Author = cmp.Or(who.Session, rs.cfg.Self.ID)
	answersWake := s.ReplyTo == api.ReplyToWake
	if answersWake {
		s.ReplyTo = ""
	}
	if s.Key == "" {
		s.Key = rand.Text()
	}
	if err := rs.spellOut(ctx, who, ref, &s); err != nil {
		return api.Message{}, err
	}
	if err := s.validate(); err != nil {
		return api.Message{}, err
	}
	s.Typed = mentionDigest(s.Mentions)
	rec, err := store.Read(rs.cfg.Store, func(tx *store.Tx) (record, error) {
		r, err := rs.findFor(tx, who, ref)
		if err != nil {
			return record{}, err
		}
		if !who.IsAgent() {
			return r.record, nil
		}
		session, _ := rs.cfg.Sessions.Session(tx, who.Session)
		s.TakesNotices, s.Threads = session.Engine != api.ExecEngine, who.Threads
		if wake, ok := rs.cfg.Sessions.Current(tx, who.Session); ok && wake.Room != nil && wake.Room.ID == r.ID {
			// What the person says or allows meanwhile is no part of a guest's turn, and the guest must not read it.
			if !who.OnBehalf || !wake.ForGuest() || who.Threads.Has(wake.Thread.Post) {
				s.Cause = wake.MessageID
			}
			if answersWake {
				s.ReplyTo = wake.MessageID
			}
		}
		return r.record, r.sessions().maySpeak(s)
	})
	if err == nil && s.Now {
		err = rs.update(rec.ID, func(r room) error { r.intake().noteNow(s); return nil })
	}
	if err != nil {
		return api.Message{}, err
	}

	var m api.Message
	if len(uploads) > 0 {
		m, err = rs.submitFiles(ctx, rec, s, uploads)
	} else {
		m, err = rs.route(ctx, rec.ID, s)
	}
	if err != nil {
		return api.Message{}, err
	}
	if !who.OnBehalf {
		rs.noteSpoken(rec.ID, s)
	}
	if len(s.Mentions) > 0 || hasAtSign(s.Text) {
		// The post stands even if the room has just gone, and then there is nothing to warn of.
		_ = rs.view(rec.ID, func(r room) error { m.Warnings = r.roster().warnings(m, s.Mentions); return nil })
	}
	if s.ReplyTo != "" && !answersWake && len(s.Mentions) == 0 {
		m.Warnings = append(m.Warnings, rs.replyWarnings(ctx, rec, m)...)
	}
	return m, nil
}

// route takes a post to the timeline, wherever that is. The room may be changing hands meanwhile.
func (rs *Rooms) route(ctx context.Context, id string, s submission) (m api.Message, err error) {
	for {
		if rep := rs.replicators.get(id); rep != nil {
			if m, err = rep.post(ctx, s); !errors.Is(err, errReplicatorStopped) || rs.replicators.get(id) == rep {
				return m, err
			}
			continue
		}
		linked := false
		err = rs.update(id, func(r room) (err error) {
			if _, linked = r.asReplica(); !linked {
				m, err = r.destination().post(s)
			}
			return err
		})
		if err != nil || !linked {
			return m, err
		}
	}
}

// repeat answers a post whose key has been used, as the first one was answered.
func (r room) repeat(m timeline.Message, s submission) (api.Message, error) {
	if m.Withdrawn() {
		return r.reader().Show(m), nil
	}
	same := bytes.Equal(m.Typed, s.Typed)
	if !same {
		// The same members may have been named another way: by id, say, and then by alias.
		now, err := r.roster().expand(s.Mentions, s.Author)
		same = err == nil && bytes.Equal(mentionDigest(idsOf(now)), mentionDigest(m.Mentions))
	}
	if !same || !m.Equal(s.Content) || m.ReplyTo != s.ReplyTo || !s.Implied && !s.asksFor(m.Task) {
		return api.Message{}, errKeyReused(s.Key)
	}
	return r.reader().Show(m), nil
}

func idsOf(list []timeline.Member) []string {
	var ids []string
	for _, m := range list {
		ids = append(ids, m.ID)
	}
	return ids
}

// Report records what a session's node says of a delivery, or sends it on to the owner.
func (rs *Rooms) Report(tx *store.Tx, receipt api.Receipt) {
	if r, ok := rs.open(tx, receipt.Room); ok {
		r.destination().report(receipt)
	}
}
