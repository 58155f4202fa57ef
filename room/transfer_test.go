package room

import (
	"fmt"
	"os"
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

func (h *host) transfer(to *host) {
	p, _ := h.Peer(to.id)
	must.Get(h.Transfer("r", p))(h.net.t)
}

func (h *host) obey(other *host) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.grants[other.id] = api.Grants()
}

func settle() { time.Sleep(3 * retryPause) }

// backup copies a host's store, and returns the function that puts it back.
func (h *host) backup() (restore func()) {
	h.stop()
	dir := h.net.t.TempDir()
	must.OK(h.net.t, os.CopyFS(dir, os.DirFS(h.dir)))
	h.start()
	return func() {
		synctest.Wait() // until the links have what is about to be lost
		h.stop()
		h.dir, h.restoring = dir, true
		h.start()
		settle()
	}
}

func TestATransferCarriesEverything(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net, func(c *Config) { c.CacheSize, c.WakeBudget = 2, 1 })
		cedar, local := net.host("cedar"), alder.add("local")
		keyed := api.Post{Text: "once", Key: "k"}
		first := must.Get(birch.try(me, keyed))(t)
		must.Get(alder.Withdraw(t.Context(), me, "r", alder.say("secret").ID))(t)
		running := alder.say("go", "local")
		alder.turn(local, api.Running, "")
		birch.show()
		birch.stop()
		task := must.Get(alder.step("", api.Offer, "", "bot", "do it"))(t)
		agent := api.Caller{Session: local.ID}
		must.Get(alder.try(agent, api.Post{Text: "one", Mentions: []string{"bot"}}))(t)
		held := must.Get(alder.try(agent, api.Post{Text: "two", Mentions: []string{"bot"}}))(t)

		alder.transfer(cedar)
		equal(t, alder.show().Transfer.State, api.TransferHeld)
		cedar.decide(true)
		settle()
		now := alder.show()
		equal(t, fmt.Sprint(now.Role, now.Owner.Name, now.State, now.Cached, now.Transfer), "linkcedaronline2 <nil>")
		equal(t, cedar.show().Role, api.Owner)
		equal(t, len(must.Get(alder.book.List())(t)), 0)

		alder.turn(local, api.Done, "went")
		equal(t, cedar.delivery(running).State, api.Done)
		must.OK(t, alder.Leave(t.Context(), me, "r"))
		alder.stop()

		birch.start() // it was away throughout, and the old owner has gone
		settle()
		equal(t, birch.show().Owner.Name, "cedar")
		equal(t, must.Get(birch.try(me, keyed))(t).Seq, first.Seq)
		equal(t, len(birch.inbox(bot)), 2)
		cedar.decide(true)
		equal(t, cedar.delivery(held).State, api.Delivered)
		equal(t, must.Get(birch.step(bot.ID, api.Finish, task.ID, "", "did it"))(t).State, api.TaskDone)
		v := must.Get(verify(birch.export()))(t)
		equal(t, fmt.Sprint(v.Signer.Name, v.Withdrawn), "cedar1")
	})
}

