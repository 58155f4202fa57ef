package main

import (
	"testing"

	"dshnode/node/api"
)

func TestOnlyAnOlderNodeIsCalledOlder(t *testing.T) {
	for _, c := range []struct {
		node, mine string
		warnings   []string
		older      bool
	}{
		{"v0.9.0", "v0.10.0", nil, true},
		{"v0.0.0-20260101000000-ffffffffffff", "v0.0.0-20260102000000-000000000000+dirty", nil, true},
		{"v0.10.0", "v0.9.0", nil, false},
		{"v1.0.0", "v1.0.0", nil, false},
		{"dev", "v1.0.0", nil, false},
		{"v1.0.0", "dev", nil, false},
		{"v0.9.0", "v0.10.0", []string{"version: it has said so itself"}, false},
	} {
		if got := olderNode(api.Status{Version: c.node, Warnings: c.warnings}, c.mine); (got != "") != c.older {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
