package faults

import (
	"fmt"
	"slices"
	"time"

	"dshnode/node/api"
)

// Violation is a way to break the promise.
type Violation string

// The violations.
const (
	Lost       Violation = "acknowledged posts lost"
	Doubled    Violation = "posts shown twice"
	RanTwice   Violation = "turns run twice"
	OutOfOrder Violation = "posts or turns out of order"
	FalseState Violation = "false states"
	NeverEnded Violation = "deliveries that never ended"
	NeverTold  Violation = "askers who were never told an outcome"
	ToldTwice  Violation = "notices that came twice"
	FileHarmed Violation = "files lost, cut or changed"
	StrayFile  Violation = "partial files left"
)

// Verdict describes each violation that was found. It is empty if the promise was kept.
type Verdict map[Violation][]string

func (v Verdict) add(kind Violation, format string, args ...any) {
	v[kind] = append(v[kind], fmt.Sprintf(format, args...))
}

// placed is a message in its room's final timeline.
type placed struct {
	*api.Message
	room string
}

type delivery struct{ message, session string }

type checker struct {
	History
	Verdict
	final   map[string]placed // by id
	replies map[delivery]int
	notices map[delivery]string // the id of the notice of it
	failing map[string]bool     // the posts that make agents fail, by id
	runs    map[delivery]int
	sent    map[string]time.Time // by id
	refused map[string]bool      // the posts that were rightly refused, by id
}

// Check judges a history.
func Check(h History) Verdict {
	c := checker{
		h, Verdict{}, map[string]placed{}, map[delivery]int{}, map[delivery]string{}, map[string]bool{},
		map[delivery]int{}, map[string]time.Time{}, map[string]bool{},
	}
	for room, timeline := range h.Timelines {
		for i, m := range timeline {
			c.final[m.ID] = placed{&timeline[i], room}
		}
	}
	c.timelines()
	c.posts()
	c.turns()
	c.deliveries()
	c.outcomes()
	c.files()
	c.sightings()
	c.followers()
	return c.Verdict
}

func (c checker) timelines() {
	asked, seen := map[string]bool{}, map[string]bool{}
	for _, p := range c.Posts {
		asked[p.Text] = true
	}
	for room, timeline := range c.Timelines {
		for i, m := range timeline {
			if i > 0 && m.Seq <= timeline[i-1].Seq {
				c.add(OutOfOrder, "%s has seq %d after %d", room, m.Seq, timeline[i-1].Seq)
			}
			switch {
			case m.Automatic == api.AutoNotice:
				c.notice(m)
				continue
			case m.ReplyTo != "":
				c.reply(m)
				continue
			case seen[m.Text]:
				c.add(Doubled, "%.40q", m.Text)
			case !asked[m.Text]:
				c.add(FalseState, "%s shows %.40q, which was never acknowledged", room, m.Text)
			}
			seen[m.Text] = true
		}
	}
}

func (c checker) reply(m api.Message) {
	key := delivery{m.ReplyTo, m.Author.ID}
	c.replies[key]++
	switch cause, ok := c.final[m.ReplyTo]; {
	case c.replies[key] > 1:
		c.add(Doubled, "the reply of %s to %s", key.session, key.message)
	case !ok || cause.stateFor(key.session) == "" || cause.Text != m.Text:
		c.add(FalseState, "%s replied %.40q to %s, which asked it no such thing", key.session, m.Text, key.message)
	}
}

func (c checker) posts() {
	shownRefused := map[string]bool{}
	for _, s := range c.Sightings {
		if s.State == api.Refused {
			shownRefused[s.ID] = true
		}
	}
	latest := map[[3]string]uint64{}
	for _, p := range c.Posts {
		c.sent[p.ID], c.failing[p.ID] = p.Sent, p.Fails
		refusable := slices.ContainsFunc(p.Mentions, func(id string) bool { return c.Sessions[id].Removed })
		m, ok := c.final[p.ID]
		if !ok && refusable && p.State != api.Committed && shownRefused[p.ID] {
			c.refused[p.ID] = true
			continue
		}
		if !ok || m.room != p.Room || m.Text != p.Text {
			c.add(Lost, "%.40q, which was %s as %s", p.Text, p.State, p.ID)
			continue
		}
		c.kept(p, m)
		if refusable && p.Retries > 0 {
			continue // a refused post that is sent again takes a new place
		}
		stream := [3]string{p.Sender, p.Lead, p.Room} // a post that waits for its files holds up only its own author
		if m.Seq < latest[stream] {
			c.add(OutOfOrder, "%.40q is at %d, and its sender's post before it at %d", p.Text, m.Seq, latest[stream])
		}
		latest[stream] = m.Seq
	}
}

// kept compares a post with the message that it became.
func (c checker) kept(p Post, m placed) {
	if !m.bearsOut(p.State, p.Seq) {
		c.add(FalseState, "%.40q was %s at %d, and is %s at %d", p.Text, p.State, p.Seq, m.State, m.Seq)
	}
	for _, to := range p.Mentions {
		if m.stateFor(to) == "" {
			c.add(Lost, "the mention of %s in %.40q", to, p.Text)
		}
	}
	if len(m.Deliveries) > len(p.Mentions) {
		c.add(FalseState, "%.40q has %d deliveries for %d mentions", p.Text, len(m.Deliveries), len(p.Mentions))
	}
}

