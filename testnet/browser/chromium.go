package browser

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/v1"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func startChromium(t testing.TB, more ...chromedp.ExecAllocatorOption) *Browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium on PATH")
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // its sandbox won't start as root
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+ProxyHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	}, more)
	// Not the test's context, which ends before the tabs have been closed.
	ctx, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, cancel := chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start %s: %v", program, err)
	}
	return &Browser{func(tab *Tab) window { return openChromium(ctx, tab) }}
}

// chromium is a window of Chromium's.
type chromium struct{ ctx context.Context }

func openChromium(browser context.Context, tab *Tab) chromium {
	tab.t.Helper()
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewWindow(true), chromedp.WithListener(tab.observe), chromedp.WithListener(noteUse))
	tab.t.Cleanup(func() {
		faults := tab.faults() // before the closing breaks its connections
		cancel()
		for _, fault := range faults {
			tab.t.Errorf("in the browser: %s", fault)
		}
	})
	tab.check("open a tab", chromedp.Do(ctx))
	tab.window = chromium{ctx}
	command(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	tab.emulate(Look{})
	tab.recordUse()
	return chromium{ctx}
}

func run[T any](c chromium, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (c chromium) do(action chromedp.Action[chromedp.Void]) error {
	_, err := run(c, action)
	return err
}

func call[P, R any](c chromium, cmd cdp.Command[P, R], params P) error {
	return c.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, cmd, params)
		return err
	}))
}

// chromium returns the tab's window, for a step that Firefox can't take.
func (tab *Tab) chromium() chromium {
	tab.t.Helper()
	c, ok := tab.window.(chromium)
	if !ok {
		tab.t.Skip("needs Chromium")
	}
	return c
}

func command[P, R any](tab *Tab, cmd cdp.Command[P, R], params P) {
	tab.t.Helper()
	tab.check(cmd.Method, call(tab.chromium(), cmd, params))
}

func (c chromium) evaluate(expression string) (json.RawMessage, error) {
	value, err := run(c, chromedp.Evaluate[string](
		"(async () => JSON.stringify(await ("+expression+")) ?? 'null')()", chromedp.EvalAwaitPromise))
	return json.RawMessage(value), err
}

func (c chromium) navigate(address string) error { return c.do(chromedp.Navigate(address)) }

func (c chromium) reload() error { return c.do(chromedp.Reload()) }

func (c chromium) click(at Point, nth int) error {
	return c.do(chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(nth)))
}

func (c chromium) press(key rune) error {
	// The character goes with the key's descent, or a page could not prevent it from being typed.
	events := kb.Encode(key)
	down, character, up := *events[0], events[1], *events[len(events)-1]
	down.Text = character.Text
	if err := call(c, input.DispatchKeyEvent, down); err != nil {
		return err
	}
	return call(c, input.DispatchKeyEvent, up)
}

func (c chromium) paste(text string) error {
	return call(c, input.InsertText, input.InsertTextParams{Text: text})
}

// Compose shows an input method's candidate at the caret, not yet confirmed.
func (tab *Tab) Compose(text string) {
	tab.t.Helper()
	command(tab, input.ImeSetComposition, input.ImeSetCompositionParams{Text: text})
}