// Each call of a transfer loses its answer in turn, and then either side restarts, under posts from
// every node.
func TestATransferSurvivesAStopAtEveryStep(t *testing.T) {
	for nth := 1; nth <= 5; nth++ {
		for _, victim := range []string{"alder", "birch"} {
			t.Run(fmt.Sprint(victim, nth), func(t *testing.T) {
				rig(t, func(t *testing.T, net *network) {
					alder, birch, bot := linked(net)
					cedar, local := net.host("cedar"), alder.add("local")
					alder.invite(cedar, nil)
					birch.obey(alder)
					hosts, round := []*host{alder, birch, cedar}, 0
					talk := func() {
						round++
						owners := 0
						for _, h := range hosts {
							h.say(fmt.Sprint(h.id, " ", round), "bot", "local")
							if h.show().Role == api.Owner {
								owners++
							}
						}
						equal(t, owners <= 1, true)
					}
					talk()
					calls, reached, lost := 0, make(chan struct{}), make(chan struct{})
					net.setMeddle(func(method string, _ any) error {
						if method != methodPropose && method != methodCopy && method != methodHandover {
							return nil
						}
						net.mu.Lock()
						calls++
						mine := calls == nth
						net.mu.Unlock()
						if !mine {
							return nil
						}
						close(reached)
						<-lost
						return api.Errorf(api.Unanswered, "lost")
					})
					alder.transfer(birch)
					<-reached
					talk()
					close(lost)
					net.hosts[victim].stop()
					net.hosts[victim].start()
					talk()
					settle()
					talk()

					equal(t, birch.show().Role, api.Owner)
					seen := map[string]int{}
					for _, m := range alder.read(api.Read{}).Messages {
						seen[m.Author.ID]++
						equal(t, fmt.Sprint(m.Text, m.State), fmt.Sprint(m.Author.ID, " ", seen[m.Author.ID], api.Committed))
						equal(t, m.Deliveries[0].State+m.Deliveries[1].State, api.Delivered+api.Delivered)
					}
					equal(t, fmt.Sprint(seen), "map[alder:4 birch:4 cedar:4]")
					equal(t, len(birch.inbox(bot))+len(alder.inbox(local)), 24)
					equal(t, must.Get(verify(cedar.export()))(t).Signer.Name, "birch")
				})
			})
		}
	}
}

func TestARoomCanGoThereAndBack(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		alder.obey(birch)
		birch.obey(alder)
		for range 3 {
			alder.say(strings.Repeat("x", api.MaxText), "bot")
		}
		alder.transfer(birch)
		settle()
		birch.transfer(alder)
		settle()
		equal(t, alder.delivery(birch.say("back", "bot")).State, api.Delivered)
		equal(t, len(birch.inbox(bot)), 4)
		id := alder.show().ID
		must.OK(t, alder.Delete(me, "r"))
		equal(t, birch.show().State, api.RoomRevoked)
		must.OK(t, birch.Leave(t.Context(), me, "r"))
		settle()
		for _, h := range []*host{alder, birch} {
			must.OK(t, h.store.View(func(tx *store.Tx) error {
				for key := range store.Keys(tx, store.Range{Prefix: "r/"}) {
					if strings.Contains(string(key), id) && "r/"+key != handovers.Str(id) && "r/"+key != formerNodes.Str(id) {
						t.Fatalf("%s still has the row %q", h.id, key)
					}
				}
				return nil
			}))
		}
	})
}

func TestARefusedOrAbortedTransferLeavesTheRoomWorking(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		alder.transfer(birch)
		birch.decide(false)
		settle()
		equal(t, strings.Contains(alder.show().Transfer.Detail, "denied"), true)

		birch.obey(alder)
		net.setMeddle(func(method string, _ any) error {
			if method == methodCopy {
				return api.Errorf(api.Unanswered, "lost")
			}
			return nil
		})
		alder.transfer(birch)
		equal(t, alder.show().Transfer.State, api.TransferCopying)
		equal(t, alder.say("mine", "bot").State, api.Queued)
		equal(t, birch.say("theirs").State, api.Queued)
		equal(t, codeOf(alder.Remove(t.Context(), me, "r", "bot")), api.Busy)
		must.Get(alder.AbortTransfer("r"))(t)
		settle()
		equal(t, strings.Count(texts(birch.read(api.Read{}).Messages), "committed"), 2)
		equal(t, len(birch.inbox(bot)), 1)
		equal(t, alder.say("on").State, api.Committed)
	})
}

