package testnet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
)

// history is what a run's senders were told, and what was found once it had settled.
type history struct {
	posts    []*attempt          // in the order in which they were first sent
	timeline []api.Message       // the owner's
	refusals map[string]bool     // the ids that their senders' nodes show as refused
	turns    map[string][]string // session → the messages that started a turn, from its own file
	removed  map[string]bool     // the sessions that were ever removed
	stopped  map[string]bool     // the sessions whose node was ever stopped
}

// attempt is one post and the best answer that its sender has had.
type attempt struct {
	sender  string
	post    api.Post // its text is unique, and it mentions by id
	answer  api.Message
	retried bool
}

// refusable reports whether the owner may have had a reason to refuse p.
func (h history) refusable(p api.Post) bool {
	return slices.ContainsFunc(p.Mentions, func(id string) bool { return h.removed[id] })
}

// faults returns every way in which the history breaks a promise.
func (h history) faults() (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	h.checkPosts(fault)
	h.checkTurns(fault)
	return faults
}

func (h history) checkPosts(fault func(string, ...any)) {
	found := map[string]api.Message{}
	for _, m := range h.timeline {
		if m.ReplyTo != "" {
			continue
		}
		if _, twice := found[m.Text]; twice {
			fault("doubled: %q", m.Text)
		}
		found[m.Text] = m
	}
	latest := map[string]uint64{}
	for _, a := range h.posts {
		m, ok := found[a.post.Text]
		delete(found, a.post.Text)
		refusable := h.refusable(a.post)
		switch {
		case !ok && refusable && a.answer.State != api.Committed && h.refusals[a.answer.ID]:
		case !ok:
			fault("lost: %q, which was %s", a.post.Text, a.answer.State)
		case m.ID != a.answer.ID || a.answer.State == api.Committed && m.Seq != a.answer.Seq:
			fault("changed: %q was %s at %d and is %s at %d", m.Text, a.answer.ID, a.answer.Seq, m.ID, m.Seq)
		case h.refusals[m.ID]:
			fault("false state: %q is in the room and shown as refused", m.Text)
		case len(m.Deliveries) != len(a.post.Mentions):
			fault("lost: %q has %d deliveries for %d mentions", m.Text, len(m.Deliveries), len(a.post.Mentions))
		case refusable && a.retried: // a refused post that is sent again takes a new place
		case m.Seq < latest[a.sender]:
			fault("out of order: %q", m.Text)
		default:
			latest[a.sender] = m.Seq
		}
	}
	for text := range found {
		fault("false state: %q is in the room, and its sender was given an error", text)
	}
}

func (h history) checkTurns(fault func(string, ...any)) {
	type delivery struct{ message, session string }
	runs, replies, seqs := map[delivery]int{}, map[delivery]int{}, map[string]uint64{}
	for _, m := range h.timeline {
		seqs[m.ID] = m.Seq
		replies[delivery{m.ReplyTo, m.Author.ID}]++
	}
	for session, ids := range h.turns {
		for i, id := range ids {
			if runs[delivery{id, session}]++; runs[delivery{id, session}] > 1 {
				fault("ran twice: %s on %s", id, session)
			} else if i > 0 && seqs[id] < seqs[ids[i-1]] {
				fault("out of order: the turn of %s on %s", id, session)
			}
		}
	}
	for _, m := range h.timeline {
		for _, d := range m.Deliveries {
			key := delivery{m.ID, d.To}
			ran, replied := runs[key] > 0, replies[key]
			delete(runs, key)
			var truthful bool
			switch d.State {
			case api.Done:
				truthful = ran && (replied == 1 || replied == 0 && h.removed[d.To])
			case api.Interrupted:
				truthful = h.stopped[d.To] && replied == 0
			case api.Failed: // the script can't fail, but a removed session's reply is refused
				truthful = ran && h.removed[d.To] && replied == 0
			case api.Dropped:
				truthful = !ran && h.removed[d.To]
			default:
			}
			if d.State.Open() {
				fault("never ended: %q is %s for %s", m.Text, d.State, d.Alias)
			} else if !truthful {
				fault("false state: %q is %s (%s) for %s; ran: %v, replies: %d", m.Text, d.State, d.Detail, d.Alias, ran, replied)
			}
		}
	}
	for key := range runs {
		fault("unasked: %s ran on %s", key.message, key.session)
	}
}

func TestTheCheckerFindsEachFault(t *testing.T) {
	good := func() history {
		h := history{turns: map[string][]string{"s": {"m1", "m2"}}}
		for i, id := range []string{"m1", "m2"} {
			m := api.Message{ID: id, Seq: uint64(10*i + 1), State: api.Committed, Text: id, Deliveries: []api.Delivery{{To: "s", State: api.Done}}}
			h.timeline = append(h.timeline, m, api.Message{Seq: m.Seq + 1, ReplyTo: id, Author: api.Member{ID: "s"}})
			h.posts = append(h.posts, &attempt{post: api.Post{Text: id, Mentions: []string{"s"}}, answer: m})
		}
		return h
	}
	equal(t, "faults of a good history", good().faults())
	for _, c := range []struct {
		want  string
		spoil func(*history)
	}{
		{"lost", func(h *history) { h.timeline = h.timeline[2:] }},
		{"doubled", func(h *history) { h.timeline = append(h.timeline, h.timeline[0]) }},
		{"changed", func(h *history) { h.timeline[0].Seq++ }},
		{"out of order", func(h *history) { slices.Reverse(h.posts) }},
		{"out of order", func(h *history) { slices.Reverse(h.turns["s"]) }},
		{"ran twice", func(h *history) { h.turns["s"] = append(h.turns["s"], "m2") }},
		{"unasked", func(h *history) { h.turns["other"] = []string{"m1"} }},
		{"never ended", func(h *history) { h.timeline[0].Deliveries[0].State = api.Running }},
		{"false state", func(h *history) { h.turns["s"] = h.turns["s"][:1] }},
		{"false state", func(h *history) { h.timeline = h.timeline[:3] }},
		{"false state", func(h *history) { h.posts = h.posts[:1] }},
		{"false state", func(h *history) {
			h.removed, h.timeline[0].Deliveries[0].State = map[string]bool{"s": true}, api.Dropped
		}},
	} {
		h := good()
		c.spoil(&h)
		if faults := h.faults(); len(faults) == 0 || !strings.HasPrefix(faults[0], c.want) {
			t.Errorf("found %q, want %q", faults, c.want)
		}
	}
}
