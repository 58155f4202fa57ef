package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/web"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

// page is one node and its page.
type page struct {
	*testnet.Node
	t       *testing.T
	handler http.Handler
}

func start(t *testing.T, names ...string) []page {
	net := must.Get(testnet.Start(t.Context(), testnet.Options{Dir: t.TempDir(), Version: "<x-v>"}, testnet.Named(names...)...))(t)
	t.Cleanup(func() { must.OK(t, net.Close()) })
	must.OK(t, net.PairAll(t.Context()))
	var pages []page
	for _, n := range net.Nodes {
		pages = append(pages, page{n, t, web.New(n.Client)})
	}
	return pages
}

func (p page) get(path, language string) string {
	p.t.Helper()
	r, w := httptest.NewRequest(http.MethodGet, "/"+path, nil), httptest.NewRecorder()
	r.Header.Set("Accept-Language", language)
	if p.handler.ServeHTTP(w, r); w.Code != http.StatusOK {
		p.t.Fatalf("%s: %d %s", path, w.Code, w.Body)
	}
	return w.Body.String()
}

func (p page) await(path, want string) string {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if body := p.get(path, "en"); strings.Contains(body, want) {
			return body
		} else if time.Now().After(deadline) {
			p.t.Fatalf("%s never had %q:\n%s", path, want, body)
		}
	}
}

func (p page) do(action string, form url.Values) (out struct{ Error string }) {
	r, w := httptest.NewRequest(http.MethodPost, "/do/"+action, strings.NewReader(form.Encode())), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	p.handler.ServeHTTP(w, r)
	must.OK(p.t, json.Unmarshal(w.Body.Bytes(), &out))
	return out
}

func (p page) session(title string, command ...string) api.Session {
	return must.Get(p.Client.NewSession(p.t.Context(), api.NewSession{Title: title, Workspace: p.Home, Command: command, Reply: true}))(p.t)
}

func TestHostileTextStaysTextInEveryView(t *testing.T) {
	const hostile = `"'><x-a onclick=x>{{.}}%s`
	ctx, pages := t.Context(), start(t, "a"+hostile, "b"+hostile)
	a, b := pages[0], pages[1]
	room := must.Get(a.Client.CreateRoom(ctx, "r"+hostile))(t)
	echo := b.session("s"+hostile, "sh", "-c", `cat; echo "$0" >&2`, hostile)
	must.Get(a.Client.Invite(ctx, room.ID, api.Invitation{Peer: b.ID, Session: echo.ID, Alias: "m" + hostile}))(t)
	must.Get(a.Client.Send(ctx, api.Send{Peer: b.ID, To: echo.ID, Text: hostile + "\u202e"}))(t)
	must.Get(b.Client.SetGrants(ctx, a.ID, []api.Grant{api.GrantListSessions}, true))(t)
	inRoom := "room?id=" + room.ID

	forbidden := regexp.MustCompile(`<x-|%!|ZgotmplZ|\x{202e}|<[^>"]*("[^"]*"[^>"]*)* (style|on\w+)=|(href|src|action)="(/|\w+:)`)
	check := func() {
		t.Helper()
		for p, paths := range map[page][]string{
			a: {
				"tasks?id=" + room.ID, "search?id=" + room.ID + "&q=" + url.QueryEscape(hostile), "replay?id=" + room.ID, "audit?id=" + room.ID,
				"", inRoom, "peers", "choices?room=" + room.ID + "&peer=" + b.ID,
			},
			b: {"", inRoom, inRoom + "&at=3", "approvals", "audit", "sessions", "session?id=" + echo.ID, "peers"},
		} {
			for _, path := range paths {
				for _, language := range []string{"en", "zh"} {
					body := p.get(path, language)
					if bad := forbidden.FindString(body); bad != "" || !strings.Contains(html.UnescapeString(body), hostile) {
						t.Errorf("%q in %s has %q, or lacks the text", path, language, bad)
					}
				}
			}
		}
	}
	if body := a.await(inRoom, "data-approval="); strings.Contains(body, "do/decide") {
		t.Error("the inviter is offered the other node's decision")
	}
	b.await(inRoom, "do/decide")
	check()

	for _, open := range must.Get(b.Client.Approvals(ctx))(t) {
		verdict := map[api.ApprovalKind]string{api.AskInvite: "allow", api.AskSend: "deny"}[open.Kind]
		if out := b.do("decide", url.Values{"id": {open.ID}, "verdict": {verdict}}); out.Error != "" {
			t.Fatalf("deciding gave %+v", out)
		}
	}
	a.do("post", url.Values{"to": {room.ID}, "text": {"@m" + hostile}, "mention": {echo.ID}})
	b.await(inRoom, `data-state="done"`)
	b.await(inRoom, `class="quote"`)
	a.do("post", url.Values{"to": {room.ID}, "text": {hostile}, "mention": {echo.ID}, "task": {""}})
	b.await(inRoom, `class="result"`)
	check()
}

