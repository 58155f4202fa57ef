package testnet_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

func TestPageOnAPhoneThroughCaddy(t *testing.T) {
	t.Parallel()
	alder := cluster(t, testnet.Spec{Name: "alder", Engines: []engine.Engine{commander{}}})[0]
	origin, certificate := startCaddy(t, must.Get(url.Parse(alder.pageAddress()))(t).Host)
	must.OK(t, os.WriteFile(filepath.Join(alder.Home, "config.yaml"), fmt.Appendf(nil, "page: {origins: [%q]}", origin), 0o600))
	alder.restart()
	address := func() string { return must.Get(alder.Client.NewPageAddressAt(alder.ctx, origin))(t).URL }
	room := alder.newRoom("release")
	phone := screen{Tab: browser.StartTrusting(t, certificate).Open(t, address())}
	phone.SetLook(browser.Look{Width: 390, Height: 844, Touch: true})
	phone.See("h1", "Inbox")
	phone.home = phone.Installable()

	t.Log("answer an approval that opens while the page is up")
	phone.nav("approvals")
	asked := alder.asks(room, "make test")
	phone.Click(openCard+" [value=allow]", "")
	phone.See("[data-approval][data-state=allowed]", "make test")
	equal(t, "the approval", []api.ApprovalState{must.Get(alder.Client.Approval(alder.ctx, asked.ID))(t).State}, api.ApprovalAllowed)

	t.Log("reply, with a file")
	phone.Go(phone.home + "room?id=" + room)
	question := alder.post(room, "ship it?")
	phone.Click("#message-"+question.ID+" [data-reply]", "")
	notes := strings.Repeat("all green\n", 300_000)
	phone.Choose("#composer [data-attach]", onDesktop(t, "notes.txt", notes))
	phone.See(".tray [data-state=ready]", "notes.txt")
	phone.Type("#text", "yes")
	phone.Click("#composer [type=submit]", "")
	phone.See("[data-message][data-state=committed] .file", "notes.txt")
	all, _ := alder.read(room)
	must.OK(t, unless(slices.ContainsFunc(all, func(m api.Message) bool {
		return m.Text == "yes" && m.ReplyTo == question.ID && len(m.Files) == 1 && m.Files[0].Size == int64(len(notes))
	}), all))

	t.Log("open it from the home screen after a restart")
	for _, refusal := range []string{"net::ERR_", "status of 403", "status of 410", "status of 502"} {
		phone.Expect(refusal)
	}
	phone.Go("about:blank")
	alder.restart()
	phone.Go(phone.home)
	phone.See("h1", "Inbox")

	t.Log("shut it out from the desk, while it holds a post")
	phone.Go(phone.home + "room?id=" + room)
	release := phone.Hold("*/do/post", false)
	phone.Type("#text", "from a thief")
	phone.Click("#composer [type=submit]", "")
	phone.See("[data-sending]", "from a thief")
	desk := alder.openPage(browser.Start(t))
	desk.Click("[data-open=settings]", "")
	desk.See("[data-browser][data-own]", "On loopback")
	desk.See("[data-browser]:not([data-own])", origin)
	desk.Click("[data-browser]:not([data-own]) button", "")
	desk.confirm("Shut Chrome")
	desk.Gone("[data-browser]", origin)
	phone.See("form", "has not been let in")
	release()

	t.Log("only a new address lets it back in")
	phone.Type("[name=code]", "")
	phone.Paste(address())
	phone.Press("\r")
	phone.See("h1", "Inbox")
	desk.See("[data-browser]", origin)
	phone.Go(phone.home + "room?id=" + room)
	phone.See("[data-sending][data-state=unsure]", "from a thief")
	must.OK(t, unless(!slices.Contains(alder.texts(room), "from a thief"), "the post went out by itself"))
}

func TestTheGuidesNotifyCommandPostsASummary(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"jq", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs " + program)
		}
	}
	pushed := make(chan string, 1)
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part would fail the test too
		pushed <- fmt.Sprintf("%s %s %s %s", r.Method, r.URL, r.Header.Get("Authorization"), body)
	}))
	defer service.Close()
	guide := string(must.Get(os.ReadFile("../docs/guide/7-phone.md"))(t))
	block := func(start string) string { return regexp.MustCompile("(?m)^" + start + "[^`]+").FindString(guide) }
	config := strings.Replace(block("notify:"), "https://ntfy.example.com", "--noproxy 127.0.0.1 "+service.URL, 1)
	contains(t, "the command", config, service.URL)
	hosts := cluster(t, testnet.Spec{Name: "alder", Config: config}, testnet.Spec{Name: "birch"})
	alder, birch := hosts[0], hosts[1]
	must.OK(t, os.WriteFile(filepath.Join(alder.Home, "ntfy-headers"), []byte(block("Authorization:")), 0o600))
	alder.pairWith(birch)
	birch.post(alder.newRoom("$(release)", birch), "the secret", alder.ID)
	eventually(t, func() error { return unless(len(pushed) > 0, "nothing was posted") })
	equal(t, "the request", []string{<-pushed}, "POST /alder Bearer tk_… birch mentioned you in $(release)\n")
}

func TestPageShutsItsOwnBrowserOutInEveryTab(t *testing.T) {
	b, hosts := browse(t, "alder")
	tabs := []screen{hosts[0].openPage(b), hosts[0].openPage(b)}
	for _, s := range tabs {
		for _, refusal := range []string{"net::ERR_", "status of 403", "status of 410"} {
			s.Expect(refusal)
		}
		s.Until(`performance.getEntriesByName(%s).length > 0`, s.home+"door/key")
	}
	tabs[1].Click("[data-open=settings]", "")
	tabs[1].Click("[data-browser][data-own] button", "")
	tabs[1].confirm("Shut this browser out")
	for _, s := range tabs {
		s.See("form", "has not been let in")
	}
	equal(t, "the browsers", must.Get(hosts[0].Client.Browsers(t.Context()))(t))
}
