package room

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

func TestAReadFromATimeStartsAtTheFirstMessageSince(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net, func(c *Config) { c.CacheSize = 3 })
		var posts []api.Message
		for i := range 9 {
			time.Sleep(time.Minute)
			posts = append(posts, alder.say(fmt.Sprint(i), slices.Repeat([]string{"bot"}, i%2)...)) // receipts leave gaps between the seqs
		}
		for i, m := range posts {
			equal(t, birch.read(api.Read{Since: m.SentAt, Limit: 1}).Messages[0].ID, m.ID)
			equal(t, len(birch.read(api.Read{Since: m.SentAt.Add(time.Second)}).Messages), len(posts)-i-1)
		}
		alder.stop()
		equal(t, birch.read(api.Read{Since: posts[1].SentAt}).Clipped, true)
		equal(t, birch.read(api.Read{Since: posts[1].SentAt, After: &posts[2].Seq}).Gap, true)
		cached := birch.read(api.Read{Since: posts[8].SentAt})
		equal(t, fmt.Sprint(texts(cached.Messages), cached.Stale, cached.Clipped), "[8:committed]true false")
	})
}

func TestAReadOfWhatIsUnreadNeverSkips(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net, func(c *Config) { c.CacheSize = 2 })
		alder.say("one")
		birch.say("mine")
		alder.say("two")
		alder.say("three")
		birch.show()
		alder.stop()
		away := birch.read(api.Read{Unread: true})
		equal(t, fmt.Sprint(away.Gap, away.Cursor, len(away.Messages)), "true 0 0")
		alder.start()
		settle()
		page := birch.read(api.Read{Unread: true, Limit: 3})
		equal(t, texts(page.Messages), "[one:committed two:committed]")
		equal(t, birch.show().Unread, 3)
		must.OK(t, birch.MarkRead(t.Context(), "r", page.Cursor))
		equal(t, texts(birch.read(api.Read{Unread: true}).Messages), "[three:committed]")
		equal(t, codeOf(birch.Read(t.Context(), api.Caller{Session: bot.ID}, "r", api.Read{Unread: true})), api.Invalid)
	})
}

func TestAllRoomsAreAskedWithinTheCallersBounds(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		id := alder.show().ID
		must.Get(birch.Create(me, "own"))(t)
		must.Get(birch.Add(t.Context(), me, "own", birch.newSession("bot"), ""))(t)
		offer := func(h *host, room, text string) api.Task {
			time.Sleep(time.Second)
			defer synctest.Wait()
			return must.Get(h.Step(t.Context(), me, room, api.TaskRequest{To: "bot", Text: text}))(t)
		}
		offer(alder, "r", "fix one")
		offer(birch, "own", "fix two")
		must.Get(alder.Step(t.Context(), me, "r", api.TaskRequest{Action: api.Cancel, Text: "no need", Task: offer(alder, "r", "fix three").ID}))(t)
		ask := func(q Across) string {
			synctest.Wait()
			tasks, hits := must.Get(birch.AllTasks(t.Context(), q, ""))(t), must.Get(birch.SearchAll(t.Context(), q, "FIX"))(t)
			equal(t, fmt.Sprint(tasks.Coverage), fmt.Sprint(hits.Coverage))
			var said []any
			for _, task := range tasks.Tasks {
				said = append(said, task.Room.Name+":"+task.Text[4:])
			}
			for _, m := range hits.Messages {
				said = append(said, m.Text[4:])
			}
			return fmt.Sprint(said, hits.More, len(hits.Incomplete))
		}
		equal(t, ask(Across{}), "[own:two r:one r:three three two one] false 0")
		equal(t, ask(Across{Limit: 1}), "[own:two three] true 0")
		equal(t, ask(Across{Who: api.Caller{Session: bot.ID}}), "[r:one r:three three one] false 0")
		equal(t, ask(Across{Only: &id}), "[r:one r:three three one] false 0")
		equal(t, ask(Across{Only: new("")}), "[] false 0")
		equal(t, codeOf(birch.SearchAll(t.Context(), Across{Limit: api.MaxAcross + 1}, "fix")), api.Limit)
		alder.stop()
		equal(t, ask(Across{}), "[own:two r:one r:three three two one] false 1")
	})
}

func TestASilentOwnerIsWaitedForOnce(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		must.Get(alder.step("", api.Offer, "", "bot", "fix it"))(t)
		peer, _ := alder.Peer(birch.id)
		for i := range 2 * acrossWidth {
			must.Get(alder.Invite(t.Context(), me, must.Get(alder.Create(me, fmt.Sprint(i)))(t).ID, peer, nil, ""))(t)
		}
		synctest.Wait()
		net.mu.Lock()
		for _, method := range []string{methodTasks, methodSearch} {
			alder.handlers[method] = func(ctx context.Context, _ api.Peer, _ func(any) error) (any, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			}
		}
		net.mu.Unlock()
		began := time.Now()
		tasks, hits := must.Get(birch.AllTasks(t.Context(), Across{}, ""))(t), must.Get(birch.SearchAll(t.Context(), Across{}, "fix"))(t)
		equal(t, time.Since(began), 2*patience)
		equal(t, fmt.Sprint(len(tasks.Tasks), len(hits.Messages)), "1 1")
		equal(t, len(tasks.Incomplete), 2*acrossWidth+1)
		equal(t, len(hits.Incomplete), 2*acrossWidth+1)
	})
}

func TestAnOwnerCannotListTasksForEver(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		must.Get(alder.step("", api.Offer, "", "bot", "fix it"))(t)
		pages := 0
		net.setMeddle(func(_ string, reply any) error {
			if page, ok := reply.(*api.TaskPage); ok && len(page.Tasks) > 0 {
				pages++
				page.Tasks[0].ID, page.Tasks[0].Seq, page.Cursor, page.More = api.MessageID.New(), uint64(pages), 0, pages < 100
			}
			return nil
		})
		equal(t, must.Get(birch.AllTasks(t.Context(), Across{Limit: 3}, ""))(t).More, true)
		equal(t, pages, 4)
	})
}

func TestARoomThatHasEndedDoesNotBlameItsOwnersAbsence(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		must.OK(t, alder.Delete(me, "r"))
		settle()
		alder.stop()
		tasks, hits := must.Get(birch.AllTasks(t.Context(), Across{}, ""))(t), must.Get(birch.SearchAll(t.Context(), Across{}, "fix"))(t)
		for _, cause := range []string{tasks.Incomplete[0].Cause, hits.Incomplete[0].Cause} {
			said, _, _ := strings.Cut(cause, ":")
			equal(t, said, "this node is no longer in the room")
		}
	})
}

func TestARankingHasNoHole(t *testing.T) {
	r := &ranking[int]{limit: 10, order: func(a, b int) int { return a - b }, size: func(n int) int { return map[int]int{3: acrossBytes}[n] + 1 }}
	equal(t, r.add([]int{1, 5}), true)
	equal(t, r.add([]int{3}), false)
	equal(t, r.add([]int{2, 4}), false)
	equal(t, fmt.Sprint(r.all()), "[1 2]")
}
