package main

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"dshnode/node/api"
)

func (a *app) web() command {
	var (
		printOnly, listing bool
		origin, shutOut    string
	)
	return command{
		use:   "web",
		short: "Open the node's page in a browser.",
		long: `It prints an address that works once, within 10 minutes. On a terminal it also opens that address,
with $BROWSER or else the desktop's browser. If no node is running, it starts one. An agent is refused.

For a phone, have a proxy of your own present the page over HTTPS, and list its address under
page.origins in config.yaml. --origin then prints an address there, and its QR code on stderr.`,
		example: `dshnode web
dshnode web --print                              # for another browser
dshnode web --origin https://node.example.com    # for a phone
dshnode web --list                               # the browsers that have been let in
dshnode web --shut-out ID`,
		prints: byCase{"": api.PageAddress{}, "with --list": []api.Browser{}, "with --shut-out": api.Browser{}},
		flags: func(f *pflag.FlagSet) {
			f.BoolVar(&printOnly, "print", false, "only print the address")
			f.StringVar(&origin, "origin", "", "print the address at this `URL` of page.origins, with a QR code")
			f.BoolVar(&listing, "list", false, "list the browsers that have been let in")
			f.StringVar(&shutOut, "shut-out", "", "shut this `BROWSER` out for good, its open tabs included")
		},
		run: func(ctx context.Context, _ []string) error {
			switch opening := printOnly || origin != ""; {
			case listing && shutOut != "", opening && (listing || shutOut != ""):
				return api.Errorf(api.Usage, "--list and --shut-out take no other flag of web; run each alone")
			case listing:
				return a.listBrowsers(ctx)
			case shutOut != "":
				b, err := a.node.ShutOut(ctx, shutOut)
				return a.confirm(b, err, "Shut out %s %s.", bold(b.Name), dim("("+b.ID+")"))
			}
			return a.openPage(ctx, origin, printOnly)
		},
	}
}

func (a *app) openPage(ctx context.Context, origin string, printOnly bool) error {
	if err := a.ensureNode(ctx); err != nil {
		return err
	}
	address, err := a.node.NewPageAddressAt(ctx, origin)
	if err := a.confirm(address, err, "%s", address.URL); err != nil {
		return err
	}
	within := roundDuration(time.Until(address.ExpiresAt).Round(time.Minute))
	if origin != "" {
		rows, err := qrCode(address.URL)
		for _, row := range rows {
			a.note("%s", row)
		}
		a.note("Scan it or open it within %s. It works once, and gives whoever has it all of your rights here.", within)
		return err
	}
	// A script that reads the address needs it unspent.
	if program := browserProgram(); program != "" && a.out.terminal && !a.json && !printOnly {
		browser := exec.Command(program, address.URL)
		browser.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it outlives this terminal
		if err = browser.Start(); err == nil {
			a.note("Opening it in your browser. The address works once.")
			return nil
		}
		a.warn(err.Error())
	}
	a.note("Open it in a browser on this machine within %s. It works once.", within)
	return nil
}

func (a *app) listBrowsers(ctx context.Context) error {
	browsers, err := a.node.Browsers(ctx)
	if err != nil {
		return err
	}
	list(a, browsers, "No browser has been let in. Let one in: dshnode web", "ID,BROWSER,AT,LET IN,LAST USED", func(b api.Browser) row {
		return row{b.ID, b.Name, cmp.Or(b.Origin, "loopback"), ago(b.AdmittedAt), ago(b.LastSeen)}
	})
	return nil
}

// browserProgram names the program that opens an address, or is empty where there is no desktop.
func browserProgram() string {
	switch {
	case os.Getenv("BROWSER") != "":
		return os.Getenv("BROWSER")
	case runtime.GOOS == "darwin":
		return "open"
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		return "xdg-open"
	}
	return ""
}
