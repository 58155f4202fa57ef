package browser

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"
)

// namedRoles are those that mean nothing to a screen reader's user without a name, as JSON.
var namedRoles = []string{
	`"button"`, `"link"`, `"textbox"`, `"searchbox"`, `"combobox"`, `"checkbox"`, `"switch"`, `"slider"`, `"dialog"`, `"alertdialog"`, `"heading"`, `"image"`,
}

// Unnamed returns the role of each control, dialog, heading or image for which Chromium gives a screen reader no name.
func (tab *Tab) Unnamed() (roles []string) {
	tab.t.Helper()
	tab.check("read the accessibility tree", tab.chromium().do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		tree, err := cdp.Call(ctx, target, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{})
		if err != nil {
			return err
		}
		for _, n := range tree.Nodes {
			if !n.Ignored && n.Role != nil && slices.Contains(namedRoles, string(n.Role.Value)) && (n.Name == nil || string(n.Name.Value) == `""`) {
				roles = append(roles, string(n.Role.Value))
			}
		}
		return nil
	})))
	return roles
}
