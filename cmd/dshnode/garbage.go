package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage may gather between two collections.
const headroom = 24 << 20

// boundGarbage stops the collector from letting a large heap double, unless the user has set GOGC. Most
// of a busy node's heap is Badger's buffers, which hold no pointers and so cost it nothing.
func boundGarbage() {
	if os.Getenv("GOGC") == "" {
		afterEachCollection(func() {
			sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
			metrics.Read(sizes)
			debug.SetGCPercent(gcPercent(sizes[0].Value.Uint64(), sizes[1].Value.Uint64()))
		})
	}
}

// gcPercent lets the part of the heap that must be scanned double, as the collector does by default.
func gcPercent(live, scanned uint64) int {
	return int(min(max(100*max(headroom, scanned)/(live+1), 5), 100))
}

func afterEachCollection(fn func()) {
	runtime.AddCleanup(new(*int), func(fn func()) { fn(); afterEachCollection(fn) }, fn)
}
