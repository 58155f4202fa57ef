package door

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
)

// A browser that has been let in fetches a key of its own. Once it has lost the node, it sends its id and a nonce to
// proofPath, with no credential. Only if the answer is signed with the key does it sign the node's boot
// for renewPath, which gives it this start's cookie. key.js is the browser's side.
const (
	proofPath = "/proof"
	renewPath = "/renew"
	keyPath   = "/door/key" // under the prefix, as the scripts are
)

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// keyOf has a key for any id. So a stranger can't tell which are in, and a browser that was shut out can
// believe it when it is told so.
func (d *Door) keyOf(id string) string { return sign(d.state.Key, "key "+d.browsers.salt+" "+id) }

// token is the secret of a cookie. No nonce can have prove sign the same words.
func (d *Door) token(id, boot string) string { return sign(d.keyOf(id), "browser "+boot) }

func (d *Door) prove(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	fmt.Fprint(w, d.boot, " ", sign(d.keyOf(query.Get("browser")), "node "+d.boot+" "+query.Get("nonce")))
}

func (d *Door) renew(w http.ResponseWriter, r *http.Request, origin string) {
	id := r.URL.Query().Get("browser")
	if r.Method != http.MethodPost || !same(d.token(id, d.boot), r.Header.Get("Dshnode-Token")) {
		refuse(w, noCredential)
		return
	}
	if _, in := d.browsers.visit(id, origin); !in {
		w.WriteHeader(http.StatusGone)
		return
	}
	d.setCookie(w, id, origin)
	w.WriteHeader(http.StatusNoContent)
}

// offerReturn refuses a view with a page that comes back to it, if the browser has its key. If not, the page takes
// a new address, because one that was opened from a home screen has no address bar.
func offerReturn(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusForbidden)
	fmt.Fprintf(w, `<!doctype html><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">`+
		`<title>dshnode</title><link rel="icon" href="door/icon-192.png"><script type="module" src="door/return.js"></script>`+
		`<form action="door/enter" hidden><p>%s</p>`+
		`<p><label>Or paste the address that it prints: 或粘贴它输出的地址：<br><input name="code" required autocomplete="off"></label> <button>Open 打开</button></form>`,
		strings.ReplaceAll(noCredential+whatToDo, "\n", "<br>"))
}
