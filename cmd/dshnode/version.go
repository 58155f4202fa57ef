package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"dshnode/node/api"
)

// build is what the go command stamped into a binary. A release adds nothing to that, so it and
// `go install` say the same of the same commit.
type build struct {
	Version  string `json:"version"` // the tag, or else Go's pseudo-version
	Commit   string `json:"commit"`
	Date     string `json:"date"` // of the commit, so that building it again gives the same binary
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	return buildOf(info)
}

func buildOf(info *debug.BuildInfo) build {
	b := build{Version: info.Main.Version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if !semver.IsValid(b.Version) {
		b.Version = "dev"
	}
	for _, s := range info.Settings {
		switch s.Key {
		case "vcs.revision":
			b.Commit = s.Value
		case "vcs.time":
			b.Date = s.Value
		}
	}
	return b
}

func buildVersion() string { return thisBuild().Version }

const restartNode = "restart the node: `dshnode down`, then `dshnode up --detach`"

// olderNodeWarning returns a warning if the node is older than this program. It is empty if the node
// already warns of that, which it does only when its own executable was replaced.
func olderNodeWarning(s api.Status, mine string) string {
	noticed := slices.ContainsFunc(s.Warnings, func(w string) bool { return strings.HasPrefix(w, "version: ") })
	if noticed || !semver.IsValid(s.Version) || semver.Compare(s.Version, mine) >= 0 {
		return ""
	}
	return fmt.Sprintf("the running node is %s, which is older than this program, %s", s.Version, mine)
}

func (a *app) version() command {
	return command{
		use:     "version",
		short:   "Print this program's version, and what it was built from.",
		long:    "A running node may be of another version, which `dshnode status` shows. In JSON, commit and\ndate are empty if Go recorded none.",
		example: "dshnode version",
		prints:  build{},
		pass:    ignoresPass,
		run: func(context.Context, []string) error {
			b := thisBuild()
			a.result(b, func() {
				a.out.table(
					row{dim("dshnode"), b.Version},
					row{dim("commit"), cmp.Or(b.Commit, "unknown: built outside a Git checkout, or with -buildvcs=false")},
					row{dim("date"), cmp.Or(b.Date, "unknown")},
					row{dim("go"), b.Go},
					row{dim("platform"), b.Platform},
				)
			})
			return nil
		},
	}
}
