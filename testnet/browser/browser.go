// Package browser drives a real Chromium in tests.
//
//	tab := browser.Start(t).Open(t, address.URL)
//	tab.Click("button", "New room")
//	tab.Type("input[name=name]", "release\r")
//	tab.See("h1", "release")
//	tab.Screenshot("room.png", browser.Look{Dark: true, Language: "zh-CN", Width: 390})
//
// Every step waits until it can be done, and ends the test if it never can. Any console error, dialog
// or request to another host fails the test. The browser has an empty profile, and can reach nothing
// but loopback.
package browser

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
)

// Browser is a headless Chromium. Its tabs share cookies and storage.
type Browser struct{ ctx context.Context }

// Start starts a browser that lasts as long as the test, or skips the test if there is none on PATH.
func Start(t testing.TB) *Browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium on PATH")
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // its sandbox won't start as root
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	})
	// Not the test's context, which ends before the tabs have been closed.
	ctx, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, cancel := chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start %s: %v", program, err)
	}
	return &Browser{ctx}
}
