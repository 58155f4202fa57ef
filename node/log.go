package node

import (
	"github.com/rs/zerolog"

	"dshnode/weave"
)

// RouteLogs sends libp2p's logs to log. That setting belongs to the whole process, so a program
// calls it once, before it starts any node.
func RouteLogs(log zerolog.Logger) { weave.RouteLogs(log) }
