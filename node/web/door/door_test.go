package door

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const proxied = "https://alder.test"

// configOf is for a node with this id, and a store of its own.
func configOf(t *testing.T, id string) Config {
	s := must.Get(store.Open(store.Options{Dir: t.TempDir()}))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return Config{Origins: []string{proxied, "https://localhost:8443"}, Self: api.NodeRef{ID: id}, Store: s}
}

// after is c for the start that follows d's.
func after(d *Door, c Config) Config { c.Last = d.State(); return c }

// serve opens a door to a page that says which path it was asked for. At /stream it then waits, and at /upload it first reads.
func serve(t *testing.T, c Config) (d *Door, stop func()) {
	t.Helper()
	d, err := Open(c)
	must.OK(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		d.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/upload" {
				_, _ = io.Copy(io.Discard, r.Body)
			}
			_, _ = io.WriteString(w, "page "+r.URL.Path)
			if r.URL.Path == "/stream" {
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}
		}))
	})
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	return d, stop
}

func home(d *Door) string { return "http://" + d.state.Bound + "/" + d.state.Prefix + "/" }

func addressOf(t *testing.T, d *Door) string { return must.Get(d.NewAddress(""))(t).URL }

// letIn returns the id of a new browser at an origin, and its Cookie header.
func letIn(d *Door, origin string) (id, cookie string) {
	id = d.browsers.admit("Browser", origin)
	return id, "Cookie: " + d.cookieName(origin) + "=" + d.cookieValue(id, d.boot)
}

type visitor struct {
	t *testing.T
	*http.Client
}

func newVisitor(t *testing.T) visitor {
	jar, err := cookiejar.New(nil)
	must.OK(t, err)
	return visitor{t, &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}}
}

// ask makes a request with these "Name: value" headers.
func (v visitor) ask(method, target string, headers ...string) *http.Response {
	v.t.Helper()
	req, err := http.NewRequestWithContext(v.t.Context(), method, target, nil)
	must.OK(v.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	req.Host = req.Header.Get("Host")
	resp, err := v.Do(req)
	must.OK(v.t, err)
	return resp
}

// renews shows a token for a new cookie, and returns the status.
func (v visitor) renews(d *Door, id, token string) int {
	resp := v.ask("POST", "http://"+d.state.Bound+renewPath+"?browser="+id, "Dshnode-Token: "+token)
	defer resp.Body.Close()
	return resp.StatusCode
}

// gets is ask, and checks what the answer has.
func (v visitor) gets(want, method, target string, headers ...string) {
	v.t.Helper()
	resp := v.ask(method, target, headers...)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must.OK(v.t, err)
	status := http.StatusOK
	if !strings.HasPrefix(want, "page ") {
		status, want = http.StatusForbidden, want+whatToDo+"\n"
	}
	if resp.StatusCode != status || method != http.MethodHead && string(body) != want {
		v.t.Errorf("%s %s %q: got %d %q, want %q", method, target, headers, resp.StatusCode, body, want)
	}
	if resp.Header.Get("Content-Security-Policy") != policy || resp.Header.Get("Referrer-Policy") != "no-referrer" {
		v.t.Errorf("%s %s has the headers %v", method, target, resp.Header)
	}
}

func TestAnAddressWorksOnce(t *testing.T) {
	d, _ := serve(t, configOf(t, "a"))
	address, v := addressOf(t, d), newVisitor(t)
	if strings.Contains(address, d.state.Prefix) || strings.Contains(address, d.state.Key) {
		t.Errorf("%s holds part of the credential", address)
	}
	v.gets(noCredential, "HEAD", address)
	v.gets(noCredential, "GET", address, "Sec-Purpose: prefetch")
	v.gets(foreignHost, "GET", address, "Host: other.test")
	v.gets(foreignOrigin, "GET", address, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: image")
	v.gets(spentCode, "GET", "http://"+d.state.Bound+enterPath)
	v.gets("page /", "GET", address, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
	newVisitor(t).gets(spentCode, "GET", address)
}

func TestCodesExpireAndAreBoundedAndSpentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cs codes
		stale := cs.issue("")
		time.Sleep(codeTTL)
		if _, open := cs.find(stale.secret); open {
			t.Error("an expired code was taken")
		}
		oldest, next := cs.issue(""), cs.issue("")
		for range maxCodes - 1 {
			cs.issue("")
		}
		var taken atomic.Int32
		for range 8 {
			go func() {
				if cs.spend(next) {
					taken.Add(1)
				}
			}()
		}
		synctest.Wait()
		if kept := cs.spend(oldest); kept || taken.Load() != 1 {
			t.Errorf("the code past the limit works: %v; the next was taken %d times", kept, taken.Load())
		}
	})
}

