package faults

import (
	"slices"

	"dshnode/node/api"
)

// notice checks a message that tells a lead that no answer is coming.
func (c checker) notice(m api.Message) {
	key := delivery{m.ReplyTo, m.Author.ID}
	if _, before := c.notices[key]; before {
		c.add(ToldTwice, "the room has two notices of %s for %s", key.message, key.session)
	}
	c.notices[key] = m.ID
	if asked, ok := c.final[m.ReplyTo]; !ok || !endedBadly(asked.stateFor(key.session)) {
		c.add(FalseState, "a notice says that %s has stalled on %s, which it has not", key.message, key.session)
	}
}

func endedBadly(s api.DeliveryState) bool { return s != "" && s != api.Done && !s.Open() }

// outcomes checks that whoever got no reply was told why, and once.
func (c checker) outcomes() {
	heard := map[Heard]int{}
	for _, h := range c.Heard {
		if heard[h]++; heard[h] == 2 {
			c.add(ToldTwice, "a lead read twice that %q has stalled on %s", h.Key, h.Agent)
		}
	}
	for _, p := range c.Posts {
		for _, d := range c.final[p.ID].deliveries() {
			switch key := (delivery{p.ID, d.To}); {
			case !endedBadly(d.State):
			case p.Lead == "" && c.listed(p.Node, func(it api.InboxItem) bool { return it.Message == p.ID && it.To.ID == d.To }):
			case p.Lead != "" && (heard[Heard{p.Key, d.Alias}] > 0 || c.passedOn(p, c.notices[key])):
			default:
				c.add(NeverTold, "%s ended %s for %s, unknown to its asker on %s", p.ID, d.State, d.To, p.Node)
			}
		}
	}
}

// passedOn reports whether a fault cut the turn of a lead's notice short, and its person was told of that. Notices
// that share a turn are listed as the first of them.
func (c checker) passedOn(p Post, notice string) bool {
	m, ok := c.final[notice]
	return ok && m.stateFor(p.Lead) == api.Interrupted && c.listed(p.Node, func(it api.InboxItem) bool {
		first, ok := c.final[it.Message]
		return ok && it.To.ID == p.Lead && first.Automatic == api.AutoNotice && first.room == m.room && first.Seq <= m.Seq
	})
}

func (c checker) listed(node string, is func(api.InboxItem) bool) bool {
	return slices.ContainsFunc(c.Inboxes[node], is)
}

// deliveries is empty for a post that no room has.
func (m placed) deliveries() []api.Delivery {
	if m.Message == nil {
		return nil
	}
	return m.Deliveries
}
