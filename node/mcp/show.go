package mcp

import (
	"sort"
	"strings"

	"dshnode/node/api"
)

// pageBytes bounds a tool's result.
const pageBytes = 32 << 10

// What follows are the API's shapes, cut down to what a model needs.

type member struct {
	ID    string          `json:"id"`
	Alias string          `json:"alias"`
	Kind  api.MemberKind  `json:"kind"`
	Node  string          `json:"node"`
	State api.MemberState `json:"state"`
}

func showMember(m api.Member) member {
	return member{ID: m.ID, Alias: m.Alias, Kind: m.Kind, Node: m.Node.Name, State: m.State}
}

type room struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Owner       string    `json:"owner"`
	State       api.Reach `json:"state"`
	You         string    `json:"you,omitempty"`
	Members     []member  `json:"members,omitempty"`
	MoreMembers *readArgs `json:"moreMembers,omitempty"`
}

// showRoom lists the members from the offset-th on, in a quarter of a page.
func showRoom(r api.Room, offset int) room {
	shown := room{ID: r.ID, Name: r.Name, Owner: r.Owner.Name, State: r.State}
	for _, m := range r.Members[min(offset, len(r.Members)):] {
		shown.Members = append(shown.Members, showMember(m))
	}
	shown.Members = fit(shown.Members, pageBytes/4)
	if next := offset + len(shown.Members); next < len(r.Members) {
		shown.MoreMembers = &readArgs{Room: r.ID, Offset: uint64(next)}
	}
	return shown
}

type delivery struct {
	To     string            `json:"to,omitempty"`
	State  api.DeliveryState `json:"state,omitempty"`
	Detail string            `json:"detail,omitempty"`
	Others int               `json:"others,omitempty"` // in the last row: how many are left out
}

func showDeliveries(all []api.Delivery) []delivery {
	var list []delivery
	for _, d := range all {
		list = append(list, delivery{To: d.Alias, State: d.State, Detail: d.Detail})
	}
	if list = fit(list, pageBytes/8); len(list) < len(all) {
		list = append(list, delivery{Others: len(all) - len(list)})
	}
	return list
}

// fit returns the first items whose JSON takes at most room bytes.
func fit[T any](items []T, room int) []T {
	for i, item := range items {
		if room -= len(encode(item)) + 1; room < 0 {
			return items[:i]
		}
	}
	return items
}

// fitText returns the longest start of text whose JSON takes at most room bytes.
func fitText(text string, room int) string {
	start := func(n int) string { return strings.ToValidUTF8(text[:n], "") }
	tooLong := sort.Search(min(len(text), room)+1, func(n int) bool { return len(encode(start(n))) > room })
	return start(max(tooLong-1, 0))
}
