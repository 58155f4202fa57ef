package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// namespace is a network namespace that one thread of this process keeps alive. What that thread
// starts is born inside it, and dies with the thread.
type namespace struct {
	lab    *Lab
	thread int
	work   chan func()
}

func (l *Lab) newNamespace() *namespace {
	l.t.Helper()
	ns, entered := &namespace{lab: l, work: make(chan func())}, make(chan error)
	go ns.serve(entered)
	l.must(<-entered)
	l.t.Cleanup(func() { close(ns.work) })
	ns.set("ipv6/conf/default/accept_dad", "0") // or an address is useless for its first second
	ns.ip("link set lo up")
	return ns
}

// serve never unlocks a thread that has entered, so the runtime ends it rather than reuse it.
func (ns *namespace) serve(entered chan<- error) {
	runtime.LockOSThread()
	if ns.thread = threadID(); ns.thread == os.Getpid() {
		// The main thread can't be ended. Holding it makes the next attempt land on another.
		defer runtime.UnlockOSThread()
		other := make(chan error)
		go ns.serve(other)
		entered <- <-other
		return
	}
	err := leaveNetwork()
	if entered <- err; err == nil {
		for job := range ns.work {
			job()
		}
	}
}

// do runs job inside the namespace.
func (ns *namespace) do(job func() error) error {
	done := make(chan error)
	ns.work <- func() { done <- job() }
	return <-done
}

func (ns *namespace) start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = diesWithThread()
	return ns.do(cmd.Start)
}

// output runs cmd to its end. An error includes its stderr.
func (ns *namespace) output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := ns.start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return stdout.String(), err
}

func (ns *namespace) script(script, tool string, args ...string) string {
	ns.lab.t.Helper()
	cmd := exec.Command(tool, args...)
	cmd.Stdin = strings.NewReader(script + "\n")
	out, err := ns.output(cmd)
	if err != nil {
		ns.lab.t.Fatalf("%v\nin:\n%s", err, script)
	}
	return out
}

// ip runs commands of iproute2, one a line.
func (ns *namespace) ip(format string, args ...any) {
	ns.lab.t.Helper()
	ns.script(fmt.Sprintf(format, args...), "ip", "-batch", "-")
}

// nft runs a script of nftables, and returns what it lists as JSON.
func (ns *namespace) nft(format string, args ...any) string {
	ns.lab.t.Helper()
	return ns.script("", "nft", "--json", "--numeric", fmt.Sprintf(format, args...))
}

// set changes one of the namespace's own kernel settings.
func (ns *namespace) set(name, value string) {
	ns.lab.t.Helper()
	ns.lab.must(ns.do(func() error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) }))
}

// cable joins ns to other, where its end is called far, and returns the name of the end in ns.
// Without segmentation offload, what crosses it is single packets, as on a wire.
func (ns *namespace) cable(other *namespace, far string) (near string) {
	ns.lab.t.Helper()
	ns.lab.cables++
	near = fmt.Sprint("port", ns.lab.cables)
	ns.ip("link add name %s up gso_max_segs 1 type veth peer name %s gso_max_segs 1 netns %d", near, far, other.thread)
	return near
}
