package filespeed

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"dshnode/testnet/must"
	"dshnode/testnet/procs"
	"dshnode/testnet/rig"
)

// rival runs another program with a scratch home, which is also where its files arrive.
type rival struct {
	t    testing.TB
	home string
}

func newRival(t testing.TB) rival {
	rig.Dshnode(t) // it skips unless there is no route out, where croc would look for its makers' relay
	// The parent of t.TempDir is closed to other users.
	home := must.Get(os.MkdirTemp("", "rival"))(t)
	t.Cleanup(func() { must.OK(t, os.RemoveAll(home)) })
	return rival{t, home}
}

func (r rival) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), program, args...)
	cmd.Dir, cmd.Env = r.home, []string{"PATH=/usr/bin:/bin", "HOME=" + r.home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (r rival) run(cmd *exec.Cmd) {
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v: %s", cmd, err, out)
	}
}

// start returns once cmd has printed these words.
func (r rival) start(cmd *exec.Cmd, words string) {
	log := must.Get(os.CreateTemp(r.home, "log"))(r.t)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must.OK(r.t, cmd.Start())
	r.t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	procs.Await(r.t, func() error {
		if said := string(must.Get(os.ReadFile(log.Name()))(r.t)); !strings.Contains(said, words) {
			return fmt.Errorf("%s has said only: %s", cmd, said)
		}
		return nil
	})
}

// received syncs the copy of a file, which neither rival does. The copy is gone once it has been opened.
func (r rival) received(path string) func() io.ReadCloser {
	f := must.Get(os.Open(filepath.Join(r.home, filepath.Base(path))))(r.t)
	must.OK(r.t, f.Sync())
	return func() io.ReadCloser {
		must.OK(r.t, os.Remove(f.Name()))
		return f
	}
}

// newSCP runs sshd as the account that .ci/long makes for it, which is then the only one that it can let in.
func newSCP(t testing.TB) way {
	const account, port = "dshnode-scp", "2222"
	u := must.Get(user.Lookup(account))(t)
	r := newRival(t)
	file := func(name string) string { return filepath.Join(r.home, name) }
	for _, key := range []string{"host", "user"} {
		r.run(r.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file(key)))
	}
	r.run(r.command("cp", filepath.Join(*rivals, "usr/sbin/sshd"), file("sshd"))) // out of root's home
	r.run(r.command("chown", account, r.home, file("host")))
	sshd := r.command(file("sshd"), "-D", "-e", "-f", os.DevNull, "-h", file("host"), "-o", "ListenAddress="+net.JoinHostPort(far, port),
		"-o", "AuthorizedKeysFile="+file("user.pub"), "-o", "StrictModes=no", "-o", "PidFile=none", "-o", "Subsystem=sftp internal-sftp")
	sshd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(must.Get(strconv.Atoi(u.Uid))(t)), Gid: uint32(must.Get(strconv.Atoi(u.Gid))(t))}
	r.start(sshd, "Server listening")
	return way{"scp", func(path string) func() io.ReadCloser {
		r.run(r.command("scp", "-B", "-F", "none", "-P", port, "-i", file("user"), "-o", "IdentitiesOnly=yes",
			"-o", "UserKnownHostsFile="+file("known"), "-o", "StrictHostKeyChecking=accept-new", path, account+"@"+far+":"+r.home))
		return r.received(path)
	}}
}

// newCroc gives croc a relay of its own. Only the sender reaches that at far, so the bytes cross a slow line once.
func newCroc(t testing.TB, flags []string) way {
	const port = "9009"
	r, croc := newRival(t), filepath.Join(*rivals, "bin/croc")
	r.start(r.command(croc, "relay", "--port", port), "starting TCP server on :"+port)
	return way{"croc", func(path string) func() io.ReadCloser {
		secret := "CROC_SECRET=" + rand.Text()
		end := func(relay string, args ...string) *exec.Cmd {
			cmd := r.command(croc, slices.Concat([]string{"--yes", "--ignore-stdin", "--disable-clipboard", "--relay", net.JoinHostPort(relay, port)}, flags, args)...)
			cmd.Env = append(cmd.Env, secret)
			return cmd
		}
		r.start(end(far, "send", "--no-local", path), "Code is")
		r.run(end(near))
		return r.received(path)
	}}
}
