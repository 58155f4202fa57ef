package procs

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// CapMemory kills the running node, and fails the test, if its anonymous resident memory ever passes
// limit bytes. The store's mapped files are not counted, since the kernel takes those back at will.
// The peak is logged when the test ends. It needs Linux.
func (n *Node) CapMemory(limit int64) {
	n.t.Helper()
	process, peak := n.process, int64(0)
	_, err := anonymousMemory(process.Pid)
	n.must(err)
	var watching sync.WaitGroup
	watching.Go(func() {
		for n.t.Context().Err() == nil {
			now, err := anonymousMemory(process.Pid)
			if err != nil { // it has ended, which Stop and Kill judge
				return
			}
			if peak = max(peak, now); peak > limit {
				n.t.Errorf("%s passed its cap of %d MiB, and is killed", n.Name, limit>>20)
				_ = process.Kill()
				return
			}
			time.Sleep(2 * time.Millisecond)
		}
	})
	n.t.Cleanup(func() {
		watching.Wait()
		n.t.Logf("%s peaked at %d MiB, under a cap of %d", n.Name, peak>>20, limit>>20)
	})
}

// WatchMemory returns a function that says by how many bytes the node's resident memory has risen since, at its
// highest. The kernel keeps that mark, so no short peak is missed. It needs Linux.
func (n *Node) WatchMemory() (rise func() int64) {
	n.t.Helper()
	const resetPeak = "5"
	n.must(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", n.PID()), []byte(resetPeak), 0))
	peak := func() int64 {
		bytes, err := memoryField(n.PID(), "VmHWM")
		n.must(err)
		return bytes
	}
	before := peak()
	return func() int64 { return peak() - before }
}

func anonymousMemory(pid int) (int64, error) { return memoryField(pid, "RssAnon") }

func memoryField(pid int, name string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kiB int64
	_, field, _ := strings.Cut(string(status), name+":")
	_, err = fmt.Sscan(field, &kiB)
	return kiB << 10, err
}
