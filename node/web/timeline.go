package web

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dshnode/node/api"
)

// A view holds a window on a timeline or a transcript: the newest rows or, with the parameter "at",
// those around the one that is being read. Its cost never depends on the length of the history.
const (
	rowsBefore = 50
	rowsAfter  = 100
	maxUnsent  = 50

	groupWithin = 5 * time.Minute
)

// window says where a view's rows lie in their history.
type window struct {
	Older, Newer bool // whether there is more that way
}

type timeline struct {
	window
	Rows    []row
	Open    []card // approvals that wait, which stay in sight below the rows
	Seen    uint64 // where the person had read to when the view was opened
	Last    uint64 // the seq of the newest message in the window
	Silent  bool   // nobody has posted yet
	Stale   bool
	Cause   string // why it is stale
	Omitted int
	Clipped bool     // it begins where a link's cache does, which is not where the room does
	Draft   *quote   // what the browser's draft answers
	Arrived []string // the keys of the browser's posts that have a row
}

// row is one of a message, a happening, an approval that has ended, a task and a line about a step.
type row struct {
	Seq       uint64
	At        time.Time
	NewDay    bool
	FirstNew  bool
	Message   *message
	Happening *api.Happening
	Card      *card
	Task      *task
	Step      *message
}

func (s *site) readWindow(ctx context.Context, room string, at uint64) (page api.Page, w window, err error) {
	if at == 0 {
		page, err = s.node.Read(ctx, room, api.Read{Limit: rowsBefore, Happenings: true})
		return page, window{Older: page.More}, err
	}
	var (
		before api.Page
		both   errgroup.Group // at once, since each may wait for a silent owner
	)
	both.Go(func() (err error) {
		before, err = s.node.Read(ctx, room, api.Read{Before: at, Limit: rowsBefore, Happenings: true})
		return err
	})
	both.Go(func() (err error) {
		page, err = s.node.Read(ctx, room, api.Read{After: new(at - 1), Limit: rowsAfter, Happenings: true})
		if page.Gap { // the cache begins later
			page, err = s.node.Read(ctx, room, api.Read{After: new(uint64(0)), Limit: rowsAfter, Happenings: true})
		}
		return err
	})
	err = both.Wait()
	page.Messages = append(before.Messages, page.Messages...)
	page.Happenings = append(before.Happenings, page.Happenings...)
	page.Stale, page.Cause, page.Clipped = page.Stale || before.Stale, cmp.Or(page.Cause, before.Cause), page.Clipped || before.Clipped
	return page, window{Older: before.More, Newer: page.More}, err
}

func (s *site) timeline(ctx context.Context, f *frame, room api.Room, query url.Values) (timeline, error) {
	at := seq(query, "at")
	if at == 0 && !f.live && room.Unread > 0 {
		at = room.Read + 1
	}
	page, w, err := s.readWindow(ctx, room.ID, at)
	if err != nil {
		return timeline{}, err
	}
	in, err := s.scene(ctx, room)
	if err != nil {
		return timeline{}, err
	}
	t := timeline{window: w, Seen: room.Read, Stale: page.Stale, Cause: page.Cause, Omitted: page.Omitted, Silent: len(page.Messages) == 0}
	if query.Has("seen") {
		t.Seen = seq(query, "seen")
	}
	if t.Clipped = page.Clipped; t.Clipped && !t.Silent { // the cache keeps happenings for longer, and they would pass for the beginning
		page.Happenings = slices.DeleteFunc(page.Happenings, func(h api.Happening) bool { return h.Seq < page.Messages[0].Seq })
	}
	quotes := s.quotes(ctx, room.ID, page.Messages, query.Get("reply"))
	t.Draft, t.Arrived = quotes[query.Get("reply")], arrived(f, page.Messages, query["sending"])

	var unsent []row
	for _, m := range slices.Backward(page.Messages) { // the newest have the first claim on formatting time
		if m.Seq == 0 && len(unsent) == maxUnsent {
			t.Omitted++
			continue
		}
		r := s.messageRow(f, in, m)
		if r.Message.Quote = quotes[m.ReplyTo]; r.Message.Redraftable {
			r.Message.Addressed = addressed(m, in.members, page.Happenings)
		}
		if t.Last = max(t.Last, m.Seq); m.Seq == 0 {
			unsent = append(unsent, r)
		} else {
			t.Rows = append(t.Rows, r)
		}
	}
	t.addHappenings(f, room, page.Happenings)
	slices.SortFunc(t.Rows, func(a, b row) int { return cmp.Compare(a.Seq, b.Seq) })
	s.foldTasks(f, in, &t, s.tasksOf(ctx, room.ID, page.Messages), seq(query, "hit"))
	slices.Reverse(unsent)
	t.Rows = append(t.Rows, unsent...)
	t.group(f.Self.ID)
	return t, nil
}

