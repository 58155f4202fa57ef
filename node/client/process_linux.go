package client

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// inspect reads /proc/PID/stat, where the name is in brackets and may itself hold any character.
func inspect(pid int) (Process, bool) {
	const parentField, terminalField, startField = 1, 4, 19 // counted from the field after the name
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	from, to := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[to+1:]))
	if err != nil || from < 0 || to < from || len(fields) <= startField {
		return Process{}, false
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // start times count from the boot
	p := Process{PID: pid, Name: string(stat[from+1 : to]), started: fields[startField] + "." + string(bytes.TrimSpace(boot))}
	p.terminal, _ = strconv.ParseUint(fields[terminalField], 10, 64)
	p.parent, err = strconv.Atoi(fields[parentField])
	return p, err == nil
}
