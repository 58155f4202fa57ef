package node

import (
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestARenameCatchesNothingThatWasMeantForAnotherRoom(t *testing.T) {
	ctx := t.Context()
	c := confinedBy(t, func(c confined) {
		must.Get(c.birch.person.CreateRoom(ctx, "theirs"))(t)
		must.Get(c.birch.person.Invite(ctx, "theirs", api.Invitation{Peer: "alder"}))(t)
		must.Get(c.person.Invite(ctx, "theirs", api.Invitation{Session: "agent"}))(t)
		must.Get(c.person.Post(ctx, "secret-room", api.Post{Text: "go nowhere"}))(t)
		must.Get(c.birch.person.SetBrief(ctx, "theirs", "test first"))(t)
		must.Get(c.birch.person.Post(ctx, "theirs", api.Post{Text: "go", Mentions: []string{"agent"}}))(t)
	})
	id := must.Get(c.person.Room(ctx, "theirs"))(t).ID
	rename := func(name string) {
		must.Get(c.birch.person.RenameRoom(ctx, id, name))(t)
		eventually(t, "the new name", func() bool { return must.Get(c.person.Room(ctx, id))(t).Name == name })
	}
	wantError(t, errOf(c.person.RenameRoom(ctx, id, "mine")), api.Forbidden, "only its owner", "grant manage")
	if hits := must.Get(c.agent.SearchAll(ctx, "go", 0))(t).Messages; len(hits) != 1 || hits[0].Room.ID != id {
		t.Errorf("the confined agent found %+v", hits)
	}
	if got := c.raw(t, "POST", "/v1/tools/chat_read", `{"room": "theirs"}`, "Bearer "+c.token); !strings.Contains(string(got.body), "test first") {
		t.Errorf("chat_read gave %s", got.body)
	}

	wantError(t, errOf(c.agent.Post(ctx, "secret-room", api.Post{Text: "held before"})), api.HeldBack)
	held := c.awaitApproval(t)
	rename("secret-room")
	wantError(t, errOf(c.agent.Post(ctx, "secret-room", api.Post{Text: "held after"})), api.HeldBack)
	wantError(t, errOf(c.person.Post(ctx, "secret-room", api.Post{Text: "whose?"})), api.Ambiguous)
	must.Get(c.person.Decide(ctx, held.ID, true))(t)
	eventually(t, "the held post", func() bool { return len(must.Get(c.person.SearchAll(ctx, "held", 0))(t).Messages) > 0 })
	if hits := must.Get(c.person.SearchAll(ctx, "held", 0))(t).Messages; len(hits) != 1 || hits[0].Room.ID == id {
		t.Errorf("the held posts went to %+v", hits)
	}
	rename("free")
	must.Get(c.agent.Post(ctx, "free", api.Post{Text: "here"}))(t)
}
