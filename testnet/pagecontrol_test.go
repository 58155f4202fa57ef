package testnet_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

// control is a form or a button of the page's.
type control struct{ name, tag string }

// controls finds every one in the page's source, but for a form's plain submit button, which its form stands for.
func controls() (all []control, _ error) {
	files, err := filepath.Glob("../node/web/templates/*.html")
	tags := regexp.MustCompile(`<(form|button)\b(?:[^>{]|\{\{.*?\}\})*>`)
	special, names := regexp.MustCompile(`^<form|type="button"| value=`), regexp.MustCompile(` (?:data-control|id)="([\w-]+)"`)
	for _, file := range append(files, "../node/web/markdown/elements.go") {
		source, failed := os.ReadFile(file)
		err = errors.Join(err, failed)
		for _, tag := range tags.FindAllString(string(source), -1) {
			c := control{tag: tag}
			for _, found := range names.FindAllStringSubmatch(tag, -1) {
				c.name = found[1] // data-control comes after id
			}
			if special.MatchString(tag) {
				all = append(all, c)
			}
		}
	}
	return all, err
}

func TestPageNamesEachOfItsControls(t *testing.T) {
	all, err := controls()
	must.OK(t, errors.Join(err, unless(len(all) > 0, "no control was found")))
	for i, c := range all {
		if c.name == "" || slices.ContainsFunc(all[:i], func(other control) bool { return other.name == c.name }) {
			t.Errorf("give this a data-control that no other has: %s", c.tag)
		}
	}
}

// withEveryControlUsed fails a run of all the page's tests in which some control was never used.
type withEveryControlUsed struct{ *testing.M }

func (m withEveryControlUsed) Run() int {
	code := m.M.Run()
	set := func(name string) string { return flag.Lookup(name).Value.String() }
	_, noBrowser := exec.LookPath("chromium")
	if code != 0 || noBrowser != nil || set("firefox") == "true" ||
		!slices.Contains([]string{"", "TestPage"}, set("test.run")) || set("test.skip")+set("test.list") != "" {
		return code
	}
	all, _ := controls() // a test has seen to its error
	for _, c := range all {
		if !browser.Used(c.name) {
			code = 1
			fmt.Printf("--- FAIL: no browser test uses the page's control %s: %s\n", c.name, c.tag)
		}
	}
	return code
}

func TestPageSettings(t *testing.T) {
	b, hosts := browse(t, "alder")
	s := hosts[0].openPage(b)
	s.Click("[data-open=settings]", "")
	for _, theme := range []string{"dark", "light", "auto"} {
		s.Click("#settings [value="+theme+"]", "")
		s.See("#settings [value="+theme+"][aria-pressed=true]", "")
		s.Until(`document.documentElement.dataset.theme === %s`, strings.TrimPrefix(theme, "auto"))
	}
	s.Click("#settings [value=zh-Hans]", "")
	s.See("h1", "收件箱")
	s.Click("#settings [value=en]", "")
	s.See("h1", "Inbox")
}

func TestPageNotifiesOnlyWhenAskedAndInTheBackground(t *testing.T) {
	b, alder, birch, room := browseRoom(t)
	s := alder.openPage(b)
	s.Permit("notifications")
	s.Until(`(window.raised = [], window.Notification = class extends Notification {
		constructor(...args) { super(...args); raised.push(this); }
	})`)
	s.Until(`document.hasFocus = () => window.inFront`)
	mention := func(count int) {
		birch.post(room, "the secret", alder.ID)
		s.See(fmt.Sprintf(`#side [data-mentions="%d"]`, count), "")
	}
	mention(1)
	s.Click("[data-open=settings]", "")
	s.Click("#notify", "")
	s.See("#notify[aria-checked=true]", "")
	s.Until(`window.inFront = true`)
	mention(2)
	s.Until(`!(window.inFront = false)`)
	mention(3)
	birch.check(birch.Client.Send(birch.ctx, api.Send{Peer: alder.ID, To: alder.newAgent("shout", "true").ID, Text: "the secret"}))
	s.See("[data-approvals]", "1")
	equal(t, "the notifications", browser.Eval[[]string](s.Tab, `raised.map(n => n.title + n.body)`),
		"You were mentioned in release", "birch asks for approval on alder")
	s.Until(`raised[1].dispatchEvent(new Event("click"))`)
	s.See("body[data-view=approvals]", "")
}

func TestPageCreatesLeavesAndDeletesRooms(t *testing.T) {
	b, hosts := browse(t, "alder", "birch")
	alder, birch := hosts[0], hosts[1]
	alder.pairWith(birch)
	s := alder.openPage(b)
	s.Click(".steps [data-open=new-room]", "")
	s.Gone("#new-room [name=on]", "") // birch would refuse
	s.Click("#new-room [data-close]", "")
	s.nav("rooms")
	s.Click(".bar [data-open=new-room]", "")
	s.Type("#new-room [name=name]", "mine\r")
	s.Click("#silent [data-open=drawer]", "")
	s.Click("#delete-room button", "")
	s.Click("#confirm [value='']", "")
	s.Click("#delete-room button", "")
	s.confirm("Delete mine")
	s.See("h2", "Get your agents talking")

	s.Go(s.home + "room?id=" + birch.newRoom("theirs", alder))
	s.Click(".bar [data-open=drawer]", "")
	s.Click("#leave-room button", "")
	s.confirm("Leave theirs")
	s.See("h2", "Get your agents talking")
}
