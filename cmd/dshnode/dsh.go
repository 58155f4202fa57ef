package main

import (
	"context"
	"os"

	"dshnode/bridge/dsh"
	"dshnode/node/api"
)

// connectDSH installs the plugin, or with undo removes it.
func (a *app) connectDSH(ctx context.Context, undo bool) (dsh.Report, error) {
	home, err := dsh.FindHome(os.Getenv)
	if err != nil {
		return dsh.Report{}, err
	}
	if undo {
		return home.Uninstall()
	}
	report, err := home.Install(a.home)
	if _, absent := a.node.Status(ctx); api.CodeOf(absent) == api.NoNode && err == nil {
		report.Steps = append(report.Steps, "Start the node with `dshnode up --detach`. The plugin waits for it, and never starts one.")
	}
	return report, err
}
