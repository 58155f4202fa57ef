package disk_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"dshnode/testnet/must"
	"dshnode/testnet/procs"
	"dshnode/testnet/rig"
)

// privateVariable marks the copy of the test binary whose mounts nothing else sees.
const privateVariable = "DSHNODE_PRIVATE_MOUNTS"

func TestMain(m *testing.M) {
	if os.Getenv(privateVariable) == "" {
		if err := leaveMounts(); !errors.Is(err, os.ErrPermission) {
			log.Fatalf("run the tests in a mount namespace: %v", err)
		}
	}
	rig.Isolate()
	m.Run()
}

// leaveMounts returns only if it fails. A namespace is one thread's, until exec makes that thread
// the whole process. The mounts, and with them the loop devices, go when its last process does.
func leaveMounts() error {
	runtime.LockOSThread()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	return unix.Exec(self, os.Args, append(os.Environ(), privateVariable+"=1"))
}

func run(t testing.TB, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// launch starts a program that dies with the test, and so can't keep its mounts alive.
func launch(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Start()
}

// machine is a node whose home is a file system of its own.
type machine struct {
	*procs.Node
	t      *testing.T
	image  string
	launch func(*exec.Cmd) error
}

// newMachine starts a node that owns the room.
func newMachine(t *testing.T) *machine {
	t.Helper()
	if os.Getenv(privateVariable) == "" {
		t.Skip("needs a mount namespace: run it as root")
	}
	if _, err := exec.LookPath("mkfs.ext4"); err != nil {
		t.Skip("needs mkfs.ext4: install e2fsprogs")
	}
	if out, err := exec.Command("losetup", "--find").CombinedOutput(); err != nil {
		t.Skipf("needs a free loop device, and losetup: %v %s", err, out)
	}
	m := &machine{t: t, image: filepath.Join(t.TempDir(), "image"), launch: launch}
	options := procs.OnLoopback(t, "alder")
	options.Launch = func(cmd *exec.Cmd) error { return m.launch(cmd) }
	m.Node = procs.New(t, options)
	run(t, "mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-N", "1024", "-E", "lazy_itable_init=0", m.image, "400M")
	m.mount()
	t.Cleanup(func() { m.Kill(); m.unmount() }) // in this order, since a node stops by itself when its store goes
	m.Start()
	_, err := m.Client.CreateRoom(t.Context(), room)
	must.OK(t, err)
	return m
}

// mount puts off the journal's own commits, so that only a sync makes anything last.
func (m *machine) mount() { run(m.t, "mount", "-t", "ext4", "-o", "loop,commit=600", m.image, m.Home) }

func (m *machine) unmount() { must.OK(m.t, unix.Unmount(m.Home, unix.MNT_DETACH)) }

// writes returns how many writes the device has finished, and whether it has none in hand.
func (m *machine) writes() (count string, idle bool) {
	var home unix.Stat_t
	must.OK(m.t, unix.Stat(m.Home, &home))
	raw, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(home.Dev), unix.Minor(home.Dev)))
	must.OK(m.t, err)
	fields := strings.Fields(string(raw))
	return fields[4], fields[8] == "0"
}

// cutPower leaves the node dead, on a disk that has only what had reached the device. The page
// cache, which outlives a kill, stays behind with the old image.
func (m *machine) cutPower() {
	m.Signal(syscall.SIGSTOP)
	after := m.image + "+"
	procs.Await(m.t, func() error {
		before, _ := m.writes()
		run(m.t, "cp", "--sparse=always", m.image, after)
		if now, idle := m.writes(); now != before || !idle {
			return errors.New("the image changed under the copy, which is therefore of no one moment")
		}
		return nil
	})
	m.Kill()
	m.unmount()
	must.OK(m.t, os.Remove(m.image))
	m.image = after
	m.mount()
}

// files lists the store's files that match a pattern, oldest first.
func (m *machine) files(pattern string) []string {
	names, err := filepath.Glob(filepath.Join(m.Home, "store", pattern))
	must.OK(m.t, err)
	return names
}
