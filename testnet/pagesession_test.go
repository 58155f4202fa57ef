package testnet_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

func (h host) openSession(b *browser.Browser, a agent) screen {
	h.t.Helper()
	s := h.openPage(b)
	s.nav("sessions")
	if a.host.ID != h.ID {
		s.Click("#hosts a", a.host.Name)
	}
	s.Click("[data-session='"+a.ID+"'] a", "")
	s.See("h1", a.Title)
	return s
}

func TestPageRunsASessionHereAndOnAManagedPeer(t *testing.T) {
	for i, where := range []string{"here", "on a peer"} {
		t.Run(where, func(t *testing.T) {
			b, hosts := browse(t, "alder", "birch")
			hosts[0].pairWith(hosts[1], api.GrantManage, api.GrantWake)
			shout := hosts[i].newAgent("shout", "tr a-z A-Z")
			s := hosts[0].openSession(b, shout)
			shout.hold()
			s.Type("#text", "ship it\r")
			s.See("[data-entry=message]", "ship it")
			s.Click("#cancel-turn button", "")
			s.See("[data-entry=end][data-state=interrupted]", "")
			shout.release()
			s.Click("#retry-turn button", "")
			s.See("[data-entry=output]", "SHIP IT")

			s.Click("[data-open=rename]", "")
			s.Type("#rename [name=name]", "loud-\r")
			s.See("h1", "loud-")
			saved := s.Downloads()
			s.Click("#transcript", "")
			awaitDownload(t, saved, "SHIP IT")
		})
	}
}

func awaitDownload(t *testing.T, folder, text string) {
	t.Helper()
	eventually(t, func() error {
		files, _ := filepath.Glob(filepath.Join(folder, "*.html"))
		if len(files) != 1 {
			return unless(false, files)
		}
		raw, err := os.ReadFile(files[0])
		return errors.Join(err, unless(strings.Contains(string(raw), text), string(raw)))
	})
}

func TestPageShowsWhatArchivingDoesToATurn(t *testing.T) {
	b, hosts := browse(t, "alder")
	shout := hosts[0].newAgent("shout", "true")
	shout.hold()
	s := hosts[0].openSession(b, shout)
	s.Type("#text", "first\rsecond\runsent")
	s.See("[data-sent][data-state=delivered]", "second")
	s.See("main", "Messages waiting for their turn: 1") // the question has the count of the moment at which it opens
	s.Click("#archive button", "")
	s.See("#confirm", "rejected: 1 in its inbox")
	s.confirm("Its running turn goes on")
	s.See("[data-sent][data-state=rejected]", "the session is archived")
	s.See("#rescued", "unsent")
	s.See("[data-banner=archived]", "still running")
	s.Click("#cancel-turn button", "")
	s.Gone("[data-banner=archived]", "still running")
	s.Click("#archive button", "Unarchive")
	s.draftIs("unsent")
}

func TestPageFollowsAHeldMessageToAPeersSession(t *testing.T) {
	b, hosts := browse(t, "alder", "birch")
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch, api.GrantManage)
	s, theirs := alder.openSession(b, birch.newAgent("shout", "tr a-z A-Z")), birch.openPage(b)
	theirs.nav("approvals")
	s.Type("#text", "first\r")
	s.See("[data-sent][data-state=held]", "waiting for the person at birch")
	theirs.Click(openCard+" [value=deny]", "")
	s.See("[data-sent][data-state=rejected]", "approval was denied")
	s.Type("#text", "second\r")
	birch.decide(api.AskSend, true)
	s.See("[data-entry=output]", "SECOND")
	s.Gone("main", "waiting")
}

func TestPageOfAManagedSessionShowsItsApprovalsAndOutlastsItsNode(t *testing.T) {
	b, alder, birch := browseCommands(t, api.GrantManage, api.GrantWake)
	s := birch.openSession(b, alder.newAgent("worker", ""))
	s.Type("#text", "make all\rhalf a")
	s.See(openCard, "This is for the person at alder")
	alder.check(alder.Client.SetGrants(alder.ctx, birch.ID, []api.Grant{api.GrantApprove}, true))
	s.Click(openCard+" [value=allow]", "")
	s.See("[data-entry=end][data-state=done]", "")

	s.Type("#text", " thought")
	alder.stop()
	s.See("[data-banner=away]", "alder can’t be reached")
	s.See("[data-entry=message]", "make all")
	s.See("h1", "worker")
	s.Until(`document.activeElement.value === "half a thought"`)
	s.Reload()
	s.See("[data-banner=away]", "")
	alder.start()
	s.Gone("[data-banner=away]", "")
	s.See("h1", "worker")
	s.Type("#text", "\r")
	s.See(openCard, "half a thought")
}

func TestPageRunsThePresetThatItShows(t *testing.T) {
	t.Parallel()
	b, engine := browser.Start(t), newBackend(t, "deepseek")
	alder := cluster(t, engine.spec("alder", ""))[0]
	preset := filepath.Join(alder.Home, "presets", "poet")
	must.OK(t, os.MkdirAll(preset, 0o700))
	must.OK(t, os.WriteFile(filepath.Join(preset, "preset.yml"), []byte("name: Poet\n"), 0o600))
	s := alder.openPage(b)
	s.nav("sessions")
	s.Click(".empty [data-open=new-session]", "")
	s.Click("#new-session [data-close]", "")
	s.Click(".bar [data-open=new-session]", "")
	s.choose("preset", "claude-code · not ready")
	s.Type("#new-session [name=title]", "writer")
	s.Type("#new-session [name=workspace]", "")
	s.Paste(t.TempDir())
	s.Press("\r")
	s.See("[data-banner=engine]", "claude-code can’t run yet")

	s.choose("preset", "codex")
	s.See("[data-banner=engine]", "codex can’t run yet")
	release := s.Hold("*/do/preset", false) // so that the message overtakes the change
	s.choose("preset", "Poet")
	s.Type("#text", "hello\r")
	s.See("[data-entry=output]", "Nothing is scripted")
	release()
	s.Reload()
	s.See("[data-preset]", "poet")
}
