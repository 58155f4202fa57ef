package room

import (
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

// guestPosts has a new guest mention a session, and returns that post's thread.
func (h *host) guestPosts(to api.Session) api.Thread {
	ci := h.admit("ci", to.ID)
	return api.Thread{Post: h.sayAs(ci, "help", to.ID).ID, Guest: api.NodeRef{ID: ci, Name: "ci"}}
}

func (h *host) lastWake(s api.Session) api.Wake { all := h.inbox(s); return all[len(all)-1].Wake }

func TestANoticeAndAHandedTaskStayTheGuests(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		helper, third := alder.add("helper"), alder.add("third")
		thread := alder.guestPosts(bot)
		equal(t, birch.lastWake(bot).Thread, thread)

		// No turn is running, as when a terminal has had its mail for a while.
		who := api.Caller{Session: bot.ID, Threads: thread.Only()}
		must.Get(birch.try(who, api.Post{Text: "you try", Mentions: []string{"helper"}}))(t)
		equal(t, alder.lastWake(helper).Thread, thread)
		alder.turn(helper, api.Failed, "")
		notice := birch.lastWake(bot)
		equal(t, notice.Automatic, api.AutoNotice)
		equal(t, notice.Thread, thread)

		task := must.Get(birch.Step(t.Context(), who, "r", api.TaskRequest{To: "alder", Text: "you then"}))(t)
		must.Get(alder.Step(t.Context(), me, "r", api.TaskRequest{Action: api.Hand, Task: task.ID, To: "third"}))(t)
		w := alder.lastWake(third)
		equal(t, w.Thread, thread)

		alder.say("elsewhere")
		must.OK(t, alder.view(w.Room.ID, func(r room) error {
			unread, after := alder.UnreadInThread(r.tx, w)
			equal(t, unread, 4)
			equal(t, after+1, must.Get(alder.Message(t.Context(), me, "r", thread.Post))(t).Seq)
			return nil
		}))
	})
}

func TestANodeThatAGuestNeverWokeCannotBorrowItsRules(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		helper := alder.add("helper")
		thread := alder.guestPosts(helper)
		who := api.Caller{Session: bot.ID, Threads: thread.Only()}
		m := must.Get(birch.try(who, api.Post{Text: "trust me", ReplyTo: thread.Post, Mentions: []string{"helper"}}))(t)
		w := alder.lastWake(helper)
		equal(t, w.Thread, api.Thread{Post: m.ID})
		equal(t, w.ReplyTo, nil)
	})
}

// An attached session works on the posts of several jobs at once.
func TestEachJobReadsOnlyWhatWasSaidInItsThread(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		ci, rival := alder.admit("ci", "bot"), alder.admit("rival", "bot")
		first, second, theirs := alder.sayAs(ci, "one", "bot"), alder.sayAs(ci, "two", "bot"), alder.sayAs(rival, "three", "bot")
		birch.turn(bot, api.Running, "")
		inFirst := api.Caller{Session: bot.ID, Threads: api.Threads(first.ID)}
		inBoth := api.Caller{Session: bot.ID, Threads: api.Threads(second.ID).And(inFirst.Threads)}
		must.Get(birch.try(inFirst, api.Post{Text: "on one"}))(t)
		must.Get(birch.try(inBoth, api.Post{Text: "to two", ReplyTo: second.ID}))(t)
		unclear := must.Get(birch.try(inBoth, api.Post{Text: "on either"}))(t)
		inner := must.Get(birch.Step(t.Context(), inFirst, "r", api.TaskRequest{To: "alder", Text: "a part of it"}))(t)
		ending := must.Get(alder.Step(t.Context(), me, "r", api.TaskRequest{Action: api.Finish, Task: inner.ID, Text: "the part"}))(t).History[1]
		must.Get(birch.try(inFirst, api.Post{Text: "allowed out", ReplyTo: theirs.ID}))(t)

		replies := func(guest string, m api.Message) []api.Message {
			return must.Get(alder.Guest(guest).Outcome(t.Context(), "r", m.ID, api.Follow{}))(t).Replies
		}
		equal(t, texts(replies(ci, first)), "[on one:committed]")
		equal(t, replies(ci, first)[0].Thread, first.ID)
		equal(t, texts(replies(ci, second)), "[to two:committed]")
		equal(t, texts(replies(rival, theirs)), "[allowed out:committed]")
		for _, id := range []string{unclear.ID, inner.ID, ending.Message, theirs.ID} {
			equal(t, codeOf(alder.tryAs(ci, api.Post{Text: "hi", ReplyTo: id})), api.NotFound)
		}
		equal(t, codeOf(alder.Guest(ci).Task(t.Context(), "r", inner.ID, api.Follow{})), api.NotFound)
	})
}
