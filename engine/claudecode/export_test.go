package claudecode

import "dshnode/engine"

// AwaitExit blocks until an agent's program has ended.
func AwaitExit(a engine.Agent) { <-a.(*agent).program.exited }
