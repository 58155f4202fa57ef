package testnet_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"dshnode/engine"
	"dshnode/engine/exec"
	"dshnode/node/api"
	"dshnode/testnet"
	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

// hostile breaks out of text, attributes, templates and format strings. It can name a folder.
func hostile(field string) string {
	return field + `"'><img data-planted src=x onerror=alert(1)>{{.}}%s&amp;`
}

// saboteur is an engine whose turns fail, for the reason that they were sent.
type saboteur struct{}

func (saboteur) ID() string   { return exec.ID }
func (saboteur) Close() error { return nil }

func (s saboteur) Open(context.Context, engine.Session) (engine.Agent, error) { return s, nil }

func (saboteur) Run(_ context.Context, t engine.Turn) (engine.Result, error) {
	return engine.Result{}, &engine.Failure{Reason: t.Wake.Text}
}

// inert waits for each field to be shown as text in the selector before it. The policy would stop
// what was planted from running, so it also checks that nothing was.
func (s screen) inert(t *testing.T, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		s.See(pairs[i], hostile(pairs[i+1]))
	}
	equal(t, "planted elements", browser.Eval[[]string](s.Tab, `[...document.querySelectorAll(
		"[data-planted], [onerror], body script, iframe, style, [style]:not([data-held]), .prose img, .prose form, a[href]")]
		.filter(e => !e.matches("a:not([data-planted])") || !/^https?:/.test(e.href)).map(e => e.outerHTML)`))
}

func TestPageKeepsAPeersTextInert(t *testing.T) {
	t.Parallel()
	b, alder := browser.Start(t), cluster(t, testnet.Named("alder")...)[0]
	net, err := testnet.Start(t.Context(), testnet.Options{Dir: t.TempDir(), Version: hostile("v")},
		testnet.Spec{Name: hostile("node"), Engines: []engine.Engine{saboteur{}}})
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, net.Close()) })
	peer, folder := host{net.Nodes[0], t, t.Context()}, filepath.Join(t.TempDir(), hostile("folder"))
	alder.pairWith(peer)
	must.OK(t, os.Mkdir(folder, 0o700))
	theirs, err := peer.Client.NewSession(t.Context(), api.NewSession{Title: hostile("title"), Workspace: folder, Command: []string{"true"}})
	must.OK(t, err)
	ours, room := alder.newAgent("ours", "true"), peer.newRoom(hostile("room"), alder)
	peer.check(peer.Client.Invite(peer.ctx, room, api.Invitation{Session: theirs.ID, Alias: hostile("alias")}))
	peer.check(peer.Client.Invite(peer.ctx, room, api.Invitation{Session: ours.ID, Peer: alder.ID, Alias: hostile("guest")}))
	peer.check(peer.Client.Send(peer.ctx, api.Send{Peer: alder.ID, To: ours.ID, Text: hostile("direct"), As: theirs.ID}))
	first := peer.send(room, api.Post{Text: hostile("quoted"), As: theirs.ID})
	peer.send(room, api.Post{Text: hostile("reason"), Mentions: []string{theirs.ID}, ReplyTo: first.ID})
	for _, text := range []string{
		"<script data-planted>alert(1)</script>\n\n<iframe src=//other.test></iframe><style>*{display:none}</style><form action=do/unpair>",
		"[a](javascript:alert(1)) [b](JaVa&#115;cript:alert(1)) <javascript:alert(1)> [c](data:text/html,x) [d][e]\n\n[e]: vbscript:x",
		"![remote](http://other.test/a.png) ![local](events) <img src=http://other.test/b.png>",
		"[title](http://other.test '\" data-planted x=\"')\n\n| a |\n| :-: |\n| <b data-planted> |",
		"```\"><b/data-planted>\n</code></pre><b data-planted>\n```\n\n```html\n" + hostile("code") + "\n```",
	} {
		peer.post(room, text)
	}

	s := alder.openPage(b)
	s.nav("rooms")
	s.inert(t, "main [data-room]", "room", "main [data-room]", "node", "#side [data-room]", "room")
	s.nav("peers")
	s.inert(t, "[data-peer] h2", "node", "[data-peer] small", "v")
	s.Click("[data-peer] button", "Unpair")
	s.inert(t, "#confirm", "node")

	s.Go(s.home + "room?id=" + room)
	s.inert(t, "h1", "room", "[data-message] header", "alias", "[data-message] header", "node", ".quote", "quoted", ".prose", "code",
		"[data-delivery]", "alias", "[data-delivery]", "reason", "[data-happening]", "guest", "[data-approval]", "node")
	s.Type("#text", "@alias")
	s.inert(t, "#picker", "alias")
	s.Press("\r")
	s.Until(`(document.querySelector(%s).click(), true)`, "#message-"+first.ID+" [data-reply]")
	s.inert(t, "#wakes", "alias", "#mirror", "alias", "#replying", "quoted")
	s.Click("[data-open=drawer]", "")
	s.inert(t, "[data-member]", "alias", "[data-member]", "node")

	s.Go(s.home + "approvals")
	s.inert(t, "[data-approval]", "direct", "[data-approval]", "room", "[data-approval]", "node")
	s.Click(`[data-approval][aria-label="Direct message"] [value=allow]`, "")
	s.inert(t, "[data-approval][data-state=allowed]", "node")
	s.Go(s.home + "session?id=" + ours.ID)
	s.inert(t, "[data-entry=message] header", "title")

	s.Go(s.home + "room?id=" + alder.newRoom("own"))
	s.Click("[data-open=drawer]", "")
	s.choose("peer", hostile("node"))
	s.inert(t, "select[name=workspace]", "folder", "select[name=session]", "title")
}
