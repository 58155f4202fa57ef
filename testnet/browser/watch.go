package browser

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
)

// watch notes what a page must never do.
type watch struct {
	mu       sync.Mutex
	hosts    []string
	expected []string
	seen     []string
}

// Allow lets the tab make requests to the host and port of an address.
func (w *watch) Allow(address string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hosts = append(w.hosts, hostOf(address))
}

// Expect excuses the console errors that have this text in them, such as those of a node that the
// test stops.
func (w *watch) Expect(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expected = append(w.expected, text)
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Host
	}
	return address
}

func (w *watch) observe(event any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	note := func(format string, args ...any) { w.seen = append(w.seen, fmt.Sprintf(format, args...)) }
	switch e := event.(type) {
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			note("%s (%s)", e.Entry.Text, e.Entry.URL)
		}
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" || e.Type == "assert" {
			var words []string
			for _, arg := range e.Args {
				words = append(words, describe(arg))
			}
			note("console.%s: %s", e.Type, strings.Join(words, " "))
		}
	case *runtime.EventExceptionThrown:
		if thrown := e.ExceptionDetails.Exception; thrown != nil {
			note("uncaught: %s", describe(thrown))
		} else {
			note("uncaught: %s", e.ExceptionDetails.Text)
		}
	case *page.EventJavascriptDialogOpening:
		note("a dialog opened: %s", e.Message)
	case *network.EventRequestWillBeSent:
		if host := hostOf(e.Request.URL); host != "" && !slices.Contains(w.hosts, host) {
			note("a request to another host: %s", e.Request.URL)
		}
	}
}

func describe(v *runtime.RemoteObject) string { return cmp.Or(v.Description, string(v.Value)) }

func (w *watch) faults() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.seen), func(fault string) bool {
		return slices.ContainsFunc(w.expected, func(text string) bool { return strings.Contains(fault, text) })
	})
}