// numbers returns the first and last of the rows "row-N" in body, which must have no gap.
func numbers(t *testing.T, body string) (first, last int) {
	t.Helper()
	for i, row := range regexp.MustCompile(`(?:<p>|"plain">)row-(\d+)`).FindAllStringSubmatch(body, -1) {
		if last = must.Get(strconv.Atoi(row[1]))(t); i == 0 {
			first = last
		} else if last != first+i {
			t.Fatalf("row %d is in place %d after row %d", last, i, first)
		}
	}
	return first, last
}

func TestARoomShowsABoundedWindow(t *testing.T) {
	p := start(t, "alder")[0]
	room := must.Get(p.Client.CreateRoom(t.Context(), "long"))(t)
	var seqs []uint64
	for i := range 200 {
		seqs = append(seqs, must.Get(p.Client.Post(t.Context(), room.ID, api.Post{Text: fmt.Sprint("row-", i)}))(t).Seq)
	}
	for query, want := range map[string]string{
		"":                            "150 199 true false",
		"&at=nonsense":                "150 199 true false",
		fmt.Sprint("&at=", seqs[0]):   "0 99 false true",
		fmt.Sprint("&at=", seqs[70]):  "20 169 true true",
		fmt.Sprint("&at=", seqs[160]): "110 199 true false",
	} {
		body := p.get("room?id="+room.ID+query, "en")
		first, last := numbers(t, body)
		if got := fmt.Sprint(first, last, strings.Contains(body, `id="older"`), strings.Contains(body, `id="newer"`)); got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

func TestALongTranscriptOpensAtItsEnd(t *testing.T) {
	p := start(t, "alder")[0]
	s := p.session("sink", "true")
	const turns = 60
	for i := range turns {
		text := fmt.Sprint("row-", i)
		if i < 20 { // several of the API's pages
			text += strings.Repeat(" padding", 30_000)
		}
		must.Get(p.Client.Send(t.Context(), api.Send{To: s.ID, Text: text}))(t)
	}
	must.Get(p.Client.Transcript(t.Context(), s.ID, 2*turns-1, time.Minute))(t)
	if first, last := numbers(t, p.get("session?id="+s.ID, "en")); first != turns-25 || last != turns-1 {
		t.Errorf("got rows %d to %d", first, last)
	}
	if file := p.get("export?format=html&session="+s.ID, "en"); !strings.Contains(file, "row-0") || !strings.Contains(file, "row-59") {
		t.Error("the export lacks an end of the transcript")
	}
	body := p.get("session?id="+s.ID+"&at=21", "en") // row-10, among the long ones
	if first, last := numbers(t, body); first != 5 || last != 14 || !strings.Contains(body, `id="older"`) || !strings.Contains(body, `id="newer"`) {
		t.Errorf("got rows %d to %d around a long one", first, last)
	}
}

func TestOnlyWhatRetryWouldRunOffersIt(t *testing.T) {
	p := start(t, "alder")[0]
	room, s := must.Get(p.Client.CreateRoom(t.Context(), "r"))(t), p.session("broken", "false")
	must.Get(p.Client.Invite(t.Context(), room.ID, api.Invitation{Session: s.ID}))(t)
	var ids []string
	for range 2 {
		m := must.Get(p.Client.Post(t.Context(), room.ID, api.Post{Text: "go", Mentions: []string{s.ID}}))(t)
		must.Get(p.Client.Wait(t.Context(), room.ID, m.ID, nil))(t)
		ids = append(ids, m.ID)
	}
	if body := p.get("room?id="+room.ID, "en"); strings.Count(body, "do/retry-delivery") != 2 {
		t.Errorf("not each failure has a retry:\n%s", body)
	}
	must.Get(p.Client.PauseSession(t.Context(), s.ID))(t) // so that it doesn't fail again
	retry := url.Values{"session": {s.ID}, "message": {ids[0]}}
	if out := p.do("retry-delivery", retry); out.Error != "" {
		t.Error(out.Error)
	}
	if p.do("retry-delivery", retry).Error == "" {
		t.Error("a stale button retried another turn")
	}
	if body := p.get("room?id="+room.ID, "en"); strings.Count(body, "do/retry-delivery") != 1 || !strings.Contains(body, `value="`+ids[1]) {
		t.Errorf("the retry is not on the other failure alone:\n%s", body)
	}
}

func TestAPostIsNeverShownAsSentWhileTheOwnerIsAway(t *testing.T) {
	pages := start(t, "alder", "birch")
	owner, link := pages[0], pages[1]
	room := must.Get(owner.Client.CreateRoom(t.Context(), "r"))(t)
	must.Get(owner.Client.Invite(t.Context(), room.ID, api.Invitation{Peer: link.ID}))(t)
	owner.Partition(link.Node)
	link.await("room?id="+room.ID, `data-banner="stale"`)
	post := url.Values{"to": {room.ID}, "text": {"later"}, "key": {"once"}}
	link.do("post", post)
	link.do("post", post)
	if body := link.await("room?id="+room.ID, `data-state="queued"`); strings.Count(body, "data-message=") != 1 {
		t.Error("a double submit shows twice")
	}
	regret := must.Get(link.Client.Post(t.Context(), room.ID, api.Post{Text: "regretted"}))(t)
	if out := link.do("withdraw", url.Values{"room": {room.ID}, "message": {regret.ID}}); strings.Contains(link.get("room?id="+room.ID, "en"), "regretted") {
		t.Errorf("a queued post is still there after discarding it gave %+v", out)
	}
	owner.Heal(link.Node)
	link.await("room?id="+room.ID, `data-state="committed"`)
}

func TestADecisionShowsBeforeTheOwnerHearsOfIt(t *testing.T) {
	pages := start(t, "alder", "birch")
	owner, link := pages[0], pages[1]
	room := must.Get(owner.Client.CreateRoom(t.Context(), "r"))(t)
	must.Get(owner.Client.Invite(t.Context(), room.ID, api.Invitation{Peer: link.ID, Session: link.session("s", "true").ID}))(t)
	for _, err := range link.Client.Events(t.Context()) {
		if must.OK(t, err); len(must.Get(link.Client.Room(t.Context(), room.ID))(t).Approvals) > 0 {
			break
		}
	}
	owner.Partition(link.Node)
	link.do("decide", url.Values{"id": {must.Get(link.Client.Approvals(t.Context()))(t)[0].ID}, "verdict": {"deny"}})
	if strings.Contains(link.get("room?id="+room.ID, "en"), `data-state="open"`) {
		t.Error("a denied approval is shown as waiting")
	}
}

func TestALateAnswerIsToldSo(t *testing.T) {
	pages := start(t, "alder", "birch")
	asker, asked := pages[0], pages[1]
	must.Get(asker.Client.Send(t.Context(), api.Send{Peer: asked.ID, To: asked.session("s", "true").ID, Text: "hi"}))(t)
	id := must.Get(asked.Client.Approvals(t.Context()))(t)[0].ID
	asked.do("decide", url.Values{"id": {id}, "verdict": {"deny"}})
	if got := asked.do("decide", url.Values{"id": {id}, "verdict": {"allow"}}).Error; !strings.Contains(got, "too late") || !strings.Contains(got, "denied") {
		t.Errorf("a late answer was told %q", got)
	}
	asked.await("approvals", id+`" data-state="denied"`)
}

func TestAnAnswerInTimeIsNotCalledLate(t *testing.T) {
	pages := start(t, "alder", "birch")
	asker, asked, ctx := pages[0], pages[1], t.Context()
	attached := must.Get(asked.Client.Attach(ctx, api.AttachRequest{Program: api.AnyMCP, Conversation: "c"}))(t)
	must.Get(asker.Client.Send(ctx, api.Send{Peer: asked.ID, To: attached.Session.ID, Text: "hi"}))(t)
	must.Get(asked.Client.Decide(ctx, must.Get(asked.Client.Approvals(ctx))(t)[0].ID, true))(t)
	must.Get(asked.Client.Claim(ctx, attached.Session.ID, api.Claim{}))(t)
	if _, err := asked.Client.As(attached.Token).Post(ctx, "nowhere", api.Post{Text: "hi"}); api.CodeOf(err) != api.HeldBack {
		t.Fatalf("a confined agent's post gave %v", err)
	}
	id := must.Get(asked.Client.Approvals(ctx))(t)[0].ID
	if got := asked.do("decide", url.Values{"id": {id}, "verdict": {"allow"}}).Error; strings.Contains(got, "too late") || !strings.Contains(got, "deny it") {
		t.Errorf("allowing what can't be done was told %q", got)
	}
}

func TestOnlyThoseWhoMayTakeAStepAreOfferedIt(t *testing.T) {
	pages := start(t, "alder", "birch")
	owner, link := pages[0], pages[1]
	room := must.Get(owner.Client.CreateRoom(t.Context(), "r"))(t)
	must.Get(owner.Client.Invite(t.Context(), room.ID, api.Invitation{Peer: link.ID}))(t)
	task, view := must.Get(owner.Client.Step(t.Context(), room.ID, api.TaskRequest{To: link.ID, Text: "fix it"}))(t), "room?id="+room.ID
	for p, want := range map[page]string{owner: "false true true", link: "true false false"} {
		body := p.await(view, "data-task=")
		if got := fmt.Sprint(strings.Contains(body, `value="accept"`), strings.Contains(body, `value="cancel"`), strings.Contains(body, "do/withdraw")); got != want {
			t.Errorf("%s may accept, cancel and withdraw: %s, want %s", p.Name, got, want)
		}
	}
	for range 2 {
		if out := link.do("step", url.Values{"room": {room.ID}, "task": {task.ID}, "step": {"progress"}, "text": {"half"}}); out.Error != "" {
			t.Fatal(out.Error)
		}
	}
	if body := owner.get(view, "en"); strings.Count(body, `data-step="progress"`) != 1 || strings.Contains(body, "data-message=") {
		t.Errorf("a step sent twice is not one step in one card:\n%s", body)
	}
	must.Get(owner.Client.RemoveMember(t.Context(), room.ID, link.ID))(t)
	owner.await(view, "data-stuck")
}

func TestBadInputIsExplained(t *testing.T) {
	p := start(t, "alder")[0]
	room := must.Get(p.Client.CreateRoom(t.Context(), "r"))(t)
	for _, c := range []struct {
		action string
		form   url.Values
		want   string
	}{
		{"create-room", url.Values{"name": {" "}}, "empty"},
		{"post", url.Values{"to": {room.ID}, "text": {strings.Repeat("字", api.MaxText/3+1)}}, "256 KiB"},
		{"post", url.Values{"to": {room.ID}, "text": {strings.Repeat("字", api.MaxText)}}, "256 KiB"},
		{"post", url.Values{"to": {room.ID}, "text": {"\xff"}}, "UTF-8"},
		{"post", url.Values{"to": {room.ID}, "text": {"fix it"}, "task": {""}}, "one member"},
		{"step", url.Values{"room": {room.ID}, "task": {"nonesuch"}, "step": {"done"}}, "no task"},
		{"decide", url.Values{"id": {"a"}}, "not a decision"},
	} {
		if got := p.do(c.action, c.form).Error; !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.action, got, c.want)
		}
	}
	w := httptest.NewRecorder()
	p.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/room?id=nonesuch", nil))
	if w.Code != http.StatusNotFound || !strings.Contains(w.Body.String(), "nonesuch") {
		t.Errorf("an unknown room gave %d: %s", w.Code, w.Body)
	}
}
