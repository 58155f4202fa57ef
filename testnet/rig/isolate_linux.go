package rig

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Isolate runs the test binary again in a network namespace that has only loopback, and exits with
// its status. It returns in that copy, and also where there is no right to make a namespace, so
// that other tests still run. Call it in TestMain, before m.Run.
func Isolate() {
	if os.Getenv(scratchVariable) != "" {
		if err := raiseLoopback(); err != nil {
			log.Fatalf("rig: bring up loopback: %v", err)
		}
		return
	}
	var exit *exec.ExitError
	switch err := rerun(); {
	case err == nil:
		os.Exit(0)
	case errors.As(err, &exit):
		os.Exit(max(exit.ExitCode(), 1))
	case !errors.Is(err, syscall.EPERM):
		log.Fatalf("rig: run the tests in a network namespace: %v", err)
	}
}

func rerun() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "rig")
	if err != nil {
		return err
	}
	runtime.LockOSThread() // Pdeathsig follows the thread that started the child
	defer runtime.UnlockOSThread()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), scratchVariable+"="+scratch)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	return errors.Join(cmd.Run(), os.RemoveAll(scratch))
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	lo, err := unix.NewIfreq("lo")
	if err == nil {
		lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
		err = unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
	}
	return errors.Join(err, unix.Close(fd))
}
