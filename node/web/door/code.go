package door

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"dshnode/node/api"
)

const (
	enterPath = "/enter"
	admitPath = "/door/enter" // under the prefix
	codeTTL   = 10 * time.Minute
	maxCodes  = 100 // past this, the oldest stops working
)

// codes are the secrets of the single-use addresses that have not been opened, oldest first. They
// end with the node.
type codes struct {
	mu   sync.Mutex
	open []code
}

type code struct {
	secret  string
	origin  string // the only one at which it works; empty for loopback
	expires time.Time
}

// NewAddress returns an address that lets in the first browser to open it. It is at one of page.origins
// or, with none, on loopback.
func (d *Door) NewAddress(origin string) (_ api.PageAddress, err error) {
	if origin != "" {
		if origin, err = d.listed(origin); err != nil {
			return api.PageAddress{}, err
		}
	}
	c := d.codes.issue(origin)
	return api.PageAddress{URL: cmp.Or(origin, "http://"+d.state.Bound) + enterPath + "?code=" + c.secret, ExpiresAt: c.expires}, nil
}

func (cs *codes) issue(origin string) code {
	c := code{secret: rand.Text(), origin: origin, expires: now().Add(codeTTL)}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.open = append(cs.open[max(0, len(cs.open)+1-maxCodes):], c)
	return c
}

// find returns the open code that has this secret.
func (cs *codes) find(secret string) (code, bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	i := slices.IndexFunc(cs.open, func(c code) bool { return same(c.secret, secret) })
	if i < 0 {
		return code{}, false
	}
	return cs.open[i], now().Before(cs.open[i].expires)
}

// spend reports whether c was still open, which it then no longer is.
func (cs *codes) spend(c code) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	was := len(cs.open)
	cs.open = slices.DeleteFunc(cs.open, func(open code) bool { return open.secret == c.secret })
	return len(cs.open) < was
}

// enter exchanges a code for the credential, in two steps. The first only leads under the prefix, where a
// browser that is in already shows its cookie, and so isn't listed twice. A probe or a prefetch spends nothing.
func (d *Door) enter(w http.ResponseWriter, r *http.Request, origin string) {
	pasted := r.URL.Query().Get("code") // offerReturn's form sends a whole address
	c, open := d.codes.find(strings.TrimSpace(pasted[strings.LastIndex(pasted, "=")+1:]))
	switch {
	case r.Method != http.MethodGet || r.Header.Get("Sec-Purpose") != "":
		refuse(w, noCredential)
	case open && c.origin != origin:
		refuse(w, misplacedCode)
	case open && r.URL.Path == enterPath:
		http.Redirect(w, r, "/"+d.state.Prefix+admitPath+"?code="+c.secret, http.StatusSeeOther)
	case !open || !d.codes.spend(c):
		refuse(w, spentCode)
	default:
		id, _, known := d.holder(r, origin, anyBoot)
		if !known {
			id = d.browsers.admit(nameOf(r.UserAgent()), origin)
		}
		d.setCookie(w, id, origin)
		http.Redirect(w, r, d.home(), http.StatusSeeOther)
	}
}

func same(secret, offered string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(offered)) == 1
}
