package proc

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// watchdog waits for its stdin to end, which the kernel sees to however the node dies, and then
// kills its own group. Pdeathsig would miss grandchildren, and macOS lacks it. It is a shell script
// so that it needs no help from the binary that embeds the node.
//
// It ignores the signals that a program may send to its whole group, and prints a line once it does.
// It is told the program's pid because some, such as timeout, at once lead a group of their own.
const watchdog = `trap '' HUP INT QUIT PIPE ALRM TERM USR1 USR2 TSTP TTIN TTOU
echo
read -r pid && { read -r end; kill -s KILL -- "-$pid"; }
kill -s KILL 0`

// group is a process group that a watchdog leads. The watchdog comes first and the program joins it
// between fork and exec, so none of the program's code runs unwatched.
type group struct {
	leader   *exec.Cmd
	lifeline io.WriteCloser
	program  int // its pid, once it has started
}

func newGroup() (*group, error) {
	g := &group{leader: &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", watchdog, "dshnode-watchdog"},
		Dir: "/", Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}}
	ready, err := g.leader.StdoutPipe()
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	defer ready.Close()
	if g.lifeline, err = g.leader.StdinPipe(); err == nil {
		err = g.leader.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		g.kill()
		return nil, fmt.Errorf("wait for the watchdog: %w", err)
	}
	return g, nil
}

func (g *group) start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		return err
	}
	g.program = cmd.Process.Pid
	fmt.Fprintln(g.lifeline, g.program) // fails only if the program has already killed its group
	return nil
}

// signal ignores failure, which means that nobody is left to signal.
func (g *group) signal(sig syscall.Signal) {
	if g.program != 0 {
		_ = syscall.Kill(-g.program, sig)
	}
	_ = syscall.Kill(-g.leader.Process.Pid, sig)
}

// kill reaps the watchdog last: until then the group's id can't pass to another process.
func (g *group) kill() {
	g.signal(syscall.SIGKILL)
	_ = g.leader.Wait() // always reports the kill
}