func TestGuards(t *testing.T) {
	d, _ := serve(t, configOf(t, "a"))
	v, root, in := newVisitor(t), "http://"+d.state.Bound, home(d)
	id, cookie := letIn(d, "")
	other, _ := letIn(d, "")
	value := d.cookieValue(id, d.boot)
	for _, c := range [][]string{
		{"page /room", "GET", in + "room", cookie},
		{"page /post", "POST", in + "post", cookie, "Sec-Fetch-Site: same-origin", "Origin: null"},
		{"page /post", "POST", in + "post", cookie, "Origin: " + root},
		{"page /", "GET", in, cookie, "Host: LOCALHOST:9"},
		{"page /", "GET", in, cookie, "Host: [::1]:9"},
		{"page /", "GET", in, "Cookie: dshnode-a=planted; dshnode-a=" + value},
		{noCredential, "GET", in, strings.Replace(cookie, id, other, 1)},
		{noCredential, "GET", in + "door/", cookie[:len(cookie)-1]},
		{noCredential, "GET", root},
		{noCredential, "GET", in},
		{noCredential, "GET", in, "Cookie: dshnode-a="},
		{noCredential, "GET", in, "Cookie: dshnode-b=" + value},
		{noCredential, "GET", root + "/room", cookie},
		{noCredential, "GET", root + "//", cookie},
		{noCredential, "GET", strings.TrimSuffix(in, "/") + "x/", cookie},
		{foreignHost, "GET", in, cookie, "Host: other.test"},
		{foreignHost, "GET", in, cookie, "Host: localhost.other.test"},
		{foreignHost, "GET", in, cookie, "Host: 127.0.0.1.other.test:80"},
		{foreignOrigin, "POST", in, cookie, "Origin: http://other.test"},
		{foreignOrigin, "GET", in, cookie, "Origin: http://other.test"},
		{foreignOrigin, "OPTIONS", in, cookie, "Origin: http://other.test"},
		{foreignOrigin, "POST", in, cookie, "Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: document"},
		{foreignOrigin, "GET", in, cookie, "Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: script"},
		{foreignOrigin, "GET", in, cookie, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe"},
	} {
		v.gets(c[0], c[1], c[2], c[3:]...)
	}
}

func TestTwoNodesShareABrowserAndNothingElse(t *testing.T) {
	a, _ := serve(t, configOf(t, "a"))
	b, _ := serve(t, configOf(t, "b"))
	v := newVisitor(t)
	v.gets("page /", "GET", addressOf(t, a))
	v.gets(noCredential, "GET", home(b))
	v.gets("page /", "GET", addressOf(t, b))
	v.gets("page /", "GET", home(a))
	if sent := v.Jar.Cookies(&url.URL{Scheme: "http", Host: "127.0.0.1:9", Path: "/"}); len(sent) > 0 {
		t.Errorf("another local server would be sent %v", sent)
	}
}

func TestACookieEndsWithTheNodeAndTheKeyWithThePort(t *testing.T) {
	c := configOf(t, "a")
	first, stop := serve(t, c)
	v := newVisitor(t)
	v.gets("page /", "GET", addressOf(t, first))
	stop()
	second, _ := serve(t, after(first, c))
	id := second.Browsers()[0].ID
	v.gets(noCredential, "GET", home(first))
	v.gets(noCredential, "GET", home(first)+"door/key")
	v.gets(noCredential, "POST", "http://"+second.state.Bound+renewPath+"?browser="+id, "Dshnode-Token: "+first.token(id, first.boot))
	v.renews(second, id, sign(first.keyOf(id), "browser "+second.boot))
	v.gets("page /", "GET", home(first))

	moved, _ := serve(t, after(second, c)) // second still holds the port
	if kept := moved.Browsers(); len(kept) > 0 {
		t.Errorf("%v are still listed", kept)
	}
	if was, now := first.State(), moved.State(); now.Bound == was.Bound || now.Prefix == was.Prefix || now.Key == was.Key {
		t.Errorf("%+v became %+v", was, now)
	}
	if _, err := Open(Config{Listen: second.state.Bound}); api.CodeOf(err) != api.Conflict {
		t.Errorf("asking for a port in use: %v", err)
	}
}

func TestOnlyLoopbackIsBound(t *testing.T) {
	c := configOf(t, "a")
	for _, listen := range []string{"127.0.0.1:0", " LocalHost:0\r\n", "127.0.0.1：0"} {
		c.Listen = listen
		d, _ := serve(t, c)
		if host, _, _ := net.SplitHostPort(d.state.Bound); host != "127.0.0.1" {
			t.Errorf("%q was bound as %s", listen, d.state.Bound)
		}
	}
	for _, listen := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "other.test:0", "4180", "127.0.0.1", "127.0.0.1:65536", "on"} {
		if _, err := parseListen(listen); api.CodeOf(err) != api.Invalid || !strings.Contains(err.Error(), "--http") {
			t.Errorf("%q: %v", listen, err)
		}
	}
	if d, err := Open(Config{Listen: " Off"}); d != nil || err != nil {
		t.Errorf("off gave %v, %v", d, err)
	}
}
