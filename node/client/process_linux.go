package client

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

func inspect(pid int) (Process, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	p, ok := parseStat(stat)
	if err != nil || !ok {
		return Process{}, false
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // start times count from the boot
	p.PID, p.started = pid, p.started+"."+string(bytes.TrimSpace(boot))
	return p, true
}

// parseStat reads /proc/PID/stat, where the name is in brackets and may itself hold any character.
func parseStat(stat []byte) (Process, bool) {
	const parentField, terminalField, startField = 1, 4, 19 // counted from the field after the name
	from, to := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[to+1:]))
	if from < 0 || to < from || len(fields) <= startField {
		return Process{}, false
	}
	p := Process{Name: string(stat[from+1 : to]), started: fields[startField]}
	p.terminal, _ = strconv.ParseUint(fields[terminalField], 10, 64)
	var err error
	p.parent, err = strconv.Atoi(fields[parentField])
	return p, err == nil
}
