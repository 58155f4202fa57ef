package testnet_test

import (
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet/model"
	"dshnode/testnet/must"
)

func TestADeletedSessionsWordsLeaveEveryFileOfTheHome(t *testing.T) {
	s := newScene(t, engine.DeepSeek, "")
	birch := s.birch
	send := func(text string, with api.Attach) {
		birch.check(birch.Client.Send(birch.ctx, api.Send{To: s.worker.ID, Text: text, Attach: with}))
	}
	file := must.Get(birch.Client.Upload(birch.ctx, "notes.txt", int64(len(secret)), strings.NewReader(secret)))(t)
	send(secret+" "+s.cue(model.Steps(model.Say("I was told "+secret))), api.Attach{Uploads: []api.Upload{file}})
	eventually(t, func() error {
		replies, err := birch.Client.Replies(birch.ctx, "", s.worker.ID)
		return unless(err == nil && len(replies) == 1, replies)
	})
	send(s.cue(model.Steps(model.Shell("echo "+secret))), api.Attach{})
	birch.awaitApproval(api.AskPermission)
	waiting := s.alder.post(s.room, "next", s.worker.ID)
	s.alder.awaitDelivery(s.room, waiting, api.Delivered)
	must.OK(t, unless(len(birch.holding(secret)) > 2, birch.holding(secret)))

	s.alder.stop()
	birch.check(birch.Client.DeleteSession(birch.ctx, s.worker.ID))
	birch.restart()
	birch.awaitErased(secret)
	equal(t, "the approvals", must.Get(birch.Client.Approvals(birch.ctx))(t))
	equal(t, "the person's inbox", must.Get(birch.Client.Inbox(birch.ctx, api.Follow{}))(t).Items)

	s.alder.start()
	contains(t, "the detail", s.alder.awaitDelivery(s.room, waiting, api.Rejected).Detail, "the session was deleted")
	s.alder.awaitRoom(s.room, withMembers("alder", "birch"))
}

func TestPageDeletesAPeersSession(t *testing.T) {
	b, hosts := browse(t, "alder", "birch")
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch, api.GrantManage)
	shout := birch.newAgent("shout", "cat")
	birch.newAgent("bystander", "cat")
	s := alder.openSession(b, shout)
	s.Click("#delete-session button", "")
	s.confirm("Delete shout and its transcript?")
	s.See("main", "bystander")
	refused(t, api.NotFound)(birch.Client.Session(birch.ctx, shout.ID))
}
