package node

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/node/server"
	"dshnode/testnet/must"
	"dshnode/weave/guest"
)

// withPass starts a node whose room "release" has the session "count", which answers with the size of the file that it is sent.
func withPass(t *testing.T, ttl string) (fixture, api.Pass) {
	f := start(t, "alder")
	f.session(t, "count", "sh", "-c", `cat "$DSHNODE_FILES"/* | wc -c | tr -d ' \n'`)
	must.Get(f.person.CreateRoom(t.Context(), "release"))(t)
	must.Get(f.person.Invite(t.Context(), "release", api.Invitation{Session: "count"}))(t)
	return f, must.Get(f.person.NewPass(t.Context(), "release", api.NewPass{Name: "ci", To: []string{"count"}, TTL: ttl}))(t)
}

// job is a program that has only a pass.
type job struct {
	*client.Client
	conn *guest.Conn
}

func connect(t *testing.T, p api.Pass) (job, error) {
	pass, err := guest.Parse(p.Pass)
	if err != nil {
		return job{}, err
	}
	conn, err := guest.Connect(t.Context(), pass)
	if err != nil {
		return job{}, err
	}
	j := job{client.Over(conn.Dial, ""), conn}
	t.Cleanup(func() { j.Close(); must.OK(t, conn.Close()) })
	return j, nil
}

func (j job) raw(t *testing.T, method, target, body string, header http.Header) rawAnswer {
	t.Helper()
	req := must.Get(http.NewRequestWithContext(t.Context(), method, "http://node"+target, strings.NewReader(body)))(t)
	req.Header = header
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return j.conn.Dial(ctx) }}
	resp, err := transport.RoundTrip(req)
	must.OK(t, err)
	defer resp.Body.Close()
	return rawAnswer{resp.StatusCode, resp.Header, must.Get(io.ReadAll(resp.Body))(t)}
}

// handOver gives count a log of this size, as a task or in a post, and returns the result.
func (j job) handOver(ctx context.Context, size int, asTask bool) (string, error) {
	if err := j.PlanUploads(ctx, []api.PlannedFile{{Name: "test.log", Size: int64(size)}}); err != nil {
		return "", err
	}
	log, err := j.Upload(ctx, "test.log", int64(size), strings.NewReader(strings.Repeat("x", size)))
	if err != nil {
		return "", err
	}
	with := api.Attach{Uploads: []api.Upload{log}}
	if asTask {
		task, err := j.Step(ctx, "release", api.TaskRequest{Action: api.Offer, To: "count", Text: "count it", Attach: with})
		if err == nil {
			task, err = j.WaitTask(ctx, "release", task, func(api.Task) {})
		}
		return task.Result, err
	}
	m, err := j.Post(ctx, "release", api.Post{Mentions: []string{"count"}, Attach: with})
	if err != nil {
		return "", err
	}
	o, err := j.Wait(ctx, "release", m.ID, nil)
	if err != nil || len(o.Replies) != 1 {
		return fmt.Sprintf("%+v", o), err
	}
	return o.Replies[0].Text, nil
}

func TestTwentyJobsWithOnePassEachGetTheirOwnResult(t *testing.T) {
	f, pass := withPass(t, "")
	var jobs errgroup.Group
	for i := range 20 {
		jobs.Go(func() error {
			j, err := connect(t, pass)
			if err != nil {
				return err
			}
			size := 5_000_000 + i
			result, err := j.handOver(t.Context(), size, i%2 == 0)
			if err == nil && result != strconv.Itoa(size) {
				err = fmt.Errorf("the job that sent %d bytes got %q", size, result)
			}
			return err
		})
	}
	must.OK(t, jobs.Wait())
	members, peers := must.Get(f.person.Room(t.Context(), "release"))(t).Members, must.Get(f.person.Peers(t.Context()))(t)
	if len(members) != 3 || len(peers) != 0 {
		t.Errorf("the jobs have left the members %+v and the peers %+v", members, peers)
	}
}

