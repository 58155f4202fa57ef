package weave

import (
	"context"
	"io"

	"dshnode/node/api"
	"dshnode/node/peercall"
)

// HandleFetch implements peercall.Fetcher.
func (*Weave) HandleFetch(string, peercall.Source) {}

// Fetch implements peercall.Fetcher.
func (*Weave) Fetch(context.Context, string, string, any, io.Writer) error {
	return api.Errorf(api.Unreachable, "not built yet")
}
