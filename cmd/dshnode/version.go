package main

import (
	"context"
	"runtime"
	"runtime/debug"
)

// buildVersion is the tag or commit that the go command stamped into the binary.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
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
