package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// patience bounds every step. It is reached only by a test that fails.
const patience = time.Minute

// Tab is one page in a window of its own, which behaves as if it had the focus.
type Tab struct {
	t   testing.TB
	ctx context.Context
	watch
}

// Open opens an address in a new tab, which is closed when t ends. The tab may make requests only to
// the hosts that Open and Go were given.
func (b *Browser) Open(t testing.TB, address string) *Tab {
	t.Helper()
	tab := &Tab{t: t}
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(true), chromedp.WithListener(tab.observe))
	tab.ctx = ctx
	t.Cleanup(func() {
		faults := tab.faults() // before the closing breaks its connections
		cancel()
		for _, fault := range faults {
			t.Errorf("in the browser: %s", fault)
		}
	})
	tab.check("open a tab", chromedp.Do(ctx))
	command(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	tab.emulate(Look{})
	tab.Go(address)
	return tab
}

func (tab *Tab) check(what string, err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatalf("%s: %v", what, err)
	}
}

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (tab *Tab) do(what string, action chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	_, err := run(tab, action)
	tab.check(what, err)
}

func command[P, R any](tab *Tab, cmd cdp.Command[P, R], params P) {
	tab.t.Helper()
	tab.do(cmd.Method, chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, cmd, params)
		return err
	}))
}

// Go loads an address, as if it had been typed.
func (tab *Tab) Go(address string) {
	tab.t.Helper()
	tab.Allow(address)
	tab.do("go to "+address, chromedp.Navigate(address))
}

// Reload loads the page again.
func (tab *Tab) Reload() {
	tab.t.Helper()
	tab.do("reload", chromedp.Reload())
}

// Eval returns the value of a JavaScript expression, awaited. Each %s in it becomes the JSON of an argument.
func Eval[T any](tab *Tab, expression string, args ...any) T {
	tab.t.Helper()
	v, err := run(tab, chromedp.Evaluate[T](tab.script(expression, args), chromedp.EvalAwaitPromise))
	tab.check(expression, err)
	return v
}

func (tab *Tab) script(expression string, args []any) string {
	tab.t.Helper()
	quoted := make([]any, len(args))
	for i, arg := range args {
		raw, err := json.Marshal(arg)
		tab.check("encode an argument", err)
		quoted[i] = raw
	}
	return fmt.Sprintf(expression, quoted...)
}

// Until waits, across page loads too, for an expression as in Eval to be truthy.
func (tab *Tab) Until(expression string, args ...any) {
	tab.t.Helper()
	script := tab.script(expression, args)
	poll[bool](tab, script, "!!("+script+") || null")
}

// poll waits until the document has loaded and the script gives something other than null.
func poll[T any](tab *Tab, what, script string) T {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		v, err := run(tab, chromedp.Evaluate[*T]("document.readyState === 'complete' ? ("+script+") : null", chromedp.EvalAwaitPromise))
		if err == nil && v != nil {
			return *v
		}
		if time.Now().After(deadline) {
			shown, _ := run(tab, chromedp.Evaluate[string]("document.body.innerText"))
			tab.t.Fatalf("gave up waiting for %s (last error: %v). The page shows:\n%.3000s", what, err, shown)
		}
	}
}

// find is a script for the first visible element that matches a CSS selector and has a text.
func (tab *Tab) find(selector, text string) string {
	tab.t.Helper()
	return tab.script(`[...document.querySelectorAll(%s)].find(e => e.checkVisibility() && e.textContent.includes(%s))`, []any{selector, text})
}

// See waits for a visible element that matches a CSS selector and has this text in it.
func (tab *Tab) See(selector, text string) {
	tab.t.Helper()
	poll[bool](tab, fmt.Sprintf("%s with %q", selector, text), tab.find(selector, text)+" ? true : null")
}

// Gone waits until See would find nothing.
func (tab *Tab) Gone(selector, text string) {
	tab.t.Helper()
	poll[bool](tab, fmt.Sprintf("no %s with %q", selector, text), tab.find(selector, text)+" ? null : true")
}

// Click presses the mouse on what See finds, once that is enabled, at rest and not covered.
func (tab *Tab) Click(selector, text string) {
	tab.t.Helper()
	at := poll[struct{ X, Y float64 }](tab, fmt.Sprintf("a clickable %s with %q", selector, text), `(async e => {
		if (!e || e.disabled) return null;
		e.scrollIntoView({block: "nearest", behavior: "instant"});
		const middle = () => { const r = e.getBoundingClientRect(); return {X: r.x + r.width / 2, Y: r.y + r.height / 2}; };
		const was = middle();
		await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
		const {X, Y} = middle();
		return X === was.X && Y === was.Y && e.contains(document.elementFromPoint(X, Y)) ? was : null;
	})(`+tab.find(selector, text)+`)`)
	tab.do("click", chromedp.MouseClickXY(at.X, at.Y))
}

// Type gives an element the focus, and then is Press.
func (tab *Tab) Type(selector, keys string) {
	tab.t.Helper()
	poll[bool](tab, "the focus on "+selector, `(e => (e?.focus(), e === document.activeElement || null))(`+tab.find(selector, "")+`)`)
	tab.Press(keys)
}

// Press presses a key for each character: \r is Enter, \b Backspace, and chromedp/kb names the rest.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	for _, key := range keys {
		// The character goes with the key's descent, or a page could not prevent it from being typed.
		events := kb.Encode(key)
		down, character, up := *events[0], events[1], *events[len(events)-1]
		down.Text = character.Text
		command(tab, input.DispatchKeyEvent, down)
		command(tab, input.DispatchKeyEvent, up)
	}
}

// Paste inserts a text at the caret, all at once. It also ends a composition.
func (tab *Tab) Paste(text string) {
	tab.t.Helper()
	command(tab, input.InsertText, input.InsertTextParams{Text: text})
}

// Compose shows an input method's candidate at the caret, not yet confirmed.
func (tab *Tab) Compose(text string) {
	tab.t.Helper()
	command(tab, input.ImeSetComposition, input.ImeSetCompositionParams{Text: text})
}
