package door

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"dshnode/node/api"
	"dshnode/node/audit"
	"dshnode/testnet/must"
)

func TestABrowserIsListedOnce(t *testing.T) {
	c := configOf(t, "a")
	first, stop := serve(t, c)
	v := newVisitor(t)
	v.gets("page /", "GET", addressOf(t, first))
	v.gets("page /", "GET", addressOf(t, first))
	stop()
	second, _ := serve(t, after(first, c))
	v.gets("page /", "GET", addressOf(t, second))
	newVisitor(t).gets("page /", "GET", addressOf(t, second))
	if in := second.Browsers(); len(in) != 2 || in[0].ID != first.Browsers()[0].ID {
		t.Errorf("the browsers are %v", in)
	}
}

func TestShuttingOutIsForGoodAndForOneBrowser(t *testing.T) {
	c := configOf(t, "a")
	d, stop := serve(t, c)
	v := newVisitor(t)
	lost, cookie := letIn(d, "")
	kept, keptCookie := letIn(d, "")
	stream := v.ask("GET", home(d)+"stream", cookie)
	defer stream.Body.Close()
	upload := must.Get(net.Dial("tcp", d.state.Bound))(t)
	defer upload.Close()
	fmt.Fprintf(upload, "POST %supload HTTP/1.1\r\nHost: localhost\r\n%s\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n", d.home(), cookie)
	answer := bufio.NewReader(upload)
	must.Get(answer.Discard(len("HTTP/1.1 100 Continue\r\n\r\n")))(t) // the page is reading

	must.Get(d.ShutOut(lost))(t)
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("the stream ended as if it were whole")
	}
	if rest, _ := io.ReadAll(answer); len(rest) > 0 {
		t.Errorf("the upload was answered %s", rest)
	}
	v.gets(noCredential, "GET", home(d), cookie)
	v.gets("page /", "GET", home(d), keptCookie)
	if _, err := d.ShutOut(lost); api.CodeOf(err) != api.NotFound {
		t.Errorf("shutting it out again: %v", err)
	}

	stop()
	again, _ := serve(t, after(d, c))
	token := func(id string) string { return sign(d.keyOf(id), "browser "+again.boot) }
	got := [...]int{v.renews(again, lost, token(lost)), v.renews(again, kept, token(lost)), v.renews(again, kept, token(kept))}
	if got != [...]int{http.StatusGone, http.StatusForbidden, http.StatusNoContent} {
		t.Errorf("the renewals were answered %v", got)
	}
	log := must.Get(audit.Read(c.Store, api.AuditQuery{Member: lost}))(t).Entries
	if len(log) != 2 || log[0].Action != "allowed" || log[1].Action != "revoked" {
		t.Errorf("the audit log has %v", log)
	}
}

func TestBrowsersLapseAndAreBounded(t *testing.T) {
	d, _ := serve(t, configOf(t, "a"))
	v := newVisitor(t)
	_, used := letIn(d, "")
	_, idle := letIn(d, "")
	v.gets("page /", "GET", home(d), used)
	for range maxBrowsers - 1 {
		letIn(d, "")
	}
	v.gets(noCredential, "GET", home(d), idle)
	v.gets("page /", "GET", home(d), used)

	d.browsers.mu.Lock()
	d.browsers.in[0].LastSeen = now().Add(-browserTTL - saveEvery)
	d.browsers.mu.Unlock()
	v.gets(noCredential, "GET", home(d), used)
	if n := len(d.Browsers()); n != maxBrowsers-1 {
		t.Errorf("%d are listed", n)
	}
}
