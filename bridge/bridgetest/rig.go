// Package bridgetest runs a whole bridge on a real store, for the tests of the bridge and of its parts.
package bridgetest

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"dshnode/bridge"
	"dshnode/bridge/catalog"
	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/files"
	"dshnode/node/peercall"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// Person is the caller who is the node's person.
var Person = api.Caller{}

// Rig is a bridge on a real store, with a scripted engine, and stand-ins for rooms and peers. Tests
// run it in virtual time, where synctest.Wait means that every node has done all that it can.
type Rig struct {
	*bridge.Bridge
	T      testing.TB
	Config bridge.Config
	Disk   store.Options
	Limits files.Limits
	Engine *Script
	Room   *Rooms
	Net    *Peers
	Stop   func()
	Seq    uint64
}

// NewRig starts the bridge of a node with this name, and stops it when the test ends.
func NewRig(t testing.TB, name string, settings ...func(*bridge.Config)) *Rig {
	self := api.NodeRef{ID: "id-" + name, Name: name}
	r := &Rig{
		T: t, Disk: store.Options{Dir: t.TempDir(), Log: zerolog.Nop()}, Limits: files.DefaultLimits(),
		Engine: &Script{Release: make(chan struct{})},
		Room:   &Rooms{},
		Net:    &Peers{self: self.ID, handlers: map[string]peercall.Handler{}, sources: map[string]peercall.Source{}, peers: map[string]*pairing{}},
	}
	r.Net.peers["id-owner"] = &pairing{peer: api.Peer{ID: "id-owner", Name: "owner", Grants: []api.Grant{api.GrantWake}}}
	r.Config = bridge.Config{Self: self, Home: t.TempDir(), Peers: r.Net, Switch: must.Get(engine.NewSwitch(engine.SwitchConfig{Engines: []engine.Engine{r.Engine}}))(t), Log: zerolog.Nop()}
	for _, set := range settings {
		set(&r.Config)
	}
	r.Start()
	t.Cleanup(func() { r.Stop() })
	return r
}

// Start opens the store and runs the bridge, also after Stop or Crash.
func (r *Rig) Start() {
	s := must.Get(store.Open(r.Disk))(r.T)
	r.Config.Store, r.Config.Approvals = s, approval.New(s, r.Config.Self, zerolog.Nop())
	r.Config.Files = files.New(files.Config{Dir: filepath.Join(r.Config.Home, "files"), Store: s, Limits: r.Limits, Need: r.needFiles})
	r.Bridge = must.Get(bridge.New(r.Config))(r.T)
	r.Connect(r.Room)
	must.OK(r.T, r.Recover())
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { r.Run(ctx) })
	wg.Go(func() { r.Config.Files.Run(ctx) })
	wg.Go(func() { r.Config.Approvals.Run(ctx) })
	r.Stop = func() { cancel(); wg.Wait(); must.OK(r.T, s.Close()) }
}

func (r *Rig) needFiles(tx *store.Tx, ref files.Ref) files.Need {
	if ref.Scope == files.Direct {
		return r.Direct.NeedFiles(tx, ref)
	}
	return files.Cached
}

// Upload gives the node a file, for a message to claim.
func (r *Rig) Upload(name, content string) api.Upload {
	return must.Get(r.Config.Files.Upload(name, int64(len(content)), strings.NewReader(content)))(r.T)
}

// Restart stops the bridge in good order, and starts it again.
func (r *Rig) Restart() { r.Stop(); r.Start(); synctest.Wait() }

// Crash leaves the store as it is now, with no chance to write an ending.
func (r *Rig) Crash() { must.OK(r.T, r.Config.Store.Close()); r.Stop() }

// NewSession makes a session. With the command "echo", it replies with what it was sent.
func (r *Rig) NewSession(title string, command ...string) string {
	return must.Get(r.Create(r.T.Context(), api.NewSession{Title: title, Workspace: r.Config.Home, Command: append(command, "script")}))(r.T).ID
}

// Update runs fn in a transaction.
func (r *Rig) Update(fn func(*store.Tx)) {
	must.OK(r.T, r.Config.Store.Update(func(tx *store.Tx) error { fn(tx); return nil }))
}

// NewWake returns the next message of the one room, from its owner to a session.
func (r *Rig) NewWake(session, text string) api.Wake {
	r.Seq++
	return api.Wake{
		MessageID: api.MessageID.New(), Session: session, Content: api.Content{Text: text}, Seq: r.Seq, SentAt: time.Now(), Room: &api.RoomRef{ID: "room", Name: "release"},
		From: api.Member{ID: "id-owner", Alias: "owner", Kind: api.KindPerson, Node: api.NodeRef{ID: "id-owner", Name: "owner"}},
	}
}

// GuestWake is NewWake for a post of the guest with this id. Each guest is called ci.
func (r *Rig) GuestWake(guest, session, text string) api.Wake {
	w := r.NewWake(session, text)
	w.From = api.Member{ID: guest, Alias: "ci", Kind: api.KindGuest, Node: api.NodeRef{ID: guest, Name: "ci"}}
	w.Thread = api.Thread{Post: w.MessageID, Guest: w.From.Node}
	return w
}

