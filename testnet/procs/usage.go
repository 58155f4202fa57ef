package procs

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a node's process has taken, without the programs that it ran.
type Usage struct {
	CPU      time.Duration // since it started
	Resident int           // bytes now, with the pages of the files that it has mapped
}

// Usage returns zero for a node that is stopped.
func (n *Node) Usage() Usage {
	n.t.Helper()
	if n.process == nil {
		return Usage{}
	}
	// This is the id that clock_getcpuclockid(3) gives on Linux. /proc counts only in hundredths of a second.
	const scheduled = 2
	var cpu unix.Timespec
	n.must(unix.ClockGettime(int32(^n.PID()<<3|scheduled), &cpu))
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", n.PID()))
	n.must(err)
	var mapped, resident int
	_, err = fmt.Sscan(string(statm), &mapped, &resident)
	n.must(err)
	return Usage{CPU: time.Duration(cpu.Nano()), Resident: resident * os.Getpagesize()}
}
