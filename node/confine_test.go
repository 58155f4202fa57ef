package node

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/server"
	"dshnode/testnet/must"
)

// pair pairs two nodes, and gives the guest these grants on the host.
func pair(t *testing.T, host, guest fixture, grants ...api.Grant) {
	t.Helper()
	must.Get(guest.person.Redeem(t.Context(), must.Get(host.person.NewTicket(t.Context(), grants, 0))(t).Ticket, nil))(t)
	eventually(t, "the nodes to meet", func() bool { return host.weave.Peers()[0].State == api.Online })
}

// confined is alder with an agent in the middle of a turn that birch, which has no grant, has caused.
// The agent is in the rooms shared and secret-room; secret-session is in neither.
type confined struct {
	fixture
	birch fixture
	self  api.Session
	token string
	agent *client.Client
}

func confinedBy(t *testing.T, wake func(confined)) confined {
	t.Helper()
	ctx := t.Context()
	c := confined{fixture: start(t, "alder"), birch: start(t, "birch")}
	pair(t, c.fixture, c.birch)
	var woken func() map[string]string
	c.self, woken = c.sleeper(t, "agent")
	c.session(t, "secret-session", "true")
	for _, room := range []string{"shared", "secret-room"} {
		must.Get(c.person.CreateRoom(ctx, room))(t)
		must.Get(c.person.Invite(ctx, room, api.Invitation{Session: "agent"}))(t)
	}
	must.Get(c.person.Invite(ctx, "shared", api.Invitation{Peer: "birch"}))(t)
	wake(c)
	c.token = woken()["DSHNODE_TOKEN"]
	c.agent = client.New(c.dir, c.token)
	return c
}

func confinedToRoom(t *testing.T) confined {
	return confinedBy(t, func(c confined) {
		must.Get(c.birch.person.Post(t.Context(), "shared", api.Post{Text: "go", Mentions: []string{"agent"}}))(t)
	})
}

// writesTo returns every kind of write, aimed at a room or a session.
func writesTo(ctx context.Context, agent *client.Client, room, session string) []func() error {
	return []func() error{
		func() error { return errOf(agent.Post(ctx, room, api.Post{Text: "hello"})) },
		func() error { return errOf(agent.Send(ctx, api.Send{To: session, Text: "hello"})) },
		func() error { return errOf(agent.Send(ctx, api.Send{Peer: room, To: session, Text: "hello"})) },
		func() error { return errOf(agent.CreateRoom(ctx, room)) },
		func() error { return errOf(agent.Invite(ctx, room, api.Invitation{Session: session})) },
		func() error { return errOf(agent.RemoveMember(ctx, room, "agent")) },
	}
}

func TestNoRouteTellsAConfinedAgentOfAnythingElse(t *testing.T) {
	c := confinedToRoom(t)
	answered := []string{"GET /v1/tools", "GET /v1/status", "GET /v1/openapi.yaml", "GET /v1/rooms", "GET /v1/tasks"}
	for _, op := range server.Operations() {
		method, path, _ := strings.Cut(op.Route, " ")
		name := op.Route
		var bodies []string
		for _, ref := range []string{"secret-room", "secret-session", "birch", "missing", "agent"} {
			got := c.raw(t, method, regexp.MustCompile(`{\w+}`).ReplaceAllString(path, ref), "{}", "Bearer "+c.token)
			if open := slices.Contains(answered, name); open != (got.status < http.StatusMultipleChoices && got.status != http.StatusAccepted) {
				t.Errorf("%s for %s: %d %s", name, ref, got.status, got.body)
			}
			if ref != "agent" {
				bodies = append(bodies, regexp.MustCompile(`a_\w{16}|"lastActive":"[^"]*"`).ReplaceAllString(string(got.body), ""))
			}
		}
		if len(slices.Compact(bodies)) > 1 || strings.Contains(bodies[0], "secret-") {
			t.Errorf("%s tells: %q", name, bodies)
		}
	}
}

func TestAConfinedAgentsStatusNamesNobodyInItsCheckout(t *testing.T) {
	ctx := t.Context()
	c := confinedBy(t, func(c confined) {
		must.OK(t, os.WriteFile(filepath.Join(c.self.Workspace, ".git"), []byte("gitdir: elsewhere\n"), 0o600))
		must.Get(c.person.NewSession(ctx, api.NewSession{Title: "secret-sharer", Workspace: c.self.Workspace, Command: []string{"true"}}))(t)
		must.Get(c.birch.person.Post(ctx, "shared", api.Post{Text: "go", Mentions: []string{"agent"}}))(t)
	})
	persons, own := must.Get(c.person.Session(ctx, "agent"))(t), must.Get(c.agent.Status(ctx))(t).Session
	if len(persons.SharesWith) == 0 || len(own.SharesWith) > 0 {
		t.Errorf("its person sees %q, and it sees %q", persons.SharesWith, own.SharesWith)
	}
}

func TestARenamedRoomsNameIsLookedUpButNotItsPrefix(t *testing.T) {
	ctx, c := t.Context(), confinedToRoom(t)
	own := must.Get(c.person.RenameRoom(ctx, "shared", "renamed"))(t)
	for n := 0; api.CodeOf(errOf(c.person.Room(ctx, own.ID[:3]))) != api.Ambiguous; n++ {
		must.Get(c.person.CreateRoom(ctx, fmt.Sprint("secret", n)))(t)
	}
	must.Get(c.agent.Room(ctx, "renamed"))(t)
	cedar := start(t, "cedar")
	pair(t, cedar, c.fixture)
	must.Get(cedar.person.CreateRoom(ctx, "renamed"))(t)
	must.Get(cedar.person.Invite(ctx, "renamed", api.Invitation{Peer: "alder"}))(t)
	wantError(t, errOf(c.agent.Room(ctx, "renamed")), api.Forbidden)
	must.Get(c.agent.Room(ctx, own.ID[:3]))(t)
}

