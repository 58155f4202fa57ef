package door

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/audit"
	"dshnode/node/naming"
	"dshnode/node/store"
)

// BrowsersKey is the row of the browsers that have been let in. A store that has gone back in time must
// lose it, since it may list one that was shut out later.
const BrowsersKey = store.Key("n/browsers")

const (
	maxBrowsers = 100                 // past this, the one that has been unused for longest is shut out
	browserTTL  = 30 * 24 * time.Hour // without use
	saveEvery   = time.Hour           // if only the times of use have changed
)

// browsersRow holds no secret: a browser's key also takes the door's, which no backup has.
type browsersRow struct {
	Seal string `json:"seal"` // tells which key of the door's it belongs to
	// Salt goes into each browser's key, so a list that begins anew makes every earlier key useless.
	Salt     string        `json:"salt"`
	Browsers []api.Browser `json:"browsers"`
}

// browsers are those that have been let in. They are kept in memory too, so that no request of a stranger's
// reads the store.
type browsers struct {
	seal, salt string
	self       api.NodeRef
	store      *store.Store
	log        zerolog.Logger

	mu      sync.Mutex
	in      []*browser // oldest first
	savedAt time.Time
}

type browser struct {
	api.Browser
	welcome context.Context // ends when it is shut out
	dismiss context.CancelFunc
}

func newBrowser(b api.Browser) *browser {
	welcome, dismiss := context.WithCancel(context.Background())
	return &browser{b, welcome, dismiss}
}

func (b *browser) lapsed() bool { return now().Sub(b.LastSeen) > browserTTL }

// now drops the monotonic reading, which stands still while a laptop sleeps.
func now() time.Time { return time.Now().UTC() }

func loadBrowsers(c Config, key string) (*browsers, error) {
	bs := &browsers{seal: sign(key, "seal"), salt: rand.Text(), self: c.Self, store: c.Store, log: c.Log}
	return bs, c.Store.View(func(tx *store.Tx) error {
		if row, _ := store.Get[browsersRow](tx, BrowsersKey); row.Seal == bs.seal {
			bs.salt = row.Salt
			for _, b := range row.Browsers {
				bs.in = append(bs.in, newBrowser(b))
			}
		}
		return nil
	})
}

// Browsers lists those that have been let in, oldest first.
func (d *Door) Browsers() []api.Browser {
	d.browsers.mu.Lock()
	defer d.browsers.mu.Unlock()
	return describe(d.browsers.in)
}

func describe(in []*browser) []api.Browser {
	list := []api.Browser{}
	for _, b := range in {
		if !b.lapsed() {
			list = append(list, b.Browser)
		}
	}
	return list
}

// ShutOut ends a browser's credential for good, and its open requests with it.
func (d *Door) ShutOut(ref string) (api.Browser, error) {
	bs := d.browsers
	bs.mu.Lock()
	defer bs.mu.Unlock()
	gone, err := naming.Match(describe(bs.in), ref, "browser", "see `dshnode web --list`")
	if err != nil {
		return gone, err
	}
	i := slices.IndexFunc(bs.in, func(b *browser) bool { return b.ID == gone.ID })
	rest := slices.Delete(slices.Clone(bs.in), i, i+1)
	if err := bs.save(rest, func(tx *store.Tx) {
		tx.Erase() // a full disk must not keep a thief in
		bs.record(tx, "revoked", gone)
	}); err != nil {
		return api.Browser{}, err
	}
	bs.in[i].dismiss()
	bs.in = rest
	return gone, nil
}

// admit adds a browser, and returns its id.
func (bs *browsers) admit(name, origin string) string {
	b := newBrowser(api.Browser{ID: api.BrowserID.New(), Name: name, Origin: origin, AdmittedAt: now(), LastSeen: now()})
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if len(bs.in) >= maxBrowsers {
		idlest := slices.MinFunc(bs.in, func(a, b *browser) int { return a.LastSeen.Compare(b.LastSeen) })
		idlest.dismiss()
		bs.in = slices.DeleteFunc(bs.in, func(b *browser) bool { return b == idlest })
	}
	bs.in = append(bs.in, b)
	// The page is a way to free a full disk, so it must open on one.
	if err := bs.save(bs.in, func(tx *store.Tx) { bs.record(tx, "allowed", b.Browser) }); err != nil {
		bs.log.Warn().Err(err).Str("browser", b.ID).Msg("a browser was let in, but that could not be stored")
	}
	return b.ID
}

// visit notes that a browser has proved itself at an origin. If it is in, and there, visit returns a context
// that ends when it is shut out.
func (bs *browsers) visit(id, origin string) (welcome context.Context, ok bool) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	i := slices.IndexFunc(bs.in, func(b *browser) bool { return b.ID == id && b.Origin == origin && !b.lapsed() })
	if i < 0 {
		return nil, false
	}
	bs.in[i].LastSeen = now()
	if now().Sub(bs.savedAt) > saveEvery {
		_ = bs.save(bs.in, func(*store.Tx) {}) // it is tried again, and the node's health tells of its store
	}
	return bs.in[i].welcome, true
}

// save stores a list, and what else with writes. The caller holds mu.
func (bs *browsers) save(in []*browser, with func(*store.Tx)) error {
	bs.savedAt = now()
	row := browsersRow{Seal: bs.seal, Salt: bs.salt, Browsers: describe(in)}
	return bs.store.Update(func(tx *store.Tx) error {
		tx.Put(BrowsersKey, row)
		with(tx)
		return nil
	})
}

func (bs *browsers) record(tx *store.Tx, action string, b api.Browser) {
	audit.Append(tx, api.AuditEntry{
		Kind: api.AuditBrowser, Action: action, By: bs.self.Party(), To: api.Party{ID: b.ID, Name: b.Name, Node: bs.self}, Ref: b.ID, Detail: b.Origin,
	})
	tx.Notify(api.TopicPeer, "")
}