func TestAGuestIsRefusedEveryOtherRoute(t *testing.T) {
	open := []string{
		"POST /v1/uploads/plan", "POST /v1/uploads", "POST /v1/uploads/discard",
		"POST /v1/rooms/{room}/messages", "GET /v1/rooms/{room}/messages/{message}/outcome", "GET /v1/rooms/{room}/messages/{message}/files/{name}",
		"POST /v1/rooms/{room}/tasks", "GET /v1/rooms/{room}/tasks/{task}", "GET /v1/rooms/{room}/messages/{message}",
	}
	f, pass := withPass(t, "")
	_, token := f.agent(t, "agent")
	j := must.Get(connect(t, pass))(t)
	for _, op := range server.Operations() {
		method, path, _ := strings.Cut(op.Route, " ")
		target := regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "release")
		t.Run(op.Route, func(t *testing.T) {
			for _, header := range []http.Header{{"Authorization": {"Bearer " + token}}, {api.OnHeader: {"alder"}}} {
				j.raw(t, method, target, "", header).wantError(t, http.StatusForbidden, api.Forbidden, "a guest")
			}
			if !slices.Contains(open, op.Route) {
				j.raw(t, method, target, "", http.Header{}).wantError(t, http.StatusForbidden, api.Forbidden, "a guest may not")
			}
		})
	}
	j.raw(t, http.MethodGet, "/v1/nothing", "", http.Header{}).wantError(t, http.StatusForbidden, api.Forbidden)
	for _, p := range []api.Post{{Now: true}, {As: "count"}, {Attach: api.Attach{Paths: []string{"a"}}}, {Attach: api.Attach{Changes: true}}} {
		p.Text = "hi"
		wantError(t, errOf(j.Post(t.Context(), "release", p)), api.Forbidden, "a guest may")
	}
	wantError(t, errOf(j.Step(t.Context(), "release", api.TaskRequest{To: "count", Text: "hi", As: "count"})), api.Forbidden)
	if page := must.Get(f.person.Read(t.Context(), "release", api.Read{}))(t); len(page.Messages) > 0 {
		t.Errorf("the room has %+v", page.Messages)
	}
}

func TestAPassHasARateLimitOfItsOwn(t *testing.T) {
	f, pass := withPass(t, "")
	j := must.Get(connect(t, pass))(t)
	var err error
	posted := 0
	for ; err == nil && posted < 1000; posted++ {
		_, err = j.Post(t.Context(), "release", api.Post{Text: "again"})
	}
	if wantError(t, err, api.Busy, "rate limit"); posted <= 100 {
		t.Errorf("post %d was refused", posted)
	}
	other := must.Get(f.person.NewPass(t.Context(), "release", api.NewPass{Name: "other", To: []string{"count"}}))(t)
	must.Get(must.Get(connect(t, other))(t).Post(t.Context(), "release", api.Post{Text: "unharmed"}))(t)
}

func TestAPassThatHasEndedIsRefusedAndSaysWhy(t *testing.T) {
	ctx := t.Context()
	alder, expiring := withPass(t, "1s")
	eventually(t, "the guest to go", func() bool { return len(must.Get(alder.person.Room(ctx, "release"))(t).Members) == 2 })
	wantError(t, errOf(connect(t, expiring)), api.Revoked, "expired")

	birch := start(t, "birch")
	must.Get(birch.person.Redeem(ctx, must.Get(alder.person.NewTicket(ctx, api.Grants(), 0))(t).Ticket, api.Grants()))(t)
	must.Get(alder.person.Invite(ctx, "release", api.Invitation{Peer: "birch"}))(t)
	revoked := must.Get(birch.person.NewPass(ctx, "release", api.NewPass{Name: "ci", To: []string{"count"}}))(t)
	if list := must.Get(birch.person.Passes(ctx, "release"))(t); len(list) != 1 || list[0].By.Name != "birch" || list[0].Pass != "" {
		t.Errorf("the manager sees %+v", list)
	}
	j := must.Get(connect(t, revoked))(t)
	m, waited := must.Get(j.Post(ctx, "release", api.Post{Text: "hi"}))(t), make(chan error)
	go func() { waited <- errOf(j.Outcome(ctx, "release", m.ID, api.Follow{Since: m.Seq, Wait: time.Hour})) }()
	must.Get(birch.person.RevokePass(ctx, "release", "ci"))(t)
	if <-waited == nil {
		t.Error("a wait outlasted its pass")
	}
	wantError(t, errOf(connect(t, revoked)), api.Revoked, "revoked")

	moved := must.Get(alder.person.NewPass(ctx, "release", api.NewPass{Name: "ci", To: []string{"count"}}))(t)
	begun := must.Get(alder.person.Transfer(ctx, "release", "birch"))(t)
	must.Get(alder.person.AwaitTransfer(ctx, begun, func(api.Transfer) {}))(t)
	wantError(t, errOf(connect(t, moved)), api.Revoked, "doesn't survive")

	var audited []string
	for _, e := range must.Get(alder.person.Audit(ctx, "", api.AuditQuery{Kind: api.AuditPass}))(t).Entries {
		audited = append(audited, e.Action+" "+e.By.Name)
	}
	if got := strings.Join(audited, ", "); got != "made alder, expired alder, made birch, revoked birch, made alder, ended alder" {
		t.Errorf("the audit log has: %s", got)
	}
}
