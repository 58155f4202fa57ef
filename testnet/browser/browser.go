// Package browser drives a real Chromium in tests or, with the flag -firefox, a real Firefox.
//
//	tab := browser.Start(t).Open(t, address.URL)
//	tab.Click("button", "New room")
//	tab.Type("input[name=name]", "release\r")
//	tab.See("h1", "release")
//	tab.Screenshot("room.png", browser.Look{Dark: true, Language: "zh-CN", Width: 390})
//
// Every step waits until it can be done, and ends the test if it never can. The browser has an empty
// profile, and can reach nothing but loopback, which is also where Chromium finds [ProxyHost].
// Only Chromium can change its look or its network, and only
// there does any console error, dialog or request to another host fail the test.
package browser

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"flag"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json/v1"
)

// ProxyHost is a name for a test's own proxy. Unlike localhost, it gets no favours from a browser.
const ProxyHost = "proxy.test"

var inFirefox = flag.Bool("firefox", false, "drive Firefox in place of Chromium; it needs geckodriver")

// Browser is a headless browser. Its tabs share cookies and storage.
type Browser struct{ newWindow func(*Tab) window }

// window is what a Tab needs of either browser.
type window interface {
	evaluate(expression string) (json.RawMessage, error) // awaited
	navigate(address string) error
	reload() error
	click(at Point, nth int) error
	press(key rune) error
	paste(text string) error
}

// StartTrusting is Start for a Chromium that takes this certificate as valid.
func StartTrusting(t testing.TB, certificate *x509.Certificate) *Browser {
	t.Helper()
	key := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return startChromium(t, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))
}

// Start starts a browser that lasts as long as the test, or skips the test if there is none on PATH.
func Start(t testing.TB) *Browser {
	t.Helper()
	if *inFirefox {
		return startFirefox(t)
	}
	return startChromium(t)
}

// Open opens an address in a new tab, which is closed when t ends. The tab may make requests only to
// the hosts that Open and Go were given.
func (b *Browser) Open(t testing.TB, address string) *Tab {
	t.Helper()
	tab := &Tab{t: t}
	tab.window = b.newWindow(tab)
	tab.Go(address)
	return tab
}
