package timeline

import (
	"slices"

	"dshnode/node/api"
)

// Replay rebuilds a room from its events, in memory that does not grow with its history. It only
// looks: nothing is woken or stored. The zero value is a room before its first event.
type Replay struct {
	moment  api.Moment
	aliases map[string]string
}

// Apply takes the next event, and returns it with the aliases of its recipients filled in.
func (p *Replay) Apply(what api.Happening) api.Happening {
	if p.aliases == nil {
		p.aliases = map[string]string{}
	}
	room := &p.moment.Room
	switch {
	case what.Room != nil:
		room.ID, room.Name = what.Room.ID, what.Room.Name
	case what.Kind == api.Renamed:
		room.Name = what.Name
	case what.Kind == api.Briefed || what.Kind == api.Unbriefed:
		room.Brief = what.Brief
	case what.Member != nil:
		p.aliases[what.Member.ID] = what.Member.Alias
		room.Members = replace(room.Members, *what.Member, what.Kind != api.Removed, func(m api.Member) string { return m.ID })
	case what.Approval != nil:
		open := what.Approval.State == api.ApprovalOpen
		room.Approvals = replace(room.Approvals, *what.Approval, open, func(a api.Approval) string { return a.ID })
	case what.Message != nil:
		for i, d := range what.Message.Deliveries {
			what.Message.Deliveries[i].Alias = p.aliases[d.To]
		}
		m := *what.Message
		m.Deliveries = slices.Clone(m.Deliveries)
		p.moment.Messages = append(p.moment.Messages[max(0, len(p.moment.Messages)+1-defaultPage):], m)
	case what.Delivery != nil:
		what.Delivery.Alias = p.aliases[what.Delivery.To]
	}
	if what.Owner != nil {
		room.Owner = *what.Owner
	}
	if i := slices.IndexFunc(p.moment.Messages, func(m api.Message) bool { return m.Seq == what.Target }); i >= 0 {
		if m := &p.moment.Messages[i]; what.Delivery != nil {
			m.Deliveries = replace(m.Deliveries, *what.Delivery, true, func(d api.Delivery) string { return d.To })
		} else if what.Kind == api.Erased {
			m.Content, m.State = api.Content{}, api.Withdrawn
		}
	}
	p.moment.Event = what
	return what
}

// Moment returns the room as the last event left it. It is valid until the next Apply.
func (p *Replay) Moment() api.Moment {
	m := p.moment
	m.Room.Members, m.Messages = append([]api.Member{}, m.Room.Members...), append([]api.Message{}, m.Messages...)
	return m
}

// replace puts item in the place of the one with its id, or last. Unless keep, it removes that one
// instead.
func replace[T any](list []T, item T, keep bool, id func(T) string) []T {
	switch i := slices.IndexFunc(list, func(other T) bool { return id(other) == id(item) }); {
	case i >= 0 && keep:
		list[i] = item
	case i >= 0:
		return slices.Delete(list, i, i+1)
	case keep:
		return append(list, item)
	}
	return list
}