func TestAnAbsentNodeHearsLaterThatItsTransferWasCalledOffButNotByARestore(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		questions := func() int { settle(); return len(must.Get(birch.book.List())(t)) }
		alder.transfer(birch)
		equal(t, questions(), 1)
		birch.stop()
		must.Get(alder.AbortTransfer("r"))(t)
		settle()
		alder.stop()
		alder.start()
		birch.start()
		equal(t, questions(), 0)
		equal(t, len(alder.show().Approvals), 0)

		alder.transfer(birch)
		settle()
		alder.backup()()
		equal(t, alder.show().Transfer.State, api.TransferFailed)
		equal(t, questions(), 1)
	})
}

func TestOnlyTheOwnersSignatureMovesARoom(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		cedar, id := net.host("cedar"), alder.show().ID
		for _, from := range []string{"alder", "cedar"} {
			m := timeline.Handover{Epoch: 1, From: api.NodeRef{ID: from, Name: from}, To: cedar.cfg.Self}
			m.Signature = must.Get(cedar.cfg.Sign(m.SignedBytes(id)))(t)
			for _, h := range []*host{alder, birch} {
				equal(t, api.CodeOf(cedar.Call(t.Context(), h.id, methodHandover, handoverRequest{id, []timeline.Handover{m}}, new([]timeline.Handover))), api.Forbidden)
				equal(t, h.show().Owner.ID, "alder")
			}
		}
		equal(t, api.CodeOf(cedar.Call(t.Context(), "birch", methodPropose, proposal{transferRef: transferRef{id, "x"}}, new(bool))), api.Forbidden)
	})
}

func TestALinkShowsWhatARestoredOwnerLost(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		birch.stop()
		unsure := alder.say("unsure", "bot")
		restore := alder.backup()
		birch.start()
		birch.turn(bot, api.Done, "")
		lost := api.Post{Text: "lost", Mentions: []string{"bot"}, Key: "k"}
		must.Get(birch.try(me, lost))(t)
		time.Sleep(time.Millisecond)
		birch.turn(bot, api.Done, "lost too")
		restore()

		equal(t, strings.Contains(alder.delivery(unsure).Detail, "may have run"), true)
		page := birch.read(api.Read{})
		equal(t, texts(page.Messages), "[unsure:committed lost:refused lost too:refused]")
		equal(t, strings.Contains(page.Messages[2].Detail, "it lost 2"), true)
		equal(t, alder.delivery(alder.say("new", "bot")).State, api.Delivered)
		equal(t, alder.delivery(must.Get(birch.try(me, lost))(t)).State, api.Interrupted)
		for _, e := range birch.inbox(bot) {
			equal(t, e.State.Open(), e.Wake.Text == "new")
		}
		equal(t, birch.show().State, api.Online)
		must.Get(verify(birch.export()))(t)
	})
}

func TestARestoredLinkRunsNothingAgain(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		restore := birch.backup()
		birch.add("later")
		taken := alder.say("taken after the backup", "bot")
		birch.turn(bot, api.Running, "")
		question := approval.Record{Approval: api.Approval{Kind: api.AskPermission, Room: alder.show().ID, Session: bot.ID}}
		must.Get(store.Write(birch.store, func(tx *store.Tx) (string, error) { return birch.book.Ask(tx, question, time.Hour) }))(t)
		equal(t, len(alder.show().Approvals), 1)
		birch.stop()
		fresh := alder.say("never sent", "bot")
		restore()
		equal(t, len(alder.show().Approvals), 0)
		equal(t, alder.delivery(taken).State, api.Interrupted)
		equal(t, alder.delivery(fresh).State, api.Delivered)
		equal(t, len(birch.inbox(bot)), 1)
		birch.add("after")
		equal(t, len(alder.show().Members), 5)
	})
}

func TestAnOwnerRestoredFromBeforeATransferStepsDown(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		birch.obey(alder)
		restore := alder.backup()
		alder.transfer(birch)
		settle()
		restore()
		room := alder.show()
		equal(t, fmt.Sprint(room.Role, room.Owner.Name, room.State), "linkbirchrevoked")
		birch.invite(alder, nil)
		equal(t, alder.say("back").State, api.Committed)
	})
}
