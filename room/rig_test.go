package room

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/rs/zerolog"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/files"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/node/usertext"
	"dshnode/testnet/must"
)

// These tests run rooms on real stores in virtual time, joined by a network that can lose a request
// or its answer on demand. Whole nodes are tested in package testnet.

var me = api.Caller{}

type network struct {
	t     *testing.T
	mu    sync.Mutex
	hosts map[string]*host
	// meddle, if set, sees each answer and can replace it with an error.
	meddle func(method string, reply any) error
	// withFiles, if set before a host is made, gives it a folder of files.
	withFiles bool
	// onFetch, if set, is called before each file moves, and can delay that or fail it.
	onFetch func(ctx context.Context, req fileRequest) error
}

type host struct {
	*Rooms
	net       *network
	id        string
	dir       string
	filesDir  string
	tune      func(*Config)
	store     *store.Store
	book      *approval.Book
	stopFn    func()
	restoring bool // the next start is the first after a restore

	// Guarded by net.mu.
	alive    context.Context
	handlers map[string]peercall.Handler
	sources  map[string]peercall.Source
	grants   map[string][]api.Grant
}

func rig(t *testing.T, test func(t *testing.T, net *network)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		net := &network{t: t, hosts: map[string]*host{}}
		defer func() {
			for _, h := range net.hosts {
				h.stop()
			}
		}()
		test(t, net)
	})
}

func (n *network) host(name string, tune ...func(*Config)) *host {
	h := &host{net: n, id: name, dir: n.t.TempDir(), grants: map[string][]api.Grant{}, tune: func(*Config) {}}
	if len(tune) > 0 {
		h.tune = tune[0]
	}
	if n.withFiles {
		h.filesDir = n.t.TempDir()
	}
	n.mu.Lock()
	n.hosts[name] = h
	n.mu.Unlock()
	h.start()
	return h
}

func (n *network) setMeddle(fn func(method string, reply any) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.meddle = fn
}

func (n *network) announce(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, h := range n.hosts {
		if h.alive != nil {
			h.store.Notify(api.TopicPeer, id)
		}
	}
}

func (h *host) start() {
	h.store = must.Get(store.Open(store.Options{Dir: h.dir, Log: zerolog.Nop()}))(h.net.t)
	self := api.NodeRef{ID: h.id, Name: h.id}
	h.book = approval.New(h.store, self, zerolog.Nop())
	h.handlers, h.sources = map[string]peercall.Handler{}, map[string]peercall.Source{}
	kept := files.New(files.Config{
		Dir: h.filesDir, Store: h.store, Limits: files.DefaultLimits(),
		Need: func(tx *store.Tx, ref files.Ref) files.Need { return h.NeedFiles(tx, ref) },
	})
	cfg := Config{
		Store: h.store, Approvals: h.book, Peers: h, Sessions: h, Self: self, Files: kept, Gate: gate{}, Audit: audit,
		CacheSize: 500, WakeBudget: 50, DeliveryTTL: 168 * time.Hour, Log: zerolog.Nop(),
		Sign: func(data []byte) ([]byte, error) { return ed25519.Sign(keyOf(h.id), data), nil }, Check: checkSignature,
	}
	h.tune(&cfg)
	h.Rooms = must.Get(New(cfg))(h.net.t)
	if h.restoring {
		h.restoring = false
		must.OK(h.net.t, h.Restored())
	}
	ctx, cancel := context.WithCancel(context.Background())
	h.net.mu.Lock()
	h.alive = ctx
	h.net.mu.Unlock()
	var wg sync.WaitGroup
	wg.Go(func() { h.Run(ctx) })
	wg.Go(func() { h.book.Run(ctx) })
	if h.filesDir != "" {
		wg.Go(func() { kept.Run(ctx) })
	}
	h.stopFn = func() { cancel(); wg.Wait() }
	h.net.announce(h.id)
	synctest.Wait()
}

func (h *host) stop() {
	h.net.mu.Lock()
	up := h.alive != nil
	h.alive = nil
	h.net.mu.Unlock()
	if up {
		h.stopFn()
		h.net.announce(h.id)
		synctest.Wait()
		must.OK(h.net.t, h.store.Close())
	}
}

func (h *host) trust(other *host) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.grants[other.id] = []api.Grant{api.GrantWake}
}

