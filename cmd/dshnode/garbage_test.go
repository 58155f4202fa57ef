package main

import (
	"runtime"
	"sync/atomic"
	"testing"
)

func TestOnlyAHeapOfLargeBuffersIsCollectedSooner(t *testing.T) {
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 100}, {20 << 20, 1 << 20, 100}, {100 << 20, 1 << 20, 23}, {1 << 30, 1 << 30, 99}, {4 << 30, 0, 5}} {
		if got := gcPercent(c.live, c.scanned); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	var calls atomic.Int32
	afterEachCollection(func() { calls.Add(1) })
	for cycles := 0; calls.Load() < 3; cycles++ {
		if runtime.GC(); cycles == 10_000 {
			t.Fatalf("%d calls after %d collections", calls.Load(), cycles)
		}
	}
}
