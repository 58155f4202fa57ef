package client

import (
	"strconv"

	"golang.org/x/sys/unix"
)

func inspect(pid int) (Process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Process{}, false
	}
	return Process{
		PID: pid, Name: unix.ByteSliceToString(info.Proc.P_comm[:]), parent: int(info.Eproc.Ppid),
		started: strconv.FormatInt(info.Proc.P_starttime.Nano(), 10), terminal: uint64(max(info.Eproc.Tdev, 0)),
	}, true
}
