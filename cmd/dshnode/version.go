package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"dshnode/node/api"
)

// buildVersion is the tag or commit that the go command stamped into the binary.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

const restartNode = "restart the node: `dshnode down`, then `dshnode up --detach`"

// olderNode says so if a node is older than this program. The node itself notices only when its own
// file is replaced, and then nothing is added.
func olderNode(s api.Status, mine string) string {
	noticed := slices.ContainsFunc(s.Warnings, func(w string) bool { return strings.HasPrefix(w, "version: ") })
	if noticed || !semver.IsValid(s.Version) || semver.Compare(s.Version, mine) >= 0 {
		return ""
	}
	return fmt.Sprintf("the running node is %s, which is older than this program, %s", s.Version, mine)
}

func (a *app) version() command {
	return command{
		use:     "version",
		short:   "Print this program's version.",
		long:    "A running node may be of another version, which `dshnode status` shows.",
		example: "dshnode version",
		run: func(context.Context, []string) error {
			version, platform := buildVersion(), runtime.GOOS+"/"+runtime.GOARCH
			facts := map[string]string{"version": version, "go": runtime.Version(), "platform": platform}
			return a.confirm(facts, nil, "dshnode %s (%s, %s)", version, runtime.Version(), platform)
		},
	}
}
