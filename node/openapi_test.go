package node

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"dshnode/bridge/catalog"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/server"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// described returns the file's operations, by "METHOD /path".
func described(t *testing.T) map[string]*routers.Route {
	doc := must.Get(openapi3.NewLoader().LoadFromData([]byte(server.Description)))(t)
	must.OK(t, doc.Validate(t.Context()))
	all := map[string]*routers.Route{}
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			all[method+" "+path] = &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: op}
		}
	}
	return all
}

// inspector stands between clients and nodes, and holds all that passes against the file.
type inspector struct {
	ops  map[string]*routers.Route
	mu   sync.Mutex
	seen map[string][]int // the statuses that each operation has answered with
}

func (in *inspector) client(t *testing.T, f fixture, token string) *client.Client {
	mux := http.NewServeMux()
	for name, op := range in.ops {
		mux.HandleFunc(name, func(w http.ResponseWriter, r *http.Request) {
			input := &openapi3filter.RequestValidationInput{
				Request: r, Route: op, PathParams: map[string]string{},
				Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
			}
			for _, p := range op.Operation.Parameters {
				input.PathParams[p.Value.Name] = r.PathValue(p.Value.Name)
			}
			if err := openapi3filter.ValidateRequest(r.Context(), input); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			(&httputil.ReverseProxy{
				Transport: f.transport(),
				Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", "node" },
				ModifyResponse: func(resp *http.Response) error {
					if err := in.inspect(name, input, resp); err != nil {
						t.Errorf("%s: %v", name, err)
					}
					return nil
				},
			}).ServeHTTP(w, r)
		})
	}
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	return client.Over(func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", proxy.Listener.Addr().String())
	}, token)
}

func (in *inspector) inspect(name string, request *openapi3filter.RequestValidationInput, resp *http.Response) (err error) {
	in.mu.Lock()
	in.seen[name] = append(in.seen[name], resp.StatusCode)
	in.mu.Unlock()
	var body []byte
	if kind := resp.Header.Get("Content-Type"); kind == "application/x-ndjson" {
		return nil
	} else if kind != "text/event-stream" {
		defer resp.Body.Close()
		if body, err = io.ReadAll(resp.Body); err != nil {
			return err
		}
		resp.Body = io.NopCloser(bytes.NewReader(body))
	}
	return openapi3filter.ValidateResponse(request.Request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: request, Status: resp.StatusCode, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(body)),
	})
}

