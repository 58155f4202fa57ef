package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"dshnode/node/api"
	"dshnode/node/client"
)

// Node is the dshnode program on a host. Its fields last through restarts.
type Node struct {
	*Host
	ID     string
	Home   string
	Client *client.Client // speaks as the node's person

	log     *os.File
	process *os.Process // nil while it is stopped
	exited  chan error
}

// Up starts a node, named after the host, with this config.yaml. Its log is shown if the test fails.
func (h *Host) Up(config string) *Node {
	l := h.lab
	l.t.Helper()
	home, err := os.MkdirTemp(l.dir, h.Name)
	l.must(err)
	n := &Node{Host: h, Home: home, Client: client.New(home, "")}
	n.log, err = os.Create(home + ".log")
	l.must(err)
	l.t.Cleanup(func() {
		n.Kill()
		n.log.Close()
		if l.t.Failed() {
			l.t.Logf("the log of %s:\n%s", h.Name, n.Log())
		}
	})
	n.Configure(config)
	n.Start()
	return n
}

// Log returns all that the node has printed, through every start.
func (n *Node) Log() string {
	n.lab.t.Helper()
	log, err := os.ReadFile(n.log.Name())
	n.lab.must(err)
	return string(log)
}

// PID is the id of the running node's process.
func (n *Node) PID() int { return n.process.Pid }

// Configure replaces config.yaml, for the next start.
func (n *Node) Configure(config string) {
	n.lab.t.Helper()
	n.lab.must(os.WriteFile(filepath.Join(n.Home, "config.yaml"), []byte(config), 0o600))
}

func (n *Node) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, n.lab.program, args...)
	cmd.Dir = n.lab.dir
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + n.lab.dir, "DSHNODE_HOME=" + n.Home}
	return cmd
}

// Start runs `dshnode up`, and returns once the node answers.
func (n *Node) Start() {
	n.lab.t.Helper()
	up, exited := n.command(context.Background(), "up", "--name", n.Name), make(chan error, 1)
	up.Stdout, up.Stderr = n.log, n.log
	n.lab.must(n.ns.start(up))
	n.process, n.exited = up.Process, exited
	go func() { exited <- up.Wait() }()
	n.lab.Await(func() error {
		if len(exited) > 0 {
			n.lab.t.Fatalf("%s did not start", n.Name)
		}
		status, err := n.Client.Status(n.lab.t.Context())
		if err == nil {
			n.ID = status.ID
		}
		return err
	})
}

// Stop shuts the node down cleanly.
func (n *Node) Stop() {
	n.lab.t.Helper()
	n.lab.must(n.end(syscall.SIGTERM))
}

// Kill is `kill -9`, if the node is running. The test fails if it had ended by itself.
func (n *Node) Kill() {
	n.lab.t.Helper()
	if n.process == nil {
		return
	}
	err := n.end(syscall.SIGKILL)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.Exited() {
		n.lab.t.Errorf("%s had ended by itself: %v", n.Name, err)
	}
}

func (n *Node) end(signal os.Signal) error {
	_ = n.process.Signal(signal) // it fails only if the process has ended, and then exited says how
	n.process = nil
	defer n.Client.Close()
	return <-n.exited
}

// Signal sends the node a signal. SIGSTOP and SIGCONT stand in for sleeping and waking.
func (n *Node) Signal(signal os.Signal) {
	n.lab.t.Helper()
	n.lab.must(n.process.Signal(signal))
}

// Try runs a dshnode command on the node's host, and returns its stdout.
func (n *Node) Try(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(n.lab.t.Context(), patience)
	defer cancel()
	return n.ns.output(n.command(ctx, args...))
}

// Run is Try for a command that must succeed.
func (n *Node) Run(args ...string) string {
	n.lab.t.Helper()
	out, err := n.Try(args...)
	if err != nil {
		n.lab.t.Fatalf("on %s: %v\n%s", n.Name, err, out)
	}
	return out
}

// Pair has other redeem a ticket of n's. Each may wake the other's sessions.
func (n *Node) Pair(other *Node) {
	n.lab.t.Helper()
	other.Run("pair", strings.TrimSpace(n.Run("pair", "--allow", "wake")), "--allow", "wake")
}

// Peer returns what n says of other now.
func (n *Node) Peer(other *Node) api.Peer {
	n.lab.t.Helper()
	peers, err := n.Client.Peers(n.lab.t.Context())
	n.lab.must(err)
	for _, p := range peers {
		if p.ID == other.ID {
			return p
		}
	}
	n.lab.t.Fatalf("%s is not paired with %s", n.Name, other.Name)
	return api.Peer{}
}

// AwaitPeer waits until n shows other in this state, and by this path unless via is empty.
func (n *Node) AwaitPeer(other *Node, state api.Reach, via string) {
	n.lab.t.Helper()
	n.lab.Await(func() error {
		if p := n.Peer(other); p.State != state || via != "" && p.Via != via {
			return fmt.Errorf("%s shows %+v; want %s %s", n.Name, p, state, via)
		}
		return nil
	})
}
