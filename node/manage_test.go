package node

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/server"
	"dshnode/node/web"
	"dshnode/testnet/must"
)

// trust pairs two nodes, and gives guest these grants on host.
func trust(t *testing.T, host, guest fixture, grants ...api.Grant) {
	t.Helper()
	must.Get(guest.person.Redeem(t.Context(), must.Get(host.person.NewTicket(t.Context(), grants, 0))(t).Ticket, nil))(t)
}

func TestAManagerReachesOnlyTheRoutesThatSaySo(t *testing.T) {
	open := []string{
		"GET /v1/presets", "GET /v1/engines", "GET /v1/deliveries", "POST /v1/sessions", "GET /v1/sessions", "GET /v1/sessions/{session}",
		"POST /v1/advice",
		"GET /v1/relay", "POST /v1/relay/serve", "POST /v1/relay/use", "POST /v1/relay/stop",
		"GET /v1/ps", "GET /v1/rules", "DELETE /v1/rules/{rule}",
		"GET /v1/sessions/{session}/transcript", "GET /v1/sessions/{session}/approvals",
		"POST /v1/sessions/{session}/cancel", "POST /v1/sessions/{session}/retry",
		"POST /v1/sessions/{session}/pause", "POST /v1/sessions/{session}/resume", "POST /v1/sessions/{session}/reset",
		"GET /v1/sessions/{session}/retryable", "POST /v1/sessions/{session}/retry-all", "POST /v1/pause", "POST /v1/resume",
		"POST /v1/rooms/{room}/pause", "POST /v1/rooms/{room}/resume", "GET /v1/inbox", "GET /v1/inbox/items/{item}", "POST /v1/inbox/dismiss",
		"POST /v1/sessions/{session}/archive", "POST /v1/sessions/{session}/unarchive", "POST /v1/sessions/{session}/rename",
		"POST /v1/sessions/{session}/preset", "POST /v1/rooms", "GET /v1/rooms/{room}", "DELETE /v1/rooms/{room}",
		"POST /v1/rooms/{room}/members", "DELETE /v1/rooms/{room}/members/{member}", "POST /v1/rooms/{room}/transfer",
		"DELETE /v1/sessions/{session}",
		"POST /v1/rooms/{room}/rename", "POST /v1/rooms/{room}/brief", "DELETE /v1/rooms/{room}/brief", "GET /v1/rooms", "GET /v1/tasks", "GET /v1/search",
		"GET /v1/rooms/{room}/messages", "POST /v1/rooms/{room}/read", "GET /v1/rooms/{room}/tasks", "GET /v1/rooms/{room}/search",
		"DELETE /v1/rooms/{room}/transfer", "POST /v1/rooms/{room}/messages/{message}/withdraw",
		"POST /v1/rooms/{room}/passes", "GET /v1/rooms/{room}/passes", "GET /v1/passes", "DELETE /v1/rooms/{room}/passes/{pass}",
	}
	ctx, vps, laptop := t.Context(), start(t, "vps"), start(t, "laptop")
	trust(t, vps, laptop, api.GrantWake, api.GrantApprove)
	ask := func(method, target string) (r struct {
		Status int
		Body   []byte
	}, err error) {
		err = laptop.weave.Call(ctx, vps.Status().ID, "node.manage", map[string]any{"method": method, "target": target, "body": []byte("{}")}, &r)
		return r, err
	}
	wantError(t, errOf(ask(http.MethodGet, "/v1/sessions")), api.Forbidden, "run on vps: dshnode peer allow laptop manage")

	must.Get(vps.person.SetGrants(ctx, "laptop", []api.Grant{api.GrantManage}, true))(t)
	for _, op := range server.Operations() {
		if op.ID == "drain" { // it would stop the node, and has a test of its own
			continue
		}
		method, path, _ := strings.Cut(op.Route, " ")
		r := must.Get(ask(method, regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "none")))(t)
		if name := op.Route; (r.Status == http.StatusForbidden) == slices.Contains(open, name) {
			t.Errorf("%s answered %d %s", name, r.Status, r.Body)
		}
	}
	wantError(t, errOf(laptop.person.On("vps").Step(ctx, "none", api.TaskRequest{Action: api.Cancel, Task: "none"})), api.NotFound) // the one step that it may take
	wantError(t, errOf(laptop.person.On("vps").Sessions(ctx, "laptop", false)), api.Forbidden)
	wantError(t, errOf(laptop.person.On("vps").NewTicket(ctx, nil, 0)), api.Forbidden, "on that machine")
	_, token := laptop.agent(t, "agent")
	wantError(t, errOf(laptop.Client(token).On("vps").Sessions(ctx, "", false)), api.Forbidden, "an agent may not manage")

	must.Get(laptop.person.On("vps").CreateRoom(ctx, "work"))(t)
	must.Get(laptop.person.Invite(ctx, "work", api.Invitation{Session: "agent"}))(t)
	theirs := must.Get(vps.person.Post(ctx, "work", api.Post{Text: "hello"}))(t)
	wantError(t, errOf(laptop.Client(token).Withdraw(ctx, "work", theirs.ID)), api.Forbidden)
	if m := must.Get(laptop.person.Withdraw(ctx, "work", theirs.ID))(t); m.State != api.Withdrawn {
		t.Errorf("the message is %s", m.State)
	}

	must.Get(vps.person.SetGrants(ctx, "laptop", []api.Grant{api.GrantManage}, false))(t)
	wantError(t, errOf(laptop.person.On("vps").Presets(ctx)), api.Forbidden, "dshnode peer allow laptop manage")
}