func (h *host) Handle(method string, fn peercall.Handler) { h.handlers[method] = fn }

func (h *host) Peer(id string) (api.Peer, bool) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	other, known := h.net.hosts[id]
	p := api.Peer{ID: id, Name: id, State: api.Offline, Grants: h.grants[id]}
	if known && other.alive != nil {
		p.State = api.Online
	}
	return p, known
}

func (h *host) Call(ctx context.Context, peer, method string, req, resp any) error {
	h.net.mu.Lock()
	to := h.net.hosts[peer]
	alive := to.alive
	var handler peercall.Handler
	if alive != nil {
		handler = to.handlers[method]
	}
	h.net.mu.Unlock()
	if alive == nil {
		return api.Errorf(api.Unreachable, "offline")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(alive, cancel)()
	from, _ := to.Peer(h.id)
	reply, err := handler(ctx, from, func(v any) error { return cbor.Unmarshal(must.Get(cbor.Marshal(req))(h.net.t), v) })
	if err != nil {
		return api.AsError(err)
	}
	wire := must.Get(cbor.Marshal(reply))(h.net.t)
	if len(wire) > 4<<20 {
		h.net.t.Errorf("the answer to %s has %d bytes, and fits in no frame", method, len(wire))
	}
	if resp != nil {
		must.OK(h.net.t, cbor.Unmarshal(wire, resp))
	}
	h.net.mu.Lock()
	meddle := h.net.meddle
	h.net.mu.Unlock()
	if meddle != nil {
		return meddle(method, resp)
	}
	return nil
}

// The sessions are rows in the host's store. Their turns end when a test says so.
const (
	testSessions = store.Key("t/session/")
	testInbox    = store.Key("t/inbox/")
)

type entry struct {
	Wake  api.Wake
	State api.DeliveryState
	Rev   uint64
}

func inboxKey(room string, seq uint64, session string) store.Key {
	return testInbox.Str(session).Str(room).Num(seq)
}

func (h *host) Session(tx *store.Tx, id string) (api.Session, bool) {
	return store.Get[api.Session](tx, testSessions.Str(id))
}

func (*host) Spoke(*store.Tx, string, string) {}

func (h *host) Current(tx *store.Tx, session string) (api.Wake, bool) {
	for _, e := range store.All[entry](tx, testInbox.Str(session)) {
		if e.State == api.Running {
			return e.Wake, true
		}
	}
	return api.Wake{}, false
}

func (h *host) Accept(tx *store.Tx, w api.Wake) {
	if before, _ := store.Get[entry](tx, inboxKey(w.Room.ID, w.Seq, w.Session)); before.Wake.MessageID == w.MessageID {
		h.net.t.Errorf("message %d reached %s twice", w.Seq, w.Session)
	}
	w.Text = usertext.Excerpt(w.Text, 100)
	h.set(tx, entry{Wake: w}, api.Delivered)
}

func (h *host) Drop(tx *store.Tx, room string, seq uint64, session, _ string) bool {
	e, _ := store.Get[entry](tx, inboxKey(room, seq, session))
	if e.State == api.Delivered {
		h.set(tx, e, api.Dropped)
	}
	return e.State.Open()
}

func (h *host) Interrupt(tx *store.Tx, room string, seq uint64, session, why string) bool {
	if e, _ := store.Get[entry](tx, inboxKey(room, seq, session)); e.State == api.Running {
		h.set(tx, e, api.Interrupted)
		return true
	}
	return h.Drop(tx, room, seq, session, why)
}

func (h *host) Erase(tx *store.Tx, what api.Erasure, _ api.Message) {
	for key, e := range store.Scan[entry](tx, store.Range{Prefix: testInbox}) {
		if e.Wake.MessageID == what.Message {
			e.Wake.Text = ""
			tx.Put(testInbox+key, e)
		}
	}
}

// A node's key is made from its name.
func keyOf(node string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(node))
	return ed25519.NewKeyFromSeed(seed[:])
}

func checkSignature(node string, data, signature []byte) error {
	if !ed25519.Verify(keyOf(node).Public().(ed25519.PublicKey), data, signature) {
		return errors.New("bad signature")
	}
	return nil
}

