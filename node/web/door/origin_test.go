package door

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestOriginsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"\u0020HTTPS://Alder.Test:443/\r\n": proxied,
		"https://alder.test.":               proxied,
		"ｈｔｔｐｓ：／／ａｌｄｅｒ。test":                proxied,
		"https://alder.test:08443":          proxied + ":8443",
		"https://Straße.test":               "https://xn--strae-oqa.test",
		"https://ПРИМЕР.test":               "https://xn--e1afmkfd.test",
		"https://my--box.test":              "https://my--box.test",
		"https://192.0.2.1":                 "https://192.0.2.1",
		"https://[2001:DB8:0::7]:443":       "https://[2001:db8::7]",
	} {
		if got, err := ParseOrigin(typed); got != want || err != nil {
			t.Errorf("%q: got %q, %v", typed, got, err)
		}
	}
	for why, all := range map[string][]string{
		"does not start with https://": {"", "alder.test", "alder.test:8443", "http://alder.test", "https:alder.test"},
		"is not an address":            {"https://a b.test", "https://alder.test:x", "https://a\x00.test"},
		"has a user's name":            {"https://me@alder.test"},
		"goes on after its host":       {"https://alder.test/page", "https://alder.test?a", "https://alder.test#a"},
		"does not name one host":       {"https://", "https://*.test", "https://a..test", "https://127.1", "https://a.test,b.test"},
		"has a port":                   {"https://alder.test:0", "https://alder.test:65536"},
	} {
		for _, typed := range all {
			if got, err := ParseOrigin(typed); api.CodeOf(err) != api.Invalid || !strings.Contains(err.Error(), why) {
				t.Errorf("%q: got %q, %v", typed, got, err)
			}
		}
	}
}

func TestGuardsHoldForExactlyTheListedOrigins(t *testing.T) {
	d, _ := serve(t, configOf(t, "a"))
	v, in, host := newVisitor(t), home(d), "Host: alder.test"
	_, cookie := letIn(d, proxied)
	_, local := letIn(d, "")
	for _, c := range [][]string{
		{"page /", "GET", cookie, host},
		{"page /", "POST", cookie, "Host: ALDER.test:443", "Origin: " + proxied},
		{"page /", "POST", cookie, host, "Origin: null", "Sec-Fetch-Site: same-origin"},
		{noCredential, "GET", host},
		{noCredential, "GET", strings.Replace(local, "dshnode", "__Secure-dshnode", 1), host},
		{noCredential, "GET", strings.Replace(cookie, "__Secure-", "", 1)},
		{noCredential, "GET", cookie, "Host: localhost:8443"},
		{noCredential, "GET", cookie, "X-Forwarded-Host: alder.test", "X-Forwarded-Proto: https"},
		{foreignHost, "GET", cookie, "Host: other.test", "X-Forwarded-Host: alder.test", "Forwarded: host=alder.test"},
		{foreignHost, "GET", cookie, "Host: alder.test:8443"},
		{foreignHost, "GET", cookie, "Host: www.alder.test"},
		{foreignHost, "GET", cookie, "Host: alder.test.other.test"},
		{foreignOrigin, "POST", cookie, host, "Origin: http://alder.test"},
		{foreignOrigin, "POST", cookie, host, "Origin: null"},
		{foreignOrigin, "POST", cookie, host, "Origin: https://localhost:8443"},
		{foreignOrigin, "GET", cookie, host, "Sec-Fetch-Site: same-site"},
		{foreignOrigin, "POST", local, "Origin: " + proxied},
	} {
		v.gets(c[0], c[1], in, c[2:]...)
	}
}

func TestAnAddressWorksOnlyAtItsOrigin(t *testing.T) {
	d, _ := serve(t, configOf(t, "a"))
	v, host := newVisitor(t), "Host: alder.test"
	if _, err := d.NewAddress("https://other.test"); api.CodeOf(err) != api.Invalid || !strings.Contains(err.Error(), proxied) {
		t.Errorf("an origin that is not listed: %v", err)
	}
	v.gets(misplacedCode, "GET", addressOf(t, d), host)
	code, ok := strings.CutPrefix(must.Get(d.NewAddress("HTTPS://Alder.test/"))(t).URL, proxied+enterPath)
	if !ok {
		t.Fatalf("the address is %s", code)
	}
	v.gets(misplacedCode, "GET", "http://"+d.state.Bound+enterPath+code)

	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp := v.ask("GET", home(d)+"door/enter"+code, host, "User-Agent: Mozilla/5.0 (iPhone; like Mac OS X) AppleWebKit/605 CriOS/140")
	defer resp.Body.Close()
	if set := resp.Cookies(); len(set) != 1 || !set[0].Secure || !set[0].HttpOnly || set[0].Path != d.home() {
		t.Errorf("the cookies are %v", set)
	}
	if in := d.Browsers(); len(in) != 1 || in[0].Origin != proxied || in[0].Name != "Chrome (iPhone)" {
		t.Errorf("the browsers are %v", in)
	}
}

func TestAStrangerCanHoldNoConnection(t *testing.T) {
	d, _ := serve(t, configOf(t, "a"))
	for request, want := range map[string]int{
		"POST /renew HTTP/1.1\r\nHost: alder.test\r\nContent-Length: 10\r\n\r\n":                          http.StatusForbidden,
		"GET /proof?nonce=" + strings.Repeat("a", 2*maxHeaders) + " HTTP/1.1\r\nHost: alder.test\r\n\r\n": http.StatusRequestHeaderFieldsTooLarge,
	} {
		conn := must.Get(net.Dial("tcp", d.state.Bound))(t)
		defer conn.Close()
		fmt.Fprint(conn, request)
		answer, _ := io.ReadAll(conn) // it ends with the connection, which a part that was never read resets
		if !strings.HasPrefix(string(answer), fmt.Sprint("HTTP/1.1 ", want)) {
			t.Errorf("%.20s was answered %.50s", request, answer)
		}
	}
}