// Mention delivers a room's message, lets the node settle, and returns the message's seq.
func (r *Rig) Mention(session, text string) uint64 {
	r.Update(func(tx *store.Tx) { r.Accept(tx, r.NewWake(session, text)) })
	synctest.Wait()
	return r.Seq
}

// CallOff drops a room's delivery, and reports whether it was still open.
func (r *Rig) CallOff(seq uint64, session string) (known bool) {
	r.Update(func(tx *store.Tx) { known = r.Drop(tx, "room", seq, session, "removed") })
	return known
}

// MustSend sends as a session or, with none, as the person, and lets the node settle.
func (r *Rig) MustSend(from string, s api.Send) api.Sent {
	defer synctest.Wait()
	return must.Get(r.Direct.Send(context.Background(), api.Caller{Session: from}, s))(r.T)
}

// Refuses checks that a send fails with this code, and returns the error's text.
func (r *Rig) Refuses(code api.Code, from string, s api.Send) (message string) {
	r.T.Helper()
	_, err := r.Direct.Send(context.Background(), api.Caller{Session: from}, s)
	Equal(r.T, api.CodeOf(err), code)
	return err.Error()
}

// Proceed ends one turn whose text is "hold".
func (r *Rig) Proceed() { r.Engine.Release <- struct{}{}; synctest.Wait() }

// OpenApprovals returns what waits for the person.
func (r *Rig) OpenApprovals() []api.Approval { return must.Get(r.Config.Approvals.List())(r.T) }

// Decide answers the only open approval.
func (r *Rig) Decide(kind api.ApprovalKind, allow bool) {
	r.T.Helper()
	open := r.OpenApprovals()
	if len(open) != 1 || open[0].Kind != kind {
		r.T.Fatalf("want one open approval of kind %s, have %+v", kind, open)
	}
	must.Get(r.Config.Approvals.Decide(open[0].ID, approval.Decision{Answer: approval.Answer{Allow: allow}, By: "tester"}))(r.T)
	synctest.Wait()
}

// Log returns what who sees of the log, as "text:state" words.
func (r *Rig) Log(who string) string {
	var words []string
	for _, row := range must.Get(r.Messages(api.Caller{Session: who}, 0, ""))(r.T) {
		words = append(words, row.Text+":"+string(row.State))
	}
	return strings.Join(words, " ")
}

// LastLogged returns the newest row of the log.
func (r *Rig) LastLogged() api.LoggedDelivery { return must.Get(r.Messages(Person, 1, ""))(r.T)[0] }

// Rows counts the stored rows under a prefix.
func (r *Rig) Rows(table store.Key) (n int) {
	r.Update(func(tx *store.Tx) {
		for range store.Keys(tx, store.Range{Prefix: table}) {
			n++
		}
	})
	return n
}

// StateOf returns the state of the session with this id or title.
func (r *Rig) StateOf(id string) api.SessionState { return must.Get(r.Find(id))(r.T).State }

// CurrentWake returns what a session is working on, or zero.
func (r *Rig) CurrentWake(id string) (w api.Wake) {
	r.Update(func(tx *store.Tx) { w, _ = r.Current(tx, id) })
	return w
}

// Deliver hands w to the bridge as a room does, and lets the node settle.
func (r *Rig) Deliver(w api.Wake) api.Wake {
	r.Update(func(tx *store.Tx) { r.Accept(tx, w) })
	synctest.Wait()
	return w
}

// ManySessions makes n sessions in one update.
func (r *Rig) ManySessions(n int) (ids []string) {
	r.Update(func(tx *store.Tx) {
		for i := range n {
			s := catalog.Session{ID: api.SessionID.New(), Title: strconv.Itoa(i), Workspace: "/home/private/project", Engine: engine.Exec, Command: []string{"script"}}
			catalog.Save(tx, s)
			ids = append(ids, s.ID)
		}
	})
	return ids
}

// Fill puts n messages into a session's inbox.
func (r *Rig) Fill(session string, n int) {
	for ; n > 0; n -= 500 {
		r.Update(func(tx *store.Tx) {
			for range min(n, 500) {
				r.Accept(tx, r.NewWake(session, "filler"))
			}
		})
	}
}

// Prompts returns the prompts of the turns from now on.
func (r *Rig) Prompts() <-chan string {
	prompts := make(chan string, 10)
	r.Engine.OnRun = func(_ context.Context, t engine.Turn) { prompts <- t.Prompt }
	return prompts
}

// LastReceipt returns the last that the room was told of a delivery.
func (r *Rig) LastReceipt(seq uint64) api.Receipt { all := r.Room.Of(seq); return all[len(all)-1] }

// WantStates checks all that the room was told of a delivery, and returns the last detail.
func (r *Rig) WantStates(seq uint64, want string) (detail string) {
	r.T.Helper()
	var states []string
	for i, receipt := range r.Room.Of(seq) {
		Equal(r.T, receipt.Rev, uint64(i+1))
		states, detail = append(states, string(receipt.State)), receipt.Detail
	}
	Equal(r.T, strings.Join(states, " "), want)
	return detail
}