func (h *host) set(tx *store.Tx, e entry, state api.DeliveryState) {
	e.State = state
	e.Rev++
	tx.Put(inboxKey(e.Wake.Room.ID, e.Wake.Seq, e.Wake.Session), e)
	h.Report(tx, api.Receipt{Room: e.Wake.Room.ID, Seq: e.Wake.Seq, Message: e.Wake.MessageID, Session: e.Wake.Session, State: state, Rev: e.Rev})
}

func (h *host) newSession(title string) api.Session {
	s := api.Session{ID: api.SessionID.New(), Title: title, State: api.SessionIdle}
	must.OK(h.net.t, h.store.Update(func(tx *store.Tx) error { tx.Put(testSessions.Str(s.ID), s); return nil }))
	return s
}

func (h *host) inbox(s api.Session) []entry {
	synctest.Wait()
	return must.Get(store.Read(h.store, func(tx *store.Tx) ([]entry, error) { return store.All[entry](tx, testInbox.Str(s.ID)), nil }))(h.net.t)
}

// turn moves the session's oldest unfinished delivery to state, after posting reply if there is one.
func (h *host) turn(s api.Session, state api.DeliveryState, reply string) {
	list := h.inbox(s)
	e := list[slices.IndexFunc(list, func(e entry) bool { return e.State.Open() })]
	must.OK(h.net.t, h.store.Update(func(tx *store.Tx) error {
		if reply != "" {
			must.OK(h.net.t, h.Reply(tx, e.Wake, "reply to "+e.Wake.MessageID, reply))
		}
		h.set(tx, e, state)
		return nil
	}))
	synctest.Wait()
}

// invite brings other's person, or its session, into the room "r".
func (h *host) invite(other *host, s *api.Session) api.Member {
	p, _ := h.Peer(other.id)
	m := must.Get(h.Invite(context.Background(), me, "r", p, s, ""))(h.net.t)
	synctest.Wait()
	return m
}

func (h *host) add(title string) api.Session {
	s := h.newSession(title)
	must.Get(h.Add(context.Background(), me, "r", s, ""))(h.net.t)
	return s
}

func (h *host) try(who api.Caller, p api.Post) (api.Message, error) {
	return h.Post(context.Background(), who, "r", p)
}

func (h *host) say(text string, to ...string) api.Message {
	return must.Get(h.try(me, api.Post{Text: text, Mentions: to}))(h.net.t)
}

func (h *host) read(q api.Read) api.Page {
	synctest.Wait()
	return must.Get(h.Read(context.Background(), me, "r", q))(h.net.t)
}

func (h *host) show() api.Room {
	synctest.Wait()
	return must.Get(h.Show(me, "r"))(h.net.t)
}

func (h *host) outcome(m api.Message) api.Outcome {
	synctest.Wait()
	return must.Get(h.Outcome(context.Background(), me, "r", m.ID, api.Follow{}))(h.net.t)
}

func (h *host) delivery(m api.Message) api.Delivery { return h.outcome(m).Message.Deliveries[0] }

func (h *host) decide(allow bool) {
	synctest.Wait()
	open := must.Get(h.book.List())(h.net.t)
	equal(h.net.t, len(open), 1)
	must.Get(h.book.Decide(open[0].ID, approval.Decision{Answer: approval.Answer{Allow: allow}, By: h.id}))(h.net.t)
	synctest.Wait()
}

// linked gives a room "r" owned by alder, with birch's session "bot" in it.
func linked(net *network, tune ...func(*Config)) (alder, birch *host, bot api.Session) {
	alder, birch = net.host("alder", tune...), net.host("birch", tune...)
	birch.trust(alder)
	must.Get(alder.Create(me, "r"))(net.t)
	bot = birch.newSession("bot")
	alder.invite(birch, &bot)
	return alder, birch, bot
}

func (h *host) pass() (p credential) {
	must.OK(h.net.t, h.view(h.show().ID, func(r room) error { p = r.credential(); return nil }))
	return p
}

func texts(list []api.Message) string {
	var all []string
	for _, m := range list {
		all = append(all, fmt.Sprintf("%s:%s", m.Text, m.State))
	}
	return fmt.Sprint(all)
}

func codeOf[T any](_ T, err error) api.Code { return api.CodeOf(err) }

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