// TestEveryOperationMatchesOpenAPI takes two nodes through their whole life with the client.
func TestEveryOperationMatchesOpenAPI(t *testing.T) {
	asker := scripted{id: "asker", turn: func(ctx context.Context, _ engine.Session, turn engine.Turn) error {
		turn.Ask(ctx, engine.Permission{Action: engine.Execute, Detail: "make", Subject: "make"})
		return nil
	}}
	ctx, alder := t.Context(), start(t, "alder")
	birch := startWith(t, Options{Home: t.TempDir(), Name: "birch", Listen: loopback, Engines: []engine.Engine{asker}})
	in := &inspector{ops: described(t), seen: map[string][]int{}}
	a, b := in.client(t, alder, ""), in.client(t, birch, "")
	if got := alder.raw(t, http.MethodGet, "/v1/openapi.yaml", ""); string(got.body) != server.Description {
		t.Errorf("the served description is %.80q", got.body)
	}
	delete(in.ops, "GET /v1/openapi.yaml")
	delete(in.ops, "GET /metrics") // the client has no use for it; metrics_test.go reads it
	for _, err := range a.Events(ctx) {
		must.OK(t, err)
		break
	}

	openPage(t, must.Get(a.NewPageAddress(ctx))(t))
	must.Get(a.ShutOut(ctx, must.Get(a.Browsers(ctx))(t)[0].ID))(t)
	must.Get(a.Peers(ctx))(t)
	ticket := must.Get(a.NewTicket(ctx, []api.Grant{api.GrantApprove}, 0))(t)
	must.Get(a.NewTicket(ctx, nil, time.Hour))(t)
	must.Get(a.CancelTicket(ctx, must.Get(a.Tickets(ctx))(t)[1].ID))(t)
	must.Get(b.Redeem(ctx, ticket.Ticket, nil))(t)
	if p := must.Get(a.AwaitTicket(ctx, ticket.ID))(t); p.Name != "birch" || !p.Has(api.GrantApprove) {
		t.Errorf("paired with %+v", p)
	}
	must.Get(a.SetGrants(ctx, "birch", []api.Grant{api.GrantWake}, true))(t)
	if p := must.Get(a.SetGrants(ctx, "birch", []api.Grant{api.GrantApprove}, false))(t); !slices.Equal(p.Grants, []api.Grant{api.GrantWake}) {
		t.Errorf("its grants are %v", p.Grants)
	}
	must.Get(a.Peers(ctx))(t)

	cedar := start(t, "cedar")
	trust(t, cedar, alder, api.GrantManage)
	must.Get(a.Introduce(ctx, api.Introduce{A: "alder", B: "cedar"}))(t)
	must.Get(a.RemovePeer(ctx, "cedar"))(t)

	must.Get(a.ServeRelay(ctx))(t)
	must.Get(b.UseRelay(ctx, "alder"))(t)
	must.Get(b.Relay(ctx))(t)
	must.Get(b.Status(ctx))(t)
	must.Get(b.Examine(ctx))(t)
	must.Get(b.StopRelay(ctx))(t)
	must.Get(a.StopRelay(ctx))(t)

	must.Get(b.NewSession(ctx, api.NewSession{Title: "shout", Workspace: t.TempDir(), Command: []string{"tr", "a-z", "A-Z"}, Reply: true}))(t)
	must.Get(a.Sessions(ctx, "birch", false))(t)
	must.Get(a.CreateRoom(ctx, "release"))(t)
	must.Get(a.Invite(ctx, "release", api.Invitation{Peer: "birch", Session: "shout"}))(t)
	must.Get(a.Room(ctx, "release"))(t)
	must.Get(b.Decide(ctx, must.Get(b.Approvals(ctx))(t)[0].ID, true))(t)
	eventually(t, "shout to join", func() bool {
		return slices.ContainsFunc(must.Get(a.Room(ctx, "release"))(t).Members, func(m api.Member) bool {
			return m.Alias == "shout" && m.State == api.MemberActive
		})
	})
	m := must.Get(a.Post(ctx, "release", api.Post{Text: "ship it", Mentions: []string{"shout"}}))(t)
	if o := must.Get(a.Wait(ctx, "release", m.ID, nil))(t); !o.OK || len(o.Replies) != 1 || o.Replies[0].Text != "SHIP IT" {
		t.Errorf("the outcome is %+v", o)
	}
	must.Get(b.Read(ctx, "release", api.Read{After: new(uint64(0)), Limit: 5, Wait: time.Second}))(t)
	must.Get(b.Rooms(ctx))(t)
	if page := must.Get(a.Read(ctx, "release", api.Read{Happenings: true}))(t); len(page.Happenings) == 0 {
		t.Error("nothing happened in a room that shout has joined")
	}
	if got := must.Get(b.Message(ctx, "release", m.ID))(t); got.Text != m.Text {
		t.Errorf("the message is %+v", got)
	}
	before := must.Get(a.Room(ctx, "release"))(t)
	must.OK(t, a.MarkRead(ctx, "release", must.Get(a.Read(ctx, "release", api.Read{}))(t).Cursor))
	if after := must.Get(a.Room(ctx, "release"))(t); before.Unread != 1 || after.Unread != 0 {
		t.Errorf("%d were unread, and then %d", before.Unread, after.Unread)
	}
	must.Get(b.Transcript(ctx, "shout", 0, 0))(t)
	task := must.Get(a.Step(ctx, "release", api.TaskRequest{Action: api.Offer, To: "birch", Text: "review"}))(t)
	must.Get(b.Task(ctx, "release", task.ID, api.Follow{}))(t)
	var waiting api.Inbox
	for len(waiting.Items) == 0 {
		waiting = must.Get(b.Inbox(ctx, api.Follow{Since: waiting.Cursor, Wait: time.Minute}))(t)
	}
	must.Get(b.InboxItem(ctx, waiting.Items[0].ID))(t)
	must.Get(b.Dismiss(ctx, api.Dismissal{All: true}))(t)
	must.Get(b.Tasks(ctx, "release", 0))(t)
	must.Get(b.TasksThatAre(ctx, "release", api.OpenTasks, 0))(t)
	must.Get(b.Search(ctx, "release", api.Search{Words: "ship"}))(t)
	must.Get(b.SearchAll(ctx, "ship", 5))(t)
	must.Get(b.AllTasks(ctx, api.OpenTasks, 5))(t)
	must.Get(a.SetBrief(ctx, "release", "test first"))(t)
	must.Get(a.RenameRoom(ctx, "release", "Release"))(t)
	must.Get(a.ClearBrief(ctx, "release"))(t)
	must.Get(a.Read(ctx, "release", api.Read{Unread: true}))(t)
	must.Get(a.Read(ctx, "release", api.Read{Since: time.Now()}))(t)
	must.OK(t, a.PlanUploads(ctx, []api.PlannedFile{{Name: "a.log", Size: 3}}))
	log := must.Get(a.Upload(ctx, "a.log", 3, strings.NewReader("log")))(t)
	withLog := must.Get(a.Post(ctx, "release", api.Post{Attach: api.Attach{Uploads: []api.Upload{log}}}))(t)
	must.OK(t, a.Discard(ctx, log))
	must.Get(a.SendProgress(ctx, api.Send{Key: "k"}))(t)
	must.OK(t, must.Get(a.OpenFile(ctx, "release", withLog.ID, "a.log"))(t).Close())
	must.Get(b.Search(ctx, "release", api.Search{Files: true}))(t)
	must.Get(a.Withdraw(ctx, "release", m.ID))(t)
	must.Get(b.History(ctx, "release", 0))(t)
	must.Get(b.FollowHistory(ctx, "release", 0, time.Second))(t)
	must.Get(b.RoomAt(ctx, "release", m.Seq))(t)
	must.Get(b.Audit(ctx, "release", api.AuditQuery{Node: "birch", Until: time.Now().Add(time.Hour)}))(t)
	must.OK(t, must.Get(b.Export(ctx, "release", "jsonl"))(t).Close())
	must.OK(t, must.Get(b.ExportSession(ctx, "shout", ""))(t).Close())
	must.Get(a.Send(ctx, api.Send{Peer: "birch", To: "shout", Text: "psst"}))(t)
	must.Get(b.Decide(ctx, must.Get(b.Approvals(ctx))(t)[0].ID, false))(t)
	must.Get(b.Approval(ctx, must.Get(b.RecentApprovals(ctx))(t)[0].ID[:10]))(t)
	direct := api.Send{To: "shout", Text: "hello"}
	heard := must.Get(b.WaitForSend(ctx, direct, must.Get(b.Send(ctx, direct))(t).MessageID, nil))(t)
	if replies := must.Get(b.Replies(ctx, "", heard.To))(t); !heard.OK || len(replies) != 1 || replies[0].Text != "HELLO" {
		t.Errorf("the outcome is %+v, and the replies are %+v", heard, replies)
	}
	must.Get(b.NewSession(ctx, api.NewSession{Title: "asker", Workspace: t.TempDir(), Preset: "asker"}))(t)
	must.Get(b.Send(ctx, api.Send{To: "asker", Text: "go"}))(t)
	must.Get(b.AllowByRule(ctx, birch.awaitApproval(t).ID, "make *"))(t)
	must.Get(b.Revoke(ctx, must.Get(b.Rules(ctx))(t)[0].ID))(t)
	must.Get(b.Audit(ctx, "", api.AuditQuery{}))(t)
	must.Get(b.Deliveries(ctx, 10))(t)
	must.Get(b.SentTo(ctx, must.Get(b.Session(ctx, "asker"))(t).ID))(t)
	must.Get(b.SessionApprovals(ctx, "asker"))(t)

	must.Get(b.Engines(ctx))(t)
	must.Get(b.Advise(ctx, api.NewSession{Title: "model", Workspace: t.TempDir()}))(t)
	must.Get(b.NewSession(ctx, api.NewSession{Title: "model", Workspace: t.TempDir()}))(t)
	must.Get(b.SetPreset(ctx, "model", must.Get(b.Presets(ctx))(t)[0].ID))(t)
	must.Get(b.Session(ctx, "model"))(t)

	holding, release := context.WithCancel(ctx)
	attached := must.Get(b.Hold(holding, api.AttachRequest{Program: api.DSH, Conversation: "one", Wakes: true}))(t).Answer()
	must.Get(b.Send(ctx, api.Send{To: "dsh", Text: "hello"}))(t)
	letter := must.Get(b.Claim(ctx, "dsh", api.Claim{Tracked: true}))(t).Letters[0]
	must.OK(t, b.Progress(ctx, "dsh", api.Progress{Claim: letter.Claim, State: api.Done}))
	must.Get(b.EndTurn(ctx, api.TurnEnd{Program: api.Codex, Conversation: "unknown", State: api.Done}))(t)
	must.OK(t, b.Typed(ctx, "dsh"))
	must.Get(b.Identify(ctx, api.Shell{Marks: map[api.Program]string{api.DSH: "one"}}))(t)
	if got := must.Get(b.As(attached.Token).CallTool(ctx, must.Get(b.Tools(ctx))(t)[0].Name, []byte(`{"name": "plan"}`)))(t); got.IsError {
		t.Errorf("the tool said %s", got.Text)
	}
	release()

	guestSession, woken := birch.sleeper(t, "guest")
	must.Get(b.Invite(ctx, "release", api.Invitation{Session: "guest"}))(t)
	must.OK(t, exec.Command("sh", "-c", `git init -q "$0" && git -C "$0" -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first`,
		guestSession.Workspace).Run())
	lead := must.Get(store.Read(birch.store, func(tx *store.Tx) (catalog.Session, error) { return catalog.Find(tx, "guest") }))(t)
	worker, hired := api.NewWorker{Title: "worker", Room: "release"}, make(chan error)
	go func(lead *client.Client) { hired <- errOf(lead.NewWorker(ctx, worker)) }(in.client(t, birch, lead.Token))
	must.Get(b.Decide(ctx, birch.awaitApproval(t).ID, true))(t)
	must.OK(t, <-hired)
	must.Get(a.Post(ctx, "release", api.Post{Text: "go", Mentions: []string{"guest"}}))(t)
	guest := in.client(t, birch, woken()["DSHNODE_TOKEN"])
	must.Get(guest.Status(ctx))(t)
	if copies := must.Get(guest.LocalFiles(ctx, "release", withLog.ID))(t); string(must.Get(os.ReadFile(copies[0].Path))(t)) != "log" {
		t.Errorf("the copies are %+v", copies)
	}
	for _, write := range writesTo(ctx, guest, "elsewhere", "model") {
		wantError(t, write(), api.HeldBack)
	}
	wantError(t, errOf(guest.NewWorker(ctx, worker)), api.HeldBack)
	wantError(t, errOf(guest.CancelSession(ctx, "worker")), api.HeldBack)
	wantError(t, errOf(guest.DismissSession(ctx, "worker")), api.HeldBack)
	must.Get(b.Approvals(ctx))(t)

	_, started := alder.sleeper(t, "slow")
	must.Get(a.Invite(ctx, "release", api.Invitation{Session: "slow"}))(t)
	must.Get(a.Send(ctx, api.Send{To: "slow", Text: "go"}))(t)
	started()
	must.Get(a.CancelSession(ctx, "slow"))(t)
	eventually(t, "the turn to be retried", func() bool { return errOf(a.RetrySession(ctx, "slow")) == nil })
	must.Get(a.PauseSession(ctx, "slow"))(t)
	must.Get(a.Retryable(ctx, "slow"))(t)
	must.Get(a.RetryAll(ctx, "slow"))(t)
	must.Get(a.Overview(ctx))(t)
	must.Get(a.RecentOverview(ctx))(t)
	must.Get(a.ResumeSession(ctx, "slow"))(t)
	must.Get(a.ResumeWithLimit(ctx, "slow", 1000))(t)
	must.Get(a.PauseRoom(ctx, "release"))(t)
	must.Get(a.ResumeRoom(ctx, "release"))(t)
	must.Get(a.PauseAll(ctx))(t)
	must.Get(a.ResumeAll(ctx))(t)
	must.Get(a.ResetSession(ctx, "slow", api.Reset{}))(t)
	must.Get(in.client(t, start(t, "cedar"), "").Drain(ctx))(t)
	must.Get(a.RenameSession(ctx, "slow", "slower"))(t)
	must.Get(a.RemoveMember(ctx, "release", "slow"))(t)
	must.Get(b.ArchiveSession(ctx, "shout", true))(t)
	must.Get(b.Sessions(ctx, "", true))(t)
	must.Get(b.ArchiveSession(ctx, "shout", false))(t)
	spare := must.Get(b.NewSession(ctx, api.NewSession{Title: "spare", Workspace: t.TempDir(), Command: []string{"cat"}}))(t)
	must.Get(b.DeleteSession(ctx, spare.ID))(t)

	must.Get(a.ImportDSH(ctx, must.Get(filepath.Abs("../bridge/dsh/testdata/rooms.json"))(t)))(t)
	must.Get(a.CreateRoom(ctx, "brief"))(t)
	must.Get(a.NewPass(ctx, "brief", api.NewPass{Name: "ci", To: []string{"alder"}}))(t)
	must.Get(a.Passes(ctx, "brief"))(t)
	must.Get(a.AllPasses(ctx))(t)
	must.Get(a.RevokePass(ctx, "brief", "ci"))(t)
	must.Get(a.Invite(ctx, "brief", api.Invitation{Peer: "birch"}))(t)
	must.Get(a.Transfer(ctx, "brief", "birch"))(t)
	must.Get(a.AbortTransfer(ctx, "brief"))(t)
	must.OK(t, b.LeaveRoom(ctx, "brief"))
	must.OK(t, a.DeleteRoom(ctx, "brief"))
	wantError(t, errOf(a.Room(ctx, "brief")), api.NotFound)

	must.OK(t, a.Down(ctx))
	eventually(t, "alder to be missed", func() bool { return must.Get(b.Peers(ctx))(t)[0].State != api.Online })
	eventually(t, "the erasing to end", func() bool { return len(birch.Status().Warnings) == 0 })
	must.Get(b.Post(ctx, "release", api.Post{Text: "anyone?"}))(t)
	if warnings := must.Get(b.Status(ctx))(t).Warnings; len(warnings) != 1 || !strings.HasPrefix(warnings[0], "rooms: ") {
		t.Errorf("with a post queued, the warnings are %q", warnings)
	}
	if warnings := birch.statusFor(api.Caller{Session: "any"}).Warnings; len(warnings) > 0 {
		t.Errorf("an agent is told %q", warnings)
	}
	must.Get(b.Step(ctx, "release", api.TaskRequest{Action: api.Accept, Task: task.ID}))(t)
	must.Get(b.Withdraw(ctx, "release", must.Get(b.Post(ctx, "release", api.Post{Text: "oops"}))(t).ID))(t)
	must.Get(b.ConfirmPeer(ctx, "alder"))(t)
	must.OK(t, must.Get(b.Backup(ctx))(t).Close())
	must.Get(b.RenamePeer(ctx, "alder", "old"))(t)
	must.Get(b.RemovePeer(ctx, "old"))(t)
	must.Get(b.LosePeer(ctx, "alder"))(t)
	must.Get(b.Losses(ctx))(t)

	in.mu.Lock()
	defer in.mu.Unlock()
	for name, op := range in.ops {
		var want, got []string
		want = slices.DeleteFunc(slices.Sorted(maps.Keys(op.Operation.Responses.Map())), func(status string) bool {
			return status == "default" || status == "200" && name == "POST /v1/rooms/{room}/messages" // it needs a withdrawn post
		})
		for _, status := range slices.Compact(slices.Sorted(slices.Values(in.seen[name]))) {
			if status < http.StatusBadRequest {
				got = append(got, strconv.Itoa(status))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s answered with %v, and is described with %v", name, got, want)
		}
	}
}
