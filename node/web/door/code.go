package door

import (
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"sync"
	"time"

	"dshnode/node/api"
)

const (
	enterPath = "/enter"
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
	expires time.Time
}

// NewAddress returns an address that lets in the first browser to open it.
func (d *Door) NewAddress() api.PageAddress {
	c := d.codes.issue()
	return api.PageAddress{URL: "http://" + d.state.Bound + enterPath + "?code=" + c.secret, ExpiresAt: c.expires}
}

func (cs *codes) issue() code {
	// UTC drops the monotonic reading, which stands still while a laptop sleeps.
	c := code{secret: rand.Text(), expires: time.Now().Add(codeTTL).UTC()}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.open = append(cs.open[max(0, len(cs.open)+1-maxCodes):], c)
	return c
}

// spend reports whether secret is that of an open code, which it then no longer is.
func (cs *codes) spend(secret string) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	i := slices.IndexFunc(cs.open, func(c code) bool { return same(c.secret, secret) })
	if i < 0 {
		return false
	}
	fresh := time.Now().Before(cs.open[i].expires)
	cs.open = slices.Delete(cs.open, i, i+1)
	return fresh
}

func same(secret, offered string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(offered)) == 1
}
