package node

import (
	"slices"
	"sync"
	"testing"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/client"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestASlowAllowedWriteHoldsUpOnlyItsOwnSession(t *testing.T) {
	ctx, f, birch := t.Context(), start(t, "alder"), start(t, "birch")
	pair(t, birch, f, api.GrantWake)
	birch.session(t, "reader", "true")
	slow, slowAgent := f.attacher(t)
	quick, token := f.agent(t, "quick")
	eventually(t, "the nodes to meet", func() bool { return f.weave.Peers()[0].State == api.Online })
	must.Get(f.person.Invite(ctx, "own", api.Invitation{Session: quick.ID}))(t)
	must.Get(f.person.Invite(ctx, "own", api.Invitation{Peer: "birch"}))(t)
	for _, s := range []api.Session{slow, quick} {
		shellIn(t, s.Workspace, "echo x > note")
	}
	var asked []string
	held := func(_ any, err error) {
		wantError(t, err, api.HeldBack)
		for _, a := range must.Get(f.person.Approvals(ctx))(t) {
			if !slices.Contains(asked, a.ID) {
				asked = append(asked, a.ID)
			}
		}
	}
	held(slowAgent.Send(ctx, api.Send{Peer: "birch", To: "reader", Attach: paths("note")}))
	for _, text := range []string{"c", "b", "a"} {
		held(slowAgent.Post(ctx, "own", api.Post{Text: text, Attach: paths("note")}))
	}
	held(client.New(f.dir, token).Post(ctx, "own", api.Post{Text: "meanwhile", Attach: paths("note")}))

	// While its store's one writer is kept busy, birch can't take the direct message.
	var wg sync.WaitGroup
	defer wg.Wait()
	stalled, goOn := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(goOn) })
	defer release()
	wg.Go(func() { _ = birch.store.Update(func(*store.Tx) error { close(stalled); <-goOn; return nil }) })
	<-stalled
	for _, id := range asked {
		must.Get(f.approvals.Decide(id, approval.Decision{Answer: approval.Answer{Allow: true}, By: "alder"}))(t)
	}
	eventually(t, "the other session's post", func() bool { return len(f.heldRows(t)) < len(asked) })
	if got := f.texts(t, "own"); !slices.Equal(got, []string{"quick: meanwhile"}) {
		t.Fatalf("during the send, the room has %q", got)
	}
	release()
	eventually(t, "the rest", func() bool { return len(f.heldRows(t)) == 0 })
	if got := f.texts(t, "own")[1:]; !slices.Equal(got, []string{"agent: c", "agent: b", "agent: a"}) {
		t.Errorf("then came %q", got)
	}
}
