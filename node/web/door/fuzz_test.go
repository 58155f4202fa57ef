package door

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"dshnode/node/api"
)

// FuzzGuard wants no request to reach the page without both parts of the credential. Nothing is bound.
func FuzzGuard(f *testing.F) {
	d := &Door{state: State{Prefix: "PREFIX", Key: "KEY"}, cookie: "c", boot: "BOOT", origins: []string{proxied}}
	d.browsers = &browsers{in: []*browser{newBrowser(api.Browser{ID: "ID", LastSeen: now()})}, savedAt: now().Add(browserTTL)}
	token := d.token("ID", d.boot)
	f.Add("GET /PREFIX/a HTTP/1.1\r\nHost: alder.test\r\nCookie: __Secure-c=ID.BOOT.\r\n\r\n")
	f.Add("GET /PREFIX/a HTTP/1.1\r\nHost: localhost:1\r\nCookie: c=x; c=ID.BOOT." + token + "\r\n\r\n")
	f.Add("GET /PREFIX/door/key HTTP/1.1\r\nHost: localhost:1\r\n\r\n")
	f.Add("POST /renew HTTP/1.1\r\nHost: localhost:1\r\nDshnode-Token: x\r\n\r\n")
	f.Add("POST /PREFIX%2F../ HTTP/1.1\r\nHost: [::1]\r\nOrigin: null\r\nCookie: c=\"TOKE\"\r\n\r\n")
	f.Add("GET /enter?code= HTTP/1.1\r\nHost: 127.0.0.1\r\nSec-Fetch-Dest: document\r\n\r\n")
	f.Fuzz(func(t *testing.T, request string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(request)))
		if err != nil {
			return
		}
		answer, entered := httptest.NewRecorder(), false
		d.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { entered = true })).ServeHTTP(answer, r)
		credential := strings.Contains(r.RequestURI, "/PREFIX/") && strings.Contains(strings.Join(r.Header["Cookie"], ""), token)
		admitted := entered || strings.Contains(answer.Body.String(), d.keyOf("ID"))
		if admitted && !credential || answer.Header().Get("Set-Cookie") != "" && r.Header.Get("Dshnode-Token") != token {
			t.Fatalf("entered is %v, and the answer %d %v", entered, answer.Code, answer.Header())
		}
	})
}
