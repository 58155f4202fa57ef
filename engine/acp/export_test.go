package acp

import (
	"time"

	"dshnode/engine"
)

// WithPatience returns a shipped engine that waits no longer than this for a program that sleeps.
func WithPatience(e engine.Engine, patience time.Duration) engine.Engine {
	d := e.(shipped).driver
	d.patience = patience
	return d
}
