package node

import (
	"fmt"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestAReportOfALostNodeIsBoundedAndTellsNothing(t *testing.T) {
	ctx, alder, birch, cedar := t.Context(), start(t, "alder"), start(t, "birch"), start(t, "cedar")
	for _, other := range []fixture{birch, cedar} {
		must.Get(other.person.Redeem(ctx, must.Get(alder.person.NewTicket(ctx, nil, 0))(t).Ticket, nil))(t)
	}
	report := func(id string, node api.NodeRef) (answer api.Hearing, err error) {
		err = birch.weave.Call(ctx, alder.weave.Self().ID, "lost.report", map[string]any{"id": id, "node": node}, &answer)
		return answer, err
	}
	for _, bad := range []api.NodeRef{alder.weave.Self(), birch.weave.Self(), {ID: "a\x00b", Name: "x"}, {ID: cedar.weave.Self().ID, Name: "a\nb"}} {
		wantError(t, errOf(report("1", bad)), api.Invalid)
	}

	// A peer of the receiver's gets the same answer as a node that it has never heard of, and can't be given a false name.
	nodes := []api.NodeRef{{ID: cedar.weave.Self().ID, Name: "a stranger"}}
	for i := range 8 {
		nodes = append(nodes, api.NodeRef{ID: madeUpNode(i), Name: "unknown"})
	}
	for i, node := range nodes[:8] {
		for range 2 {
			if answer := must.Get(report(fmt.Sprint(i), node))(t); answer != api.HearingAsking {
				t.Fatalf("of %s it says %q", node.Name, answer)
			}
		}
	}
	wantError(t, errOf(report("8", nodes[8])), api.Limit)
	open := must.Get(alder.person.Approvals(ctx))(t)
	if len(open) != 8 || !strings.Contains(open[0].Detail, "is cedar (") {
		t.Fatalf("the approvals are %+v", open)
	}

	// The node that it is about can't answer, whatever its grants.
	must.Get(alder.person.SetGrants(ctx, "cedar", []api.Grant{api.GrantApprove}, true))(t)
	eventually(t, "cedar to see the others", func() bool { return len(must.Get(cedar.person.Approvals(ctx))(t)) == 7 })
	wantError(t, errOf(cedar.person.Decide(ctx, open[0].ID, false)), api.NotFound)

	must.Get(alder.person.Decide(ctx, open[0].ID, false))(t)
	if answer := must.Get(report("0", nodes[0]))(t); answer != api.HearingDeclined {
		t.Fatalf("after a denial it says %q", answer)
	}
	must.Get(alder.person.RemovePeer(ctx, "birch"))(t)
	if left := must.Get(alder.person.Approvals(ctx))(t); len(left) != 0 {
		t.Errorf("its reporter has gone, and left %+v", left)
	}
}

// madeUpNode returns a well-formed id that no running node has.
func madeUpNode(i int) string {
	return "12D3KooWD3eckifWpRn9wQpMG9R9hX3sD158z7EqHWmweQAJU5S" + string("ABCDEFGH"[i])
}
