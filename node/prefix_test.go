package node

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestTheStartOfAPeersApprovalInPsNeverMeansALocalOne(t *testing.T) {
	asker := scripted{id: "asker", turn: func(ctx context.Context, _ engine.Session, turn engine.Turn) error {
		turn.Ask(ctx, engine.Permission{Action: engine.Execute, Tool: "shell", Detail: "make", Subject: "make"})
		return nil
	}}
	ctx, laptop := t.Context(), start(t, "laptop")
	vps := startWith(t, Options{Home: t.TempDir(), Name: "vps", Listen: loopback, Engines: []engine.Engine{asker}})
	pair(t, vps, laptop, api.GrantManage) // and not approve
	must.Get(vps.person.NewSession(ctx, api.NewSession{Title: "agent", Workspace: t.TempDir(), Preset: "asker"}))(t)
	must.Get(vps.person.Send(ctx, api.Send{To: "agent", Text: "build"}))(t)
	theirs := vps.awaitApproval(t).ID
	eventually(t, "ps to show it", func() bool {
		return slices.ContainsFunc(must.Get(laptop.person.Overview(ctx))(t), func(s api.LiveSession) bool { return s.Approval == theirs })
	})
	short := theirs[:len("a_0")]
	wantError(t, errOf(laptop.person.Decide(ctx, short, true)), api.Forbidden, "peer allow", "approve")

	var ours string
	for !strings.HasPrefix(ours, short) {
		ours = must.Get(store.Write(laptop.store, func(tx *store.Tx) (string, error) {
			return laptop.approvals.Ask(tx, approval.Record{Approval: api.Approval{Kind: api.AskPermission}}, time.Hour)
		}))(t)
	}
	wantError(t, errOf(laptop.person.Decide(ctx, short, true)), api.Ambiguous, ours, theirs)
}
