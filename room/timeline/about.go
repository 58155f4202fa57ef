package timeline

import (
	"dshnode/node/api"
	"dshnode/node/naming"
	"dshnode/node/store"
)

// Renamed gives the room another name.
type Renamed struct {
	Name string `json:"name"`
	Actor
}

func (Renamed) kind() Kind { return kindRenamed }

func (b Renamed) apply(w writer, ev Event, _ *Head) {
	w.happened(ev, b.happening(ev))
	w.setName(b.Name)
}

func (b Renamed) happening(Event) api.Happening {
	return api.Happening{Kind: api.Renamed, By: b.By, Name: b.Name}
}

func (b Renamed) check() error {
	if clean, err := naming.Clean("room name", b.Name); err != nil || clean == b.Name {
		return err
	}
	return api.Errorf(api.Invalid, "the room name has spaces around it")
}

func (w writer) setName(name string) {
	w.tx.Put(w.key(roomNames), name)
	w.observer.Renamed(name)
}

// Name returns the room's latest name. It is empty in a view that is older than its table, and was never renamed.
func (v View) Name() string {
	name, _ := store.Get[string](v.tx, v.key(roomNames))
	return name
}

// Briefed replaces the room's brief or, with no text, clears it. The text is hashed with the event, and so
// stays in the log for good.
type Briefed struct {
	Text string `json:"text"`
	Actor
}

func (Briefed) kind() Kind { return kindBrief }

func (b Briefed) apply(w writer, ev Event, _ *Head) {
	what := b.happening(ev)
	w.tx.Put(w.key(briefs), b.brief(ev))
	what.Brief = nil // a snapshot has many happenings, and a cache very many
	w.happened(ev, what)
}

func (b Briefed) brief(ev Event) api.Brief {
	return api.Brief{Text: b.Text, By: b.party().Node, At: timeOf(ev.At), Seq: ev.Seq}
}

func (b Briefed) happening(ev Event) api.Happening {
	what := api.Happening{Kind: api.Unbriefed, By: b.party().Name}
	if b.Text != "" {
		what.Kind, what.Brief = api.Briefed, new(b.brief(ev))
	}
	return what
}

func (b Briefed) check() error {
	if b.Text == "" {
		return nil
	}
	return api.CheckBrief(b.Text)
}

// Brief returns the room's brief, which has no text if there is none.
func (v View) Brief() api.Brief {
	b, _ := store.Get[api.Brief](v.tx, v.key(briefs))
	return b
}
