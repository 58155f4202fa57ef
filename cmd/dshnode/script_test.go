package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"dshnode/node/client"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"dshnode": main, "terminal": onTerminal})
}

// patience is how long a condition may take on a busy machine before the script fails.
const patience = time.Minute

// TestScripts runs testdata/*.txtar against real processes. To testscript's commands they add:
//
//	a$ PROGRAM ARG...        run it with the home $WORK/a, which later commands keep; b$ and c$ likewise
//	exit N                   the last of those ended with this code
//	until REGEXP PROGRAM...  run it until its stdout matches
//	capture VAR REGEXP       set VAR to the first group that matches in stdout
//	signal KILL|TERM|INT     send it to the current home's node, and wait until that has ended
//	gone FILE                wait until the process whose id is in FILE has ended
//	model COMMAND...         script a model that does a task by running COMMAND
//	repeat FILE N TEXT       write N copies of TEXT, which may have Go's escapes
//
// The program `terminal` runs its arguments on a terminal of 60 columns, and types its stdin there.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
			env.Setenv(envHome, filepath.Join(env.WorkDir, "a"))
			env.Defer(func() { stopNodes(t, env.WorkDir) })
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"a$": shell("a"), "b$": shell("b"), "c$": shell("c"), "model": workerModel(t),
			"exit": checkExit, "until": until, "capture": capture, "signal": signalNode, "gone": gone, "repeat": repeat,
		},
	})
}

// stopNodes ends the nodes that a script has left, however the script ended.
func stopNodes(t *testing.T, work string) {
	_ = filepath.WalkDir(work, func(path string, _ os.DirEntry, _ error) error {
		if filepath.Base(path) == client.SocketFile {
			if pid, err := nodePID(filepath.Dir(path)); err == nil && !end(pid, syscall.SIGTERM) {
				t.Errorf("the node in %s did not stop when asked", path)
				end(pid, syscall.SIGKILL)
			}
		}
		return nil
	})
	_ = filepath.WalkDir(work, func(path string, _ os.DirEntry, _ error) error {
		if filepath.Base(path) != logFile {
			return nil
		}
		if log, _ := os.ReadFile(path); regexp.MustCompile(`DATA RACE|(?m)^panic:`).Match(log) {
			t.Errorf("%s:\n%s", path, log)
		}
		return nil
	})
}

func nodePID(home string) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	node := client.New(home, "")
	defer node.Close()
	status, err := node.Status(ctx)
	return status.PID, err
}

func eventually(holds func() bool) bool {
	// The pauses grow, because a script's log has every attempt.
	for start := time.Now(); time.Since(start) < patience; time.Sleep(20*time.Millisecond + time.Since(start)/10) {
		if holds() {
			return true
		}
	}
	return false
}

func end(pid int, sig syscall.Signal) bool {
	_ = syscall.Kill(pid, sig)
	return eventually(func() bool { return ended(pid) })
}

// ended counts a zombie whose threads have all gone, since nothing may reap orphans in a container.
func ended(pid int) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	zombie := strings.Contains(string(status), "State:\tZ") && strings.Contains(string(status), "Threads:\t1\n")
	return zombie || syscall.Kill(pid, 0) != nil
}

func shell(home string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		ts.Setenv(envHome, filepath.Join(ts.Getenv("WORK"), home))
		code, err := 0, ts.Exec(args[0], args[1:]...)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			code = exit.ExitCode()
		} else {
			ts.Check(err)
		}
		ts.Setenv("EXIT", strconv.Itoa(code))
		if neg == (code == 0) {
			ts.Fatalf("unexpected exit code %d", code)
		}
		if args[0] == "dshnode" && asksForJSON(args) {
			ts.Check(checkDeclaredJSON(args[1:], ts.ReadFile("stdout")))
		}
	}
}

func checkExit(ts *testscript.TestScript, _ bool, args []string) {
	if got := ts.Getenv("EXIT"); got != args[0] {
		ts.Fatalf("the exit code was %s", got)
	}
}

func until(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile("(?m)" + args[0])
	if home, ok := strings.CutSuffix(args[1], "$"); ok {
		ts.Setenv(envHome, filepath.Join(ts.Getenv("WORK"), home))
		args = args[1:]
	}
	if !eventually(func() bool { return ts.Exec(args[1], args[2:]...) == nil && want.MatchString(ts.ReadFile("stdout")) }) {
		ts.Fatalf("stdout never matched %s", want)
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func signalNode(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := nodePID(ts.Getenv(envHome))
	ts.Check(err)
	if !end(pid, map[string]syscall.Signal{"KILL": syscall.SIGKILL, "TERM": syscall.SIGTERM, "INT": syscall.SIGINT}[args[0]]) {
		ts.Fatalf("the node is still running")
	}
}

func gone(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	if !eventually(func() bool { return ended(pid) }) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		ts.Fatalf("process %d was still running", pid)
	}
}

func repeat(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	piece, err := strconv.Unquote(`"` + args[2] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Repeat(piece, n)), 0o600))
}

func onTerminal() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 60})
	if err != nil {
		panic(err)
	}
	go func() { _, _ = io.Copy(tty, os.Stdin) }() // what a person types
	_, _ = io.Copy(os.Stdout, tty)                // a terminal ends with an error
	_ = cmd.Wait()
	os.Exit(cmd.ProcessState.ExitCode())
}
