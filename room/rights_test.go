package room

import (
	"fmt"
	"testing"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/room/timeline"
	"dshnode/testnet/must"
)

// Each check here is behind another that an honest caller meets first, so these calls go round that one.

func (h *host) pushMemos(to *host, memos ...memo) {
	must.OK(h.net.t, h.Call(h.net.t.Context(), to.id, methodPush, pushRequest{credential: h.pass(), Memos: memos}, new(pushReply)))
}

func TestOnlyAnAuthorOrARulerWithdraws(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		cedar, other := net.host("cedar"), birch.add("other")
		alder.invite(cedar, nil)
		alder.obey(cedar)
		persons, bots := birch.say("the person's"), must.Get(birch.try(api.Caller{Session: bot.ID}, api.Post{Text: "the bot's"}))(t)
		owners := alder.say("the owner's")
		birch.pushMemos(alder, memo{Withdraw: owners.ID, By: "birch"}, memo{Withdraw: owners.ID, By: "alder"},
			memo{Withdraw: persons.ID, By: bot.ID}, memo{Withdraw: bots.ID, By: other.ID})
		cedar.pushMemos(alder, memo{Withdraw: bots.ID, By: api.SessionID.New()}) // manage is its person's right alone
		equal(t, texts(alder.read(api.Read{}).Messages), "[the person's:committed the bot's:committed the owner's:committed]")
		birch.pushMemos(alder, memo{Withdraw: bots.ID, By: "birch"})
		equal(t, alder.read(api.Read{}).Messages[1].Text, "")
	})
}

func TestANodeSpeaksOnlyForItsOwnApprovals(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		cedar := net.host("cedar")
		alder.invite(cedar, nil)
		theirs := api.Approval{ID: api.ApprovalID.New(), State: api.ApprovalOpen, Session: bot.ID}
		birch.pushMemos(alder, memo{Approval: &theirs})
		cedar.pushMemos(alder, memo{Approval: &api.Approval{ID: theirs.ID, State: api.ApprovalAllowed}},
			memo{Approval: &api.Approval{ID: api.ApprovalID.New(), State: api.ApprovalOpen, Session: bot.ID}})
		equal(t, len(alder.show().Approvals), 2)
		for _, a := range alder.show().Approvals {
			equal(t, a.Session == bot.ID, a.Node.ID == "birch")
		}
		must.OK(t, cedar.Leave(t.Context(), me, "r"))
		equal(t, len(alder.show().Approvals), 1)
	})
}

func TestOnlyTheOwnersPersonActsForTheRoom(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		net.host("cedar")
		cedar, _ := alder.Peer("cedar")
		equal(t, api.CodeOf(birch.Delete(me, "r")), api.Forbidden)
		equal(t, codeOf(alder.Invite(t.Context(), api.Caller{Session: alder.add("own").ID}, "r", cedar, nil, "")), api.Forbidden)
		_, err := birch.Transfer("r", cedar)
		equal(t, fmt.Sprint(err), `only its owner, alder, can transfer room "r"`)

		room := birch.show().ID
		for from, code := range map[string]api.Code{"cedar": api.Conflict, "unpaired": api.Forbidden} {
			equal(t, codeOf(store.Write(birch.store, func(tx *store.Tx) (any, error) {
				return peerServer{birch.Rooms}.acceptInvitation(tx, api.Peer{ID: from}, inviteRequest{credential: credential{Room: room, Capability: "new"}})
			})), code)
		}
		unagreed := copyRequest{transferRef: transferRef{Room: room, Transfer: "x"}}
		equal(t, api.CodeOf(alder.Call(t.Context(), "birch", methodCopy, unagreed, new(timeline.Head))), api.Forbidden)
	})
}

func TestASessionSpeaksOnlyWhileItsNodeAgrees(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, bot := linked(net)
		id, private := alder.show().ID, birch.newSession("private")
		must.OK(t, alder.update(id, func(r room) error {
			_, err := newOwner(r).join(sessionMember(private, api.NodeRef{ID: "birch", Name: "birch"}), "", timeline.Actor{})
			return err
		}))
		settle()
		woken := api.Wake{Room: &api.RoomRef{ID: id}, Session: private.ID, Task: &api.TaskWake{ID: "t"}}
		must.OK(t, birch.update(id, func(r room) error {
			for _, err := range []error{birch.Reply(r.tx, woken, "a", "x"), birch.Conclude(r.tx, woken, "b", true, "x")} {
				equal(t, fmt.Sprint(err), "the session is no longer in the room")
			}
			_, _, err := r.outbox().enqueue(submission{Author: private.ID, Key: "c", Content: api.Content{Text: "x"}}, false)
			equal(t, api.CodeOf(err), api.Forbidden)
			return nil
		}))

		agent := api.Caller{Session: birch.newSession("outsider").ID}
		equal(t, codeOf(birch.Add(t.Context(), agent, "r", birch.newSession("friend"), "")), api.Forbidden)

		alder.stop()
		birch.say("queued by the person")
		equal(t, len(must.Get(birch.Read(t.Context(), api.Caller{Session: bot.ID}, "r", api.Read{}))(t).Messages), 0)
		bot.State = api.SessionArchived
		must.OK(t, birch.store.Update(func(tx *store.Tx) error { tx.Put(testSessions.Str(bot.ID), bot); return nil }))
		equal(t, codeOf(birch.try(api.Caller{Session: bot.ID}, api.Post{Text: "x"})), api.Forbidden)
	})
}

func TestARemovedOrForeignNodeCommitsNothing(t *testing.T) {
	rig(t, func(t *testing.T, net *network) {
		alder, birch, _ := linked(net)
		birch.stop()
		for _, member := range []string{"bot", "birch"} {
			must.Get(alder.Remove(t.Context(), me, "r", member))(t)
		}
		must.OK(t, alder.update(alder.show().ID, func(r room) error {
			equal(t, codeOf(newOwner(r).commit("birch", submission{Author: "birch", Key: "k", Content: api.Content{Text: "x"}})), api.Revoked)
			return nil
		}))
	})
}
