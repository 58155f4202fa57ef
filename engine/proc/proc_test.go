package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// TestMain lets the test binary play the programs that a shell can't.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "play" {
		goleak.VerifyTestMain(m)
	}
	switch args := os.Args[3:]; os.Args[2] {
	case "node": // starts args, and passes their output on until it is killed
		p, err := Start(Program{Command: args, Dir: "/", Env: os.Environ()})
		if err != nil {
			panic(err)
		}
		_, _ = io.Copy(os.Stdout, p.Stdout)
	case "leader": // becomes args, in a new group
		panic(errors.Join(syscall.Setpgid(0, 0), syscall.Exec(args[0], args, os.Environ())))
	}
}

func sh(script string) []string { return []string{"/bin/sh", "-c", script} }

func play(role string, command []string) []string {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return append([]string{self, "play", role}, command...)
}

func start(t *testing.T, command []string) *Process {
	t.Helper()
	p, err := Start(Program{Command: command, Dir: t.TempDir(), Env: os.Environ()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	all, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(all)
}

// readPids reads one line of process ids.
func readPids(t *testing.T, r io.Reader) (pids []int) {
	t.Helper()
	line, err := bufio.NewReader(r).ReadString('\n')
	for field := range strings.FieldsSeq(line) {
		pid, bad := strconv.Atoi(field)
		pids, err = append(pids, pid), errors.Join(err, bad)
	}
	if err != nil || len(pids) == 0 {
		t.Fatalf("read %q: %v", line, err)
	}
	return pids
}

// alive doesn't count a zombie: a container may have no init to reap orphans.
func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func awaitDeath(t *testing.T, pids []int) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for _, pid := range pids {
		for ; alive(pid); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("process %d is still running", pid)
			}
		}
	}
}

// families are programs that print their own pid and a child's, and then wait.
func families() map[string][]string {
	const family = `sleep 100 & echo $$ $!; wait`
	return map[string][]string{
		"plain":             sh(family),
		"ignores SIGTERM":   sh(`trap '' TERM; ` + family),
		"signals its group": sh(`trap '' TERM HUP INT; kill 0; kill -HUP 0; kill -INT 0; ` + family),
		"leads a new group": play("leader", sh(family)),
	}
}

func TestCloseEndsTheWholeGroup(t *testing.T) {
	for name, command := range families() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, command)
			pids := readPids(t, p.Stdout)
			p.Close()
			awaitDeath(t, pids)
		})
	}
}

func TestTheGroupDiesWithAKilledNode(t *testing.T) {
	for name, command := range families() {
		t.Run(name, func(t *testing.T) {
			args := play("node", command)
			node := exec.Command(args[0], args[1:]...)
			out, err := node.StdoutPipe()
			if err = errors.Join(err, node.Start()); err != nil {
				t.Fatal(err)
			}
			pids := readPids(t, out)
			if !alive(pids[1]) {
				t.Error("the child ended before the node did")
			}
			if err := node.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			_ = node.Wait()
			awaitDeath(t, pids)
		})
	}
}

func TestExitEndsTheWholeGroup(t *testing.T) {
	p := start(t, sh(`sleep 100 & echo $!; exit 7`))
	var exit *exec.ExitError
	if err := p.Wait(); !errors.As(err, &exit) || exit.ExitCode() != 7 {
		t.Fatalf("Wait = %v, want status 7", err)
	}
	awaitDeath(t, readPids(t, p.Stdout))
}

func TestStopAsksFirst(t *testing.T) {
	p := start(t, sh(`trap 'echo tidied; exit' TERM; sleep 100 & echo $$; wait`))
	readPids(t, p.Stdout)
	p.Stop()
	if got := readAll(t, p.Stdout); got != "tidied\n" {
		t.Errorf("after Stop the program wrote %q", got)
	}
}

func TestADaemonHoldingThePipesBlocksNothing(t *testing.T) {
	// The daemon says that it has left the group through a FIFO, and only then does the program exit.
	daemon := play("leader", sh(`echo $$ > left; exec sleep 100`))
	p := start(t, append(sh(`mkfifo left; exec 3<&0; "$0" "$@" <&3 & cat left >&2; printf last`), daemon...))
	pid := readPids(t, p.Stderr)[0]
	defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
	if _, err := p.Stdin.Write(make([]byte, 2*maxPipe)); err == nil {
		t.Error("a write that nobody read succeeded")
	}
	if err := p.Wait(); err != nil {
		t.Fatal(err)
	}
	if got := readAll(t, p.Stdout); got != "last" || !alive(pid) {
		t.Errorf("read %q; the daemon is alive: %v", got, alive(pid))
	}
}

func TestAConversationOverPipes(t *testing.T) {
	p := start(t, []string{"cat"})
	for i := range 3 {
		fmt.Fprintln(p.Stdin, i)
		if got := readPids(t, p.Stdout)[0]; got != i {
			t.Fatalf("sent %d and got %d", i, got)
		}
	}
	if err := errors.Join(p.Stdin.Close(), p.Wait()); err != nil {
		t.Fatal(err)
	}
}

func TestCommandsResolveInTheProgramsOwnFolderAndPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my 项目")
	if err := errors.Join(
		os.MkdirAll(dir+"/bin/folder", 0o700),
		os.WriteFile(dir+"/bin/tool", []byte("#!/bin/sh\nprintf found"), 0o700),
		os.WriteFile(dir+"/bin/notes", nil, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, path string
		want       error
	}{
		{"./bin/tool", "", nil},
		{"bin/tool", "", nil},
		{dir + "/bin/tool", "", nil},
		{"tool", "/missing:" + dir + "/bin", nil},
		{"tool", "bin", nil},
		{"sh", "bin", exec.ErrNotFound},
		{"folder", "bin", exec.ErrNotFound},
		{"", "bin", exec.ErrNotFound},
		{"./tool", "bin", fs.ErrNotExist},
		{"bin/notes", "", fs.ErrPermission},
	} {
		p, err := Start(Program{Command: []string{c.name}, Dir: dir, Env: []string{"PATH=/bin", "PATH=" + c.path}})
		if !errors.Is(err, c.want) {
			t.Errorf("%q with PATH %q: %v, want %v", c.name, c.path, err, c.want)
		}
		if err == nil {
			if got := readAll(t, p.Stdout); got != "found" {
				t.Errorf("%q with PATH %q printed %q", c.name, c.path, got)
			}
			p.Close()
		}
	}
}