func TestAConfinedAgentWorksInItsRoom(t *testing.T) {
	ctx, c := t.Context(), confinedToRoom(t)
	// An ambiguous name must not list its candidates.
	must.Get(c.birch.person.CreateRoom(ctx, "secret-room"))(t)
	must.Get(c.birch.person.Invite(ctx, "secret-room", api.Invitation{Peer: "alder"}))(t)
	wantError(t, errOf(c.agent.Room(ctx, "secret-room")), api.Forbidden, "reaches only that room")

	rooms := must.Get(c.agent.Rooms(ctx))(t)
	if len(rooms) != 1 || rooms[0].Name != "shared" {
		t.Fatalf("it sees %+v", rooms)
	}
	for _, ref := range []string{" SHARED", rooms[0].ID, rooms[0].ID[:3]} {
		m := must.Get(c.agent.Post(ctx, ref, api.Post{Text: "here"}))(t)
		must.Get(c.agent.Outcome(ctx, ref, m.ID, api.Follow{}))(t)
		must.Get(c.agent.Read(ctx, ref, api.Read{}))(t)
		must.Get(c.agent.Invite(ctx, ref, api.Invitation{Session: "agent"}))(t)
	}
	if s := must.Get(c.agent.Status(ctx))(t); s.Session.ID != c.self.ID || len(s.Addrs) > 0 {
		t.Errorf("its status is %+v", s)
	}
	wantError(t, errOf(c.agent.Invite(ctx, "shared", api.Invitation{Session: "secret-session"})), api.HeldBack)
	must.Get(c.person.Post(ctx, "shared", api.Post{Text: "the person is never confined", As: "agent"}))(t)
	must.Get(c.agent.RemoveMember(ctx, "shared", "agent"))(t)
	wantError(t, errOf(c.agent.Sessions(ctx, "", false)), api.Forbidden) // leaving doesn't free it
}

func TestHeldAnswersDoNotDependOnWhatExists(t *testing.T) {
	ctx, c := t.Context(), confinedToRoom(t)
	c.session(t, "twin", "true")
	c.session(t, "twin", "true")
	answers := func(room, session string) (all []string) {
		for _, write := range writesTo(ctx, c.agent, room, session) {
			err := write()
			wantError(t, err, api.HeldBack, "Do not repeat")
			all = append(all, regexp.MustCompile(`a_\w{16}`).ReplaceAllString(err.Error(), ""))
		}
		return all
	}
	there := answers("secret-room", "secret-session")
	room, session := must.Get(c.person.Room(ctx, "secret-room"))(t), must.Get(c.person.Session(ctx, "secret-session"))(t)
	if got := answers(room.ID[:12], session.ID[:12]); !slices.Equal(got, there) {
		t.Errorf("for prefixes it hears %q, and otherwise %q", got, there)
	}
	for _, a := range must.Get(c.person.Approvals(ctx))(t) { // or the rest would pass the limit of held writes
		must.Get(c.person.Decide(ctx, a.ID[:12], false))(t)
	}
	for _, name := range []string{"missing", "twin"} {
		if got := answers(name, name); !slices.Equal(got, there) {
			t.Errorf("for %s it hears %q, and otherwise %q", name, got, there)
		}
	}
	open := must.Get(c.person.Approvals(ctx))(t)
	futile := open[slices.IndexFunc(open, func(a api.Approval) bool { return strings.Contains(a.Detail, "more than one session") })]
	wantError(t, errOf(c.person.Decide(ctx, futile.ID, true)), api.Conflict, "deny it")
	must.Get(c.person.Decide(ctx, futile.ID, false))(t)
}

func TestADirectWakeConfinesToItsSender(t *testing.T) {
	ctx := t.Context()
	c := confinedBy(t, func(c confined) {
		c.birch.session(t, "asker", "true")
		c.birch.session(t, "bystander", "true")
		must.Get(c.birch.person.Send(ctx, api.Send{Peer: "alder", To: "agent", Text: "go", As: "asker"}))(t)
		must.Get(c.person.Decide(ctx, c.awaitApproval(t).ID, true))(t)
	})
	if sent := must.Get(c.agent.Send(ctx, api.Send{Peer: "Birch", To: "ASKER", Text: "answer"}))(t); !sent.Delivered {
		t.Errorf("its answer is %+v", sent)
	}
	wantError(t, errOf(c.agent.Send(ctx, api.Send{Peer: "birch", To: "bystander", Text: "psst"})), api.HeldBack, "only that sender")
	wantError(t, errOf(c.agent.Post(ctx, "shared", api.Post{Text: "psst"})), api.HeldBack)
	wantError(t, errOf(c.agent.Read(ctx, "shared", api.Read{})), api.Forbidden)
	if rooms := must.Get(c.agent.Rooms(ctx))(t); len(rooms) > 0 {
		t.Errorf("it sees %+v", rooms)
	}
	must.Get(c.person.Decide(ctx, c.awaitApproval(t).ID, true))(t)
	c.birch.awaitApproval(t) // birch's own person is asked in turn
}
