package node

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/server"
	"dshnode/testnet/must"
)

func TestAgentsAreRefusedEveryOtherRoute(t *testing.T) {
	open := []string{
		"GET /v1/status", "GET /v1/openapi.yaml", "GET /v1/peers", "GET /v1/sessions",
		"GET /v1/deliveries", "POST /v1/deliveries", "GET /v1/deliveries/{message}/outcome",
		"GET /v1/rooms", "POST /v1/rooms", "GET /v1/rooms/{room}",
		"POST /v1/rooms/{room}/members", "DELETE /v1/rooms/{room}/members/{member}",
		"GET /v1/rooms/{room}/messages", "POST /v1/rooms/{room}/messages", "GET /v1/rooms/{room}/messages/{message}/outcome",
		"GET /v1/rooms/{room}/messages/{message}", "GET /v1/tools", "POST /v1/tools/{tool}",
		"POST /v1/rooms/{room}/tasks", "GET /v1/rooms/{room}/tasks", "GET /v1/rooms/{room}/tasks/{task}",
		"POST /v1/rooms/{room}/messages/{message}/withdraw", "GET /v1/rooms/{room}/search", "GET /v1/rooms/{room}/events",
		"GET /v1/rooms/{room}/moment", "GET /v1/rooms/{room}/export", "GET /v1/rooms/{room}/audit",
		"POST /v1/rooms/{room}/messages/{message}/copies", "GET /v1/tasks", "GET /v1/search",
		"POST /v1/workers",
		"GET /v1/deliveries/moving", "GET /v1/rooms/{room}/messages/{message}/files/{name}",
	}
	f := start(t, "alder")
	_, token := f.agent(t, "agent")
	f.session(t, "other", "true")
	for _, op := range server.Operations() {
		method, path, _ := strings.Cut(op.Route, " ")
		name := op.Route
		t.Run(name, func(t *testing.T) {
			target := regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "other")
			f.raw(t, method, target, "{}", "Bearer wrong").wantError(t, http.StatusUnauthorized, api.Forbidden)
			if !slices.Contains(open, name) {
				f.raw(t, method, target, "{}", "Bearer "+token).wantError(t, http.StatusForbidden, api.Forbidden, "an agent may")
			}
		})
	}
}

func TestABadHeaderIsNeverThePerson(t *testing.T) {
	f := start(t, "alder")
	for _, header := range [][]string{{""}, {"Bearer"}, {"Bearer  "}, {"Basic eDp5"}, {"Bearer a", "Bearer b"}} {
		f.raw(t, http.MethodGet, "/v1/approvals", "", header...).wantError(t, http.StatusUnauthorized, api.Forbidden)
	}
	for _, token := range []string{" ", "a\nb", "\xff"} {
		wantError(t, errOf(client.New(f.dir, token).Approvals(t.Context())), api.Forbidden)
	}
}

func TestAnAgentIsOnlyItself(t *testing.T) {
	ctx, f := t.Context(), start(t, "alder")
	self, token := f.agent(t, "agent")
	other := f.session(t, "other", "true")
	for _, name := range []string{"shared", "private"} {
		must.Get(f.person.CreateRoom(ctx, name))(t)
		must.Get(f.person.Invite(ctx, name, api.Invitation{Session: "other"}))(t)
	}
	must.Get(f.person.Invite(ctx, "shared", api.Invitation{Session: "agent"}))(t)

	for face, agent := range map[string]*client.Client{"socket": client.New(f.dir, token), "in process": f.Client(token)} {
		t.Run(face, func(t *testing.T) {
			for _, as := range []string{"", "AGENT"} {
				if m := must.Get(agent.Post(ctx, "shared", api.Post{Text: "hi", As: as}))(t); m.Author.ID != self.ID {
					t.Errorf("as %q, the author is %+v", as, m.Author)
				}
			}
			wantError(t, errOf(agent.Post(ctx, "shared", api.Post{Text: "hi", As: "other"})), api.Forbidden)
			wantError(t, errOf(agent.Send(ctx, api.Send{To: "agent", Text: "hi", As: "other"})), api.Forbidden)
			wantError(t, agent.Down(ctx), api.Forbidden)
			if len(must.Get(agent.Transcript(ctx, "agent", 0, 0))(t).Entries) == 0 {
				t.Error("its own transcript is empty")
			}
			if rooms := must.Get(agent.Rooms(ctx))(t); len(rooms) != 1 || rooms[0].Name != "shared" {
				t.Errorf("it sees %+v", rooms)
			}
			if _, err := agent.Read(ctx, "private", api.Read{}); !api.Final(err) {
				t.Errorf("reading a room that it isn't in: %v", err)
			}
		})
	}
	if m := must.Get(f.person.Post(ctx, "shared", api.Post{Text: "hi", As: "other"}))(t); m.Author.ID != other.ID {
		t.Errorf("the person spoke as %+v", m.Author)
	}
	wantError(t, errOf(f.person.Post(ctx, "shared", api.Post{Text: "hi", As: "nobody"})), api.NotFound)
}
