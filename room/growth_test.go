package room

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/store"
	"dshnode/room/timeline"
	"dshnode/testnet/must"
)

// inBulk calls fn with 0 to n-1, in as few transactions as it can.
func (h *host) inBulk(n int, fn func(tx *store.Tx, i int)) {
	for i := 0; i < n; {
		must.OK(h.net.t, h.store.Update(func(tx *store.Tx) error {
			for ; i < n && !tx.Full(); i++ {
				fn(tx, i)
			}
			return nil
		}))
	}
}

// roomsWith counts the rooms that have the member, and in which is is true of it.
func (h *host) roomsWith(id string, is func(timeline.Member) bool) (n int) {
	synctest.Wait()
	must.OK(h.net.t, h.store.View(func(tx *store.Tx) error {
		for _, r := range h.all(tx) {
			if m, present := r.timeline().Member(id); present && is(m) {
				n++
			}
		}
		return nil
	}))
	return n
}

func TestAChangeToEveryRoomMayOutgrowATransaction(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		const rooms = 700
		alder, birch := net.host("alder"), net.host("birch")
		bot := alder.newSession(strings.Repeat("🤖", api.MaxName)) // so that fewer rooms fill a transaction
		alder.inBulk(rooms, func(tx *store.Tx, i int) {
			id := api.RoomID.New()
			r := room{rs: alder.Rooms, tx: tx, record: record{ID: id, Name: fmt.Sprint(i), Owner: alder.cfg.Self, Budget: approval.Budget(id)}}
			r.insert()
			must.OK(t, r.sessions().add(api.Caller{}, bot.ID, ""))
			must.Get(newOwner(r).join(birch.cfg.Self.Person(), "", timeline.NodeActor(alder.cfg.Self)))(t)
		})
		update := func(fn func(*store.Tx)) {
			must.OK(t, alder.store.Update(func(tx *store.Tx) error { fn(tx); return nil }))
		}

		// As when a terminal that was archived for being closed comes back, and then the other way.
		update(func(tx *store.Tx) { alder.Closed(tx, bot.ID, true); alder.Archived(tx, bot.ID, true) })
		alder.stop() // what is left must go on after a restart
		alder.start()
		equal(t, alder.roomsWith(bot.ID, func(m timeline.Member) bool { return m.Closed && m.State == api.MemberArchived }), rooms)

		// The later of two changes wins in every room, also where the earlier had not yet come.
		update(func(tx *store.Tx) { alder.Closed(tx, bot.ID, false); alder.Closed(tx, bot.ID, true) })
		equal(t, alder.roomsWith(bot.ID, func(m timeline.Member) bool { return m.Closed }), rooms)

		alder.forget(birch)
		equal(t, alder.roomsWith("birch", func(timeline.Member) bool { return true }), 0)
		update(func(tx *store.Tx) { equal(t, len(store.All[job](tx, jobTable)), 0) })
	})
}

// An `all` starts a turn for each session, so what each turn asks of the room must not depend on
// how many there are. Allocations stand for the rows and fields that are read.
func TestATurnCostsTheSameHoweverManySessionsTheRoomHas(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		alder.trust(birch)
		id := alder.show().ID
		costs := func() map[*host]float64 {
			must.Get(birch.Read(t.Context(), api.Caller{Session: bot.ID}, "r", api.Read{}))(t)
			alder.say("unread")
			var last api.Message
			for range 3 {
				last = alder.say("go", "all")
			}
			synctest.Wait()
			found := map[*host]float64{}
			for _, h := range []*host{alder, birch} {
				must.OK(t, h.store.View(func(tx *store.Tx) error {
					found[h] = testing.AllocsPerRun(5, func() {
						equal(t, len(h.Voices(tx, id, last.Seq)), 3)
						if h == birch {
							unread, _ := h.Unread(tx, id, bot.ID, last.Seq)
							equal(t, unread, 1)
						}
					})
					return nil
				}))
			}
			return found
		}
		few := costs()
		alder.inBulk(200, func(tx *store.Tx, i int) {
			r, _ := alder.open(tx, id)
			must.Get(newOwner(r).join(sessionMember(api.Session{ID: api.SessionID.New(), Title: fmt.Sprint(i)}, alder.cfg.Self), "", timeline.NodeActor(alder.cfg.Self)))(t)
		})
		for h, many := range costs() {
			if many > 1.5*few[h] {
				t.Errorf("on %s, a turn allocates %v times among 200 sessions, and %v times alone", h.id, many, few[h])
			}
		}
	})
}

func TestFollowingABroadcastTakesFarFewerAnswersThanReceipts(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		const sessions, turn = 200, time.Millisecond
		alder := net.host("alder")
		must.Get(alder.Create(me, "r"))(t)
		var team []api.Session
		for i := range sessions {
			team = append(team, alder.add(fmt.Sprint(i)))
		}
		m := alder.say("go", "all")
		go func() {
			for _, s := range team {
				time.Sleep(turn)
				must.OK(t, alder.store.Update(func(tx *store.Tx) error {
					alder.set(tx, store.All[entry](tx, testInbox.Str(s.ID))[0], api.Done)
					return nil
				}))
			}
		}()
		began, answers := time.Now(), 0
		for o := (api.Outcome{}); !o.OK; answers++ {
			o = must.Get(alder.Outcome(t.Context(), me, "r", m.ID, api.Follow{Since: o.Cursor, Wait: time.Minute}))(t)
		}
		if took := time.Since(began); answers > sessions/10 || took > sessions*turn*5/4 {
			t.Errorf("%d turns of %v took %d answers and %v", sessions, turn, answers, took)
		}
	})
}

func TestEveryLinkStartsThoughNotAllAtOnce(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		const rooms = 2*replicatorsAtOnce + 1
		alder, birch := net.host("alder"), net.host("birch")
		guest, _ := alder.Peer("birch")
		for i := range rooms {
			must.Get(alder.Invite(t.Context(), me, must.Get(alder.Create(me, fmt.Sprint(i)))(t).ID, guest, nil, ""))(t)
		}
		online := func() int {
			synctest.Wait()
			return len(slices.DeleteFunc(must.Get(birch.List(me))(t), func(r api.Room) bool { return r.State != api.Online }))
		}
		birch.stop()
		birch.start()
		equal(t, online(), replicatorsAtOnce)
		time.Sleep(2 * replicatorsPause)
		equal(t, online(), rooms)
	})
}
