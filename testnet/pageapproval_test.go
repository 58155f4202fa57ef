package testnet_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

const openCard = "[data-approval][data-state=open]"

// browseCommands starts alder, whose sessions ask to run each message, and birch, which may decide for it.
func browseCommands(t *testing.T, grants ...api.Grant) (b *browser.Browser, alder, birch host) {
	t.Helper()
	t.Parallel()
	b = browser.Start(t)
	hosts := cluster(t, testnet.Spec{Name: "alder", Engines: []engine.Engine{commander{}}}, testnet.Spec{Name: "birch"})
	hosts[0].pairWith(hosts[1], grants...)
	return b, hosts[0], hosts[1]
}

// asks has a new session ask to run a command, and returns that approval.
func (h host) asks(room, command string) (asked api.Approval) {
	h.t.Helper()
	a := h.newAgent(api.SessionID.New(), "").joins(h, room)
	h.post(room, command, a.ID)
	eventually(h.t, func() error {
		open, err := h.Client.SessionApprovals(h.ctx, a.ID)
		if len(open) > 0 {
			asked = open[0]
		}
		return errors.Join(err, unless(len(open) > 0, "no approval"))
	})
	return asked
}

func TestPageKeepsADecidedCardInItsPlace(t *testing.T) {
	for _, view := range []string{"approvals", "room", "a peer's approvals"} {
		t.Run(view, func(t *testing.T) {
			b, alder, birch := browseCommands(t, api.GrantApprove)
			room := alder.newRoom("release")
			first, second := alder.asks(room, "echo hi"), alder.asks(room, "rm x")
			viewer, rival, address := alder, birch, view+"?id="+room
			if view == "a peer's approvals" {
				viewer, rival, address = birch, alder, "approvals"
			}
			s := viewer.openPage(b)
			s.SetLook(browser.Look{Height: 1200})
			s.Go(s.home + address)
			s.Aim("#approval-"+second.ID+" [value=allow]", "")
			at := s.Aim("#approval-"+first.ID+" [value=allow]", "")
			place := func() float64 {
				return browser.Eval[float64](s.Tab, `document.getElementById(%s).getBoundingClientRect().top`, "approval-"+second.ID)
			}
			before := place()
			rival.check(rival.Client.Decide(rival.ctx, first.ID, false))
			s.See("#approval-"+first.ID+"[data-state=denied]", "Decided by"+rival.Name)
			if moved := math.Abs(place() - before); moved >= 1 {
				t.Errorf("the other card moved by %v pixels", moved)
			}
			s.ClickAt(at, 1)
			s.caughtUp(viewer)
			equal(t, "what waits", []string{alder.awaitApproval(api.AskPermission).ID}, second.ID)

			rival.check(rival.Client.Decide(rival.ctx, second.ID, true))
			s.Gone(openCard+", [data-held]", "")
			for range 2 {
				s.See("[data-approval][data-state=denied]:has(time)", "echo hi")
				s.See("[data-approval][data-state=allowed]:has(time)", "Decided by"+rival.Name)
				s.Reload()
			}
		})
	}
}

// The page's timers are stopped, so that the outcome doesn't depend on how fast the test runs.
func TestPageTakesNoClickOnAControlThatHasJustAppearedOrMoved(t *testing.T) {
	b, hosts := browse(t, "alder")
	alder := hosts[0]
	room := alder.newRoom("release")
	shout := alder.newAgent("shout", "true").joins(alder, room)
	shout.hold()
	m := alder.post(room, "ship it", shout.ID)
	s := alder.openRoom(b, room)
	clickEarly := func(text string, cause func()) {
		s.Until(`(real => window.setTimeout = (fn, ms, ...rest) => real(fn, ms === 700 && window.frozen ? 1e9 : ms, ...rest))(window.setTimeout)`)
		s.Until(`window.frozen = true`)
		cause()
		s.See("[data-delivery] button[aria-disabled]", text)
		s.ClickAt(browser.Eval[browser.Point](s.Tab,
			`(r => ({X: r.x + r.width / 2, Y: r.y + r.height / 2}))(document.querySelector("[data-delivery] button").getBoundingClientRect())`), 1)
		s.See("#toast", "only just appeared or moved")
		s.Reload()
	}
	s.Aim("[data-delivery] button", "Cancel")
	clickEarly("Cancel", func() { alder.post(room, "this pushes it up") })
	cancel := s.Aim(delivery(api.Running)+" button", "Cancel")
	clickEarly("Retry", func() { s.ClickAt(cancel, 1) })
	s.See(delivery(api.Interrupted)+" button", "Retry")
	shout.awaitTurns(m.ID)
}

func TestPageAllowsNothingThatIsPartlyHidden(t *testing.T) {
	b, alder, _ := browseCommands(t)
	room := alder.newRoom("release")
	padded := alder.asks(room, "echo hi"+strings.Repeat("\n \u3000", 30)+"\nrm x")
	s := alder.openRoom(b, room)
	s.inSight(openCard+" .detail", "echo hi30 blank linesrm x")
	s.See(openCard+" .facts", padded.Workspace)
	s.Click(openCard+" .facts a", "Transcript")
	s.See("[data-session='"+padded.Session+"']", "")
	s.Click(openCard+" [value=deny]", "")
	s.See("[data-entry=notice]", "denied by alder")
	s.See("[data-entry=end]", "")
	s.Gone("[data-entry=notice]", "dshnode")

	alder.asks(room, "rm x\n"+strings.Repeat("true\n", 100)+"echo hi")
	must.OK(t, alder.Client.MarkRead(alder.ctx, room, math.MaxInt64)) // so that it opens at its end
	s.Go(s.home + "room?id=" + room)
	s.See(openCard+" [data-show-rest]", "")
	equal(t, "what can't be pressed", s.texts(openCard+" button:disabled"), "Allow", "Always allow")
	s.Until(`(d => d.scrollHeight <= d.clientHeight)(document.querySelector(%s))`, openCard+" .detail")
	s.Click(openCard+" [data-show-rest]", "")
	s.inSight(openCard+" .capability", "")
	// Aiming scrolls away again, and what was never drawn has not been seen.
	s.Until(`!document.querySelector(%s).disabled`, openCard+" [value=allow]")
	s.Click(openCard+" [value=allow]", "")
	s.See("[data-message]", "ran")
	s.keepsFocus()
}

func TestPageKeepsAReasonWhoseApprovalHasEnded(t *testing.T) {
	b, alder, _ := browseCommands(t)
	asked := alder.asks(alder.newRoom("release"), "rm x")
	s := alder.openPage(b)
	s.Permit("clipboard-read", "clipboard-write")
	s.nav("approvals")
	s.Type(openCard+" [name=reason]", "keep that file")
	alder.check(alder.Client.Decide(alder.ctx, asked.ID, true))
	s.See("#rescued", "keep that file")
	s.keepsFocus()
	s.Click("#copy-rescued", "")
	s.Until(`navigator.clipboard.readText().then(text => text === "keep that file")`)
	s.Click("#dismiss-rescued", "")
	s.Gone("#rescued", "")
}
