package room

import (
	"testing"

	"dshnode/node/api"
	"dshnode/room/timeline"
	"dshnode/testnet/must"
)

// guestPosts commits a message of a guest's that mentions a session, and returns its thread.
func (h *host) guestPosts(to api.Session) (thread api.Thread) {
	node := api.NodeRef{ID: "key", Name: "ci"}
	must.OK(h.net.t, h.update(h.show().ID, func(r room) error {
		o, _ := r.asOwner()
		e := timeline.Envelope{ID: api.MessageID.New(), Author: api.Member{ID: node.ID, Alias: node.Name, Kind: api.KindGuest, Node: node}}
		o.place(&e, "")
		member, _ := r.timeline().Member(to.ID)
		thread = o.append(e, api.Content{Text: "help"}, []timeline.Member{member}).Thread
		o.deliveries().dispatch()
		return nil
	}))
	return thread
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