func TestEachUseOfManageIsAudited(t *testing.T) {
	ctx, vps, laptop := t.Context(), start(t, "vps"), start(t, "laptop")
	trust(t, vps, laptop, api.GrantManage)
	vps.session(t, "shout", "cat")
	for _, archived := range []bool{true, false, true} {
		must.Get(laptop.person.On("vps").ArchiveSession(ctx, "shout", archived))(t)
	}
	must.Get(laptop.person.On("vps").Transcript(ctx, "shout", 0, 0))(t)
	var got []string
	for _, e := range must.Get(vps.person.Audit(ctx, "", api.AuditQuery{Kind: api.AuditManage, Node: "laptop", Member: "shout"}))(t).Entries {
		got = append(got, e.Detail)
	}
	if want := []string{"archive a session", "unarchive a session", "archive a session", "read the transcript"}; !slices.Equal(got, want) {
		t.Errorf("the log has %q", got)
	}
}

func TestThePageManagesAPeer(t *testing.T) {
	ctx, vps, laptop := t.Context(), start(t, "vps"), start(t, "laptop")
	trust(t, vps, laptop)
	page, on := web.New(laptop.person), vps.Status().ID
	fetch := func(method, target string, form url.Values) string {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(form.Encode()))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		page.ServeHTTP(w, r)
		return string(must.Get(io.ReadAll(w.Body))(t))
	}
	shows := func(target, want string) {
		t.Helper()
		eventually(t, target+" to show "+want, func() bool {
			body := fetch(http.MethodGet, target, nil)
			if !strings.Contains(body, "</html>") {
				t.Fatalf("%s: %s", target, body)
			}
			return strings.Contains(body, want)
		})
	}
	do := func(action string, form url.Values) {
		t.Helper()
		if out := fetch(http.MethodPost, "/do/"+action, form); strings.Contains(out, `"error"`) {
			t.Fatalf("%s: %s", action, out)
		}
	}
	shows("/sessions?on="+on, "dshnode peer allow laptop manage")
	must.Get(vps.person.SetGrants(ctx, "laptop", []api.Grant{api.GrantManage}, true))(t)
	do("create-session", url.Values{"on": {on}, "title": {"scout"}, "workspace": {t.TempDir()}})
	scout := must.Get(vps.person.Session(ctx, "scout"))(t)
	shows("/sessions?on="+on, "session?id="+scout.ID+"&amp;on="+on)
	do("archive", url.Values{"on": {on}, "session": {scout.ID}, "archived": {"true"}})
	shows("/session?id="+scout.ID+"&on="+on, `data-banner="archived"`)

	do("create-room", url.Values{"on": {on}, "name": {"work"}})
	do("transfer", url.Values{"room": {"work"}, "peer": {laptop.Status().ID}})
	do("abort-transfer", url.Values{"room": {"work"}})
	shows("/room?id=work&giver="+on, "The room was not transferred to laptop.")
	do("transfer", url.Values{"room": {"work"}, "peer": {laptop.Status().ID}})
	shows("/room?id=work&giver="+on, "The transfer waits for approval on laptop.")
	shows("/approvals", "Room transfer")
	must.Get(laptop.person.Decide(ctx, must.Get(laptop.person.Approvals(ctx))(t)[0].ID, true))(t)
	shows("/room?id=work&giver="+on, "vps transferred the room to laptop")
}
