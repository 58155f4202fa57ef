package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// join puts a session into a room of owner's, with its person's consent.
func (f fixture) join(t *testing.T, owner fixture, room, session string) {
	t.Helper()
	ctx := t.Context()
	must.Get(owner.person.Invite(ctx, room, api.Invitation{Peer: f.Status().Name}))(t)
	eventually(t, "the room", func() bool { return errOf(f.person.Room(ctx, room)) == nil })
	must.Get(f.person.Invite(ctx, room, api.Invitation{Session: session}))(t)
	eventually(t, "the member", func() bool { return owner.hasMember(t, room, session) && f.hasMember(t, room, session) })
}

func (f fixture) awaitDelivery(t *testing.T, room string, m api.Message, want api.DeliveryState) {
	t.Helper()
	eventually(t, m.Text+" to be "+string(want), func() bool {
		now, _ := f.person.Message(t.Context(), room, m.ID)
		return len(now.Deliveries) == 1 && now.Deliveries[0].State == want
	})
}

func TestOnesOwnStopWorksInAStrangersRoom(t *testing.T) {
	ctx, alder, birch := t.Context(), start(t, "alder"), start(t, "birch")
	pair(t, alder, birch)
	birch.sleeper(t, "slow")
	room := must.Get(alder.person.CreateRoom(ctx, "shared"))(t)
	birch.join(t, alder, "shared", "slow")
	work := must.Get(alder.person.Post(ctx, "shared", api.Post{Text: "work", Mentions: []string{"slow"}}))(t)
	alder.awaitDelivery(t, "shared", work, api.Running)

	stop := must.Get(birch.person.Post(ctx, "shared", api.Post{Text: "STOP", Mentions: []string{"slow"}, Now: true}))(t)
	alder.awaitDelivery(t, "shared", work, api.Interrupted)
	alder.awaitDelivery(t, "shared", stop, api.Running)

	known := func(id, text string) bool {
		w := api.Wake{MessageID: id, From: stop.Author, Content: api.Content{Text: text}, Room: &api.RoomRef{ID: room.ID}}
		return must.Get(store.Read(birch.store, func(tx *store.Tx) (bool, error) { return birch.rooms.KnowsSender(tx, w), nil }))(t)
	}
	if !known(stop.ID, "STOP") || known(stop.ID, "GO") || known(work.ID, "STOP") {
		t.Error("birch should know exactly what its person sent")
	}
	must.Get(birch.person.Withdraw(ctx, "shared", stop.ID))(t)
	eventually(t, "the digest to be erased", func() bool { return !known(stop.ID, "STOP") })
}

func TestPausingARoomCoversTheSessionsThatOneControls(t *testing.T) {
	ctx, alder := t.Context(), start(t, "alder")
	must.Get(alder.person.CreateRoom(ctx, "work"))(t)
	alder.session(t, "own", "true")
	must.Get(alder.person.Invite(ctx, "work", api.Invitation{Session: "own"}))(t)
	peers := map[string]fixture{}
	for name, grants := range map[string][]api.Grant{"managed": {api.GrantManage}, "away": {api.GrantManage}, "foreign": nil} {
		peers[name] = start(t, "at-"+name)
		pair(t, peers[name], alder, grants...)
		peers[name].session(t, name, "true")
		peers[name].join(t, alder, "work", name)
	}
	away := peers["away"].Status().ID
	must.OK(t, peers["away"].Close())
	eventually(t, "a peer to be missed", func() bool { p, _ := alder.weave.Peer(away); return p.State == api.Offline })

	want := map[string]string{"own": "paused", "managed": "paused", "away": "offline", "foreign": "grant manage"}
	for _, got := range must.Get(alder.person.PauseRoom(ctx, "work"))(t) {
		if detail := want[got.Member.Alias]; !strings.Contains(got.Detail, detail) || got.Done != (detail == "paused") {
			t.Errorf("got %+v", got)
		}
		delete(want, got.Member.Alias)
	}
	paused := func(name string) bool { return must.Get(peers[name].person.Session(ctx, name))(t).Paused != nil }
	if len(want) > 0 || !paused("managed") || paused("foreign") {
		t.Errorf("the wrong sessions are paused, or these are missing: %v", want)
	}
	for _, got := range must.Get(alder.person.On("at-managed").ResumeRoom(ctx, "work"))(t) {
		if got.Done != (got.Member.Alias == "managed") {
			t.Errorf("a managed node answered %+v", got)
		}
	}
	if paused("managed") {
		t.Error("it is still paused")
	}
}

func TestADrainLetsARunningTurnFinish(t *testing.T) {
	for _, by := range []string{"its person", "a manager"} {
		t.Run(by, func(t *testing.T) {
			ctx, alder, birch := t.Context(), start(t, "alder"), start(t, "birch")
			pair(t, birch, alder, api.GrantManage)
			gate := filepath.Join(t.TempDir(), "gate")
			birch.session(t, "slow", "sh", "-c", `until [ -e "$0" ]; do sleep 0.02; done; cat`, gate)
			must.Get(alder.person.CreateRoom(ctx, "work"))(t)
			birch.join(t, alder, "work", "slow")
			first := must.Get(alder.person.Post(ctx, "work", api.Post{Text: "first", Mentions: []string{"slow"}}))(t)
			alder.awaitDelivery(t, "work", first, api.Running)

			stopped := make(chan error)
			go func() {
				if by == "its person" {
					stopped <- birch.person.DownDrained(ctx)
					return
				}
				_, err := alder.person.On("birch").Drain(ctx)
				<-birch.Done()
				stopped <- err
			}()
			eventually(t, "status to tell of it", func() bool {
				return strings.Contains(strings.Join(must.Get(birch.person.Status(ctx))(t).Warnings, " "), "after the turns of slow")
			})
			second := must.Get(alder.person.Post(ctx, "work", api.Post{Text: "second", Mentions: []string{"slow"}}))(t)
			alder.awaitDelivery(t, "work", second, api.Delivered)
			must.OK(t, os.WriteFile(gate, nil, 0o600))
			must.OK(t, <-stopped)
			must.OK(t, birch.Close())
			alder.awaitDelivery(t, "work", first, api.Done)
			if got := strings.Join(alder.texts(t, "work"), ", "); got != "alder: first, alder: second, slow: first" {
				t.Errorf("the room has %q", got)
			}
			startWith(t, Options{Home: birch.dir})
			alder.awaitDelivery(t, "work", second, api.Done)
		})
	}
}

func TestAHeldWriteKeepsAndShowsNow(t *testing.T) {
	ctx, c := t.Context(), confinedToRoom(t)
	for _, now := range []bool{false, true} {
		wantError(t, errOf(c.agent.Post(ctx, "secret-room", api.Post{Text: "stop", Now: now})), api.HeldBack)
	}
	for _, a := range must.Get(c.person.Approvals(ctx))(t) {
		must.Get(c.person.Decide(ctx, a.ID, strings.Contains(a.Detail, "--now")))(t)
	}
	if got := must.Get(c.person.Read(ctx, "secret-room", api.Read{}))(t).Messages; len(got) != 1 || !got[0].Now {
		t.Errorf("the room has %+v", got)
	}
}
