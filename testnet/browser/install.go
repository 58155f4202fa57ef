package browser

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// Installable fails the test unless Chromium would add the page to a home screen. It returns the address
// that the icon would open.
func (tab *Tab) Installable() string {
	tab.t.Helper()
	var start string
	tab.check("ask whether it can be installed", tab.chromium().do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		obstacles, err := cdp.Call(ctx, target, page.GetInstallabilityErrors, cdp.Empty{})
		if err != nil {
			return err
		}
		for _, obstacle := range obstacles.InstallabilityErrors {
			tab.t.Errorf("the page can't be installed: %s", obstacle.ErrorID)
		}
		app, err := cdp.Call(ctx, target, page.GetAppManifest, page.GetAppManifestParams{})
		if err == nil {
			start = app.Manifest.StartURL
		}
		return err
	})))
	return start
}