// arrived returns the keys under which the person posted any of these messages.
func arrived(f *frame, messages []api.Message, keys []string) []string {
	return slices.DeleteFunc(keys, func(key string) bool {
		id := api.PostID(f.ID, f.Self.ID, key)
		return !slices.ContainsFunc(messages, func(m api.Message) bool { return m.ID == id })
	})
}

// addHappenings gives an approval one card: among those that wait, or else where it ended.
func (t *timeline) addHappenings(f *frame, room api.Room, happenings []api.Happening) {
	var ended []row
	for _, h := range slices.Backward(happenings) {
		r := row{Seq: h.Seq, At: f.Local(h.At)}
		switch {
		case h.Kind == api.Joined && h.Member != nil && h.Member.ID == h.Member.Node.ID && h.Member.Node.Name == h.By:
			// Creating the room says as much.
		case h.Member != nil || slices.Contains([]api.HappeningKind{api.Created, api.Transferred, api.Restored, api.Renamed, api.Briefed, api.Unbriefed}, h.Kind):
			r.Happening = &h
			t.Rows = append(t.Rows, r)
		case h.Approval != nil && h.Approval.State != api.ApprovalOpen:
			h.Approval.EndedAt = h.At
			r.Card = new(f.card(*h.Approval))
			ended = append(ended, r)
		}
	}
	var known []api.Approval
	for _, r := range ended {
		known = append(known, r.Card.Approval)
	}
	// The room may not have heard yet that one of this node's has been opened, or decided.
	own := slices.DeleteFunc(slices.Concat(f.Ended, f.Approvals), func(a api.Approval) bool { return a.Room != room.ID })
	others := slices.DeleteFunc(slices.Clone(room.Approvals), func(a api.Approval) bool { return a.Node.ID == f.Self.ID })
	t.Open = f.waiting(slices.Concat(known, own, others))
	placed := slices.Clone(t.Open)
	for _, r := range ended {
		if !hasCard(placed, r.Card.ID) {
			placed, t.Rows = append(placed, *r.Card), append(t.Rows, r)
		}
	}
}

// group marks where days and the unread begin, and which messages need no heading of their own.
func (t *timeline) group(self string) {
	var last row
	marked := t.Older && len(t.Rows) > 0 && t.Rows[0].Seq > t.Seen // then they begin before this window
	for i := range t.Rows {
		r := &t.Rows[i]
		r.NewDay = r.At.Format(time.DateOnly) != last.At.Format(time.DateOnly)
		if r.Task != nil && !marked && r.Seq > t.Seen {
			marked, r.FirstNew = true, r.Task.Offerer.ID != self
		}
		if m := r.Message; m != nil {
			if !marked && r.Seq > t.Seen {
				marked, r.FirstNew = true, m.Author.ID != self
			}
			m.Continues = last.Message != nil && last.Message.Author == m.Author && last.Message.State == m.State &&
				r.At.Sub(last.At).Abs() < groupWithin && m.Quote == nil && m.Task == nil && !r.NewDay && !r.FirstNew
		}
		last = *r
	}
}