// bearsOut reports whether it was true to say this of the message earlier.
func (m placed) bearsOut(state api.MessageState, seq uint64) bool {
	return m.State == api.Committed && (state == api.Queued || state == api.Committed && seq == m.Seq)
}

// stateFor is empty if the message has no delivery to the session.
func (m placed) stateFor(session string) api.DeliveryState {
	for _, d := range m.Deliveries {
		if d.To == session {
			return d.State
		}
	}
	return ""
}

func (c checker) turns() {
	for session, s := range c.Sessions {
		latest := map[string]uint64{}
		for _, id := range s.Turns {
			key := delivery{id, session}
			c.runs[key]++
			switch m, ok := c.final[id]; {
			case c.runs[key] > 1:
				c.add(RanTwice, "%s on %s", id, session)
			case !ok || m.stateFor(session) == "":
				c.add(FalseState, "%s ran on %s, and no room shows that delivery", id, session)
			case m.Seq < latest[m.room]:
				c.add(OutOfOrder, "the turn of %s on %s", id, session)
			default:
				latest[m.room] = m.Seq
			}
		}
	}
}

func (c checker) deliveries() {
	halts := map[string][]Fault{}
	for _, f := range c.Faults {
		if f.Kind.endsProcess() {
			halts[f.Node] = append(halts[f.Node], f)
		}
	}
	interrupted := map[string]int{}
	for id, m := range c.final {
		for _, d := range m.Deliveries {
			key, s := delivery{id, d.To}, c.Sessions[d.To]
			ran, replied, truthful := c.runs[key] > 0, c.replies[key] > 0, false
			switch {
			case d.State.Open():
				c.add(NeverEnded, "%s is %s (%s) for %s", id, d.State, d.Detail, d.To)
				continue
			case s.Lead:
				truthful = d.State == api.Done || d.State == api.Interrupted
			case d.State == api.Done:
				truthful = ran && (replied || s.Removed)
			case d.State == api.Failed: // a removed session's reply is refused
				truthful = (s.Removed || c.failing[id]) && ran && !replied
			case d.State == api.Dropped:
				truthful = s.Removed && !ran && !replied
			case d.State == api.Interrupted:
				interrupted[d.To]++
				truthful = !replied && slices.ContainsFunc(halts[s.Node], func(f Fault) bool {
					return f.Landed.After(c.sent[id]) && f.Aimed.Before(d.Since)
				})
			}
			if !truthful {
				c.add(FalseState, "%s is %s (%s) for %s; ran: %v, replied: %v", id, d.State, d.Detail, d.To, ran, replied)
			}
		}
	}
	// A session runs one turn at a time, so one halt can cut only one short.
	for session, n := range interrupted {
		if most := len(halts[c.Sessions[session].Node]); n > most {
			c.add(FalseState, "%s has %d interrupted turns for %d halts of its node", session, n, most)
		}
	}
}

func (c checker) sightings() {
	for _, s := range c.Sightings {
		m, ok := c.final[s.ID]
		switch {
		case c.refused[s.ID] && s.State != api.Committed:
		case !ok:
			c.add(FalseState, "%s showed %s as %s, and no room has it", s.Node, s.ID, s.State)
		case !m.bearsOut(s.State, s.Seq):
			c.add(FalseState, "%s showed %s as %s at %d, and it is at %d", s.Node, s.ID, s.State, s.Seq, m.Seq)
		case s.To == "":
		case m.stateFor(s.To) == "", s.Delivery == api.Held, !s.Delivery.Open() && s.Delivery != m.stateFor(s.To):
			c.add(FalseState, "%s showed %s as %s for %s, and it ended %q", s.Node, s.ID, s.Delivery, s.To, m.stateFor(s.To))
		case s.Delivery == api.Done && !s.Replied && !c.Sessions[s.To].Lead:
			c.add(FalseState, "%s showed %s as done for %s before it showed the reply", s.Node, s.ID, s.To)
		}
	}
}

func (c checker) followers() {
	for _, f := range c.Followers {
		given, latest := map[string]bool{}, uint64(0)
		for _, id := range f.IDs {
			switch m, ok := c.final[id]; {
			case !ok || m.room != f.Room:
				c.add(FalseState, "%s gave its follower %s, which is not in the room", f.Node, id)
			case given[id]:
				c.add(Doubled, "%s, to the follower on %s", id, f.Node)
			case m.Seq < latest:
				c.add(OutOfOrder, "%s, to the follower on %s", id, f.Node)
			default:
				latest = m.Seq
			}
			given[id] = true
		}
		for _, m := range c.Timelines[f.Room] {
			if !given[m.ID] {
				c.add(Lost, "%s, to the follower on %s", m.ID, f.Node)
			}
		}
	}
}
