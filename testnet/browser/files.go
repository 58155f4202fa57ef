package browser

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// Choose clicks a button that opens the browser's file chooser, and picks these files there.
func (tab *Tab) Choose(selector string, paths ...string) {
	tab.t.Helper()
	command(tab, page.SetInterceptFileChooserDialog, page.SetInterceptFileChooserDialogParams{Enabled: true})
	tab.Until(`(window.chooser = null, addEventListener("click", e => e.target.type === "file" && (window.chooser = e.target)), true)`)
	tab.Click(selector, "")
	tab.Until("window.chooser")
	tab.check("choose files", tab.chromium().do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		found, err := cdp.Call(ctx, target, runtime.Evaluate, runtime.EvaluateParams{Expression: "window.chooser"})
		if err == nil {
			_, err = cdp.Call(ctx, target, dom.SetFileInputFiles, dom.SetFileInputFilesParams{Files: paths, ObjectID: found.Result.ObjectID})
		}
		return err
	})))
}

// Drop drags files from the desktop onto an element.
func (tab *Tab) Drop(selector string, paths ...string) {
	tab.t.Helper()
	const copying = 1
	at, data := tab.Aim(selector, ""), &input.DragData{Items: []*input.DragDataItem{}, Files: paths, DragOperationsMask: copying}
	for _, step := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		command(tab, input.DispatchDragEvent, input.DispatchDragEventParams{Type: step, X: at.X, Y: at.Y, Data: data})
	}
}

// PasteFile gives what has the focus the event of a pasted file. It leaves the clipboard, which all tabs share, alone.
func (tab *Tab) PasteFile(name string, content []byte) {
	tab.t.Helper()
	tab.Until(`(clipboardData => {
		clipboardData.items.add(new File([Uint8Array.from(atob(%s), c => c.charCodeAt(0))], %s));
		document.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
		return true;
	})(new DataTransfer())`, content, name)
}
