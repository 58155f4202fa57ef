package faults

import (
	"fmt"
	"strings"
	"time"

	"dshnode/node/api"
)

// examples is how many violations of each kind are spelled out.
const examples = 5

// String counts each kind of violation.
func (v Verdict) String() string {
	var b strings.Builder
	for _, kind := range []Violation{Lost, Doubled, RanTwice, OutOfOrder, FalseState, NeverEnded, NeverTold, ToldTwice, FileHarmed, StrayFile} {
		fmt.Fprintf(&b, "%7d %s\n", len(v[kind]), kind)
		for _, example := range v[kind][:min(len(v[kind]), examples)] {
			fmt.Fprintf(&b, "\t%s\n", example)
		}
	}
	return b.String()
}

// Tally is how much a history holds. A clean verdict is worth only as much as that.
type Tally struct {
	Faults     map[FaultKind]int
	Longest    map[FaultKind]time.Duration
	Deliveries map[api.DeliveryState]int

	BusyKills, Packets            int // kills of a node that had posts in hand; packets lost
	Posts, Queued, Retried        int
	Messages, Sightings, Followed int
	Turns, Heard, Listed, Files   int
}

// Tally counts what happened.
func (h History) Tally() Tally {
	t := Tally{
		Faults: map[FaultKind]int{}, Longest: map[FaultKind]time.Duration{}, Deliveries: map[api.DeliveryState]int{},
		Posts: len(h.Posts), Sightings: len(h.Sightings), Heard: len(h.Heard),
	}
	for _, f := range h.Faults {
		t.Faults[f.Kind]++
		t.Longest[f.Kind] = max(t.Longest[f.Kind], f.Mended.Sub(f.Landed))
		t.Packets += f.Packets
		if f.Kind == Kill && f.Posts > 0 {
			t.BusyKills++
		}
	}
	for _, p := range h.Posts {
		t.Files += len(p.Files)
		t.Retried += min(p.Retries, 1)
		if p.State == api.Queued {
			t.Queued++
		}
	}
	for _, timeline := range h.Timelines {
		t.Messages += len(timeline)
		for _, m := range timeline {
			for _, d := range m.Deliveries {
				t.Deliveries[d.State]++
			}
		}
	}
	for _, s := range h.Sessions {
		t.Turns += len(s.Turns)
	}
	for _, inbox := range h.Inboxes {
		t.Listed += len(inbox)
	}
	for _, f := range h.Followers {
		t.Followed += len(f.IDs)
	}
	return t
}

func (t Tally) String() string {
	var b strings.Builder
	line := func(n int, format string, args ...any) { fmt.Fprintf(&b, "%7d %s\n", n, fmt.Sprintf(format, args...)) }
	line(t.Faults[Kill], "kills, %d of a node with posts in hand; and %d more during a start", t.BusyKills, t.Faults[KillEarly])
	line(t.Faults[Stop], "clean stops")
	line(t.Faults[Freeze], "freezes, of up to %.1f s", t.Longest[Freeze].Seconds())
	line(t.Faults[Partition], "partitions, of up to %.1f s, which lost %d packets", t.Longest[Partition].Seconds(), t.Packets)
	line(t.Posts, "posts acknowledged, %d as queued and %d after being sent again", t.Queued, t.Retried)
	line(t.Files, "files with them")
	line(t.Messages, "messages with the replies; followers were given %d", t.Followed)
	line(t.Turns, "turns begun; %d deliveries done, %d interrupted", t.Deliveries[api.Done], t.Deliveries[api.Interrupted])
	line(t.Heard, "notices read by leads; %d failures shown to people", t.Listed)
	line(t.Sightings, "states seen on the way")
	return b.String()
}
