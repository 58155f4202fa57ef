package web

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/client"
)

// liveView is what `dshnode ps` shows, node by node.
type liveView struct {
	Nodes  []liveNode
	Totals api.Totals
	Costs  []string
}

type liveNode struct {
	api.NodeRef
	On     string // its id, if it is a peer
	Lines  []liveLine
	Absent *api.LiveSession // in place of its lines
}

type liveLine struct {
	api.LiveSession
	For string
}

func (f *frame) overview(ctx context.Context, host *client.Client) (v liveView, _ error) {
	list, err := host.RecentOverview(ctx)
	if err != nil {
		return v, err
	}
	v.Totals = api.TotalsOf(list)
	for _, currency := range slices.Sorted(maps.Keys(v.Totals.Costs)) {
		v.Costs = append(v.Costs, api.Money(v.Totals.Costs[currency], currency))
	}
	tellLinesApart(list)
	for i, s := range list {
		if i == 0 || s.NodeID != list[i-1].NodeID {
			v.Nodes = append(v.Nodes, liveNode{NodeRef: f.named(api.NodeRef{ID: s.NodeID, Name: s.Node}), On: f.Peer(s.NodeID).ID})
		}
		if node := &v.Nodes[len(v.Nodes)-1]; s.Absent {
			node.Absent = &s
		} else {
			s.LastDid = f.deed(s.LastDid)
			node.Lines = append(node.Lines, liveLine{s, f.span(time.Since(s.Since))})
		}
	}
	return v, nil
}

// deed rewords only the node's own words at the start of what a session last did. The rest is the session's.
func (f *frame) deed(did string) string {
	if ours, its, ok := strings.Cut(did, ": "); ok {
		return f.said(ours) + ": " + its
	}
	return f.said(did)
}

// span writes a duration in its largest sensible unit.
func (f *frame) span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return f.say("span.seconds", max(0, d/time.Second))
	case d < time.Hour:
		return f.say("span.minutes", d/time.Minute)
	case d < 2*day:
		return f.say("span.hours", d/time.Hour)
	}
	return f.say("span.days", d/day)
}
