package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// patience bounds a wait for something that should take a moment.
const patience = time.Minute

// host holds one system's files and processes.
type host struct {
	ctx       context.Context
	dir       string
	processes []*exec.Cmd // the owner's first
	cleanups  []func()
}

func newHost(ctx context.Context, parent string) (*host, error) {
	dir, err := os.MkdirTemp(parent, "")
	return &host{ctx: ctx, dir: dir}, err
}

func (h *host) log() string { return filepath.Join(h.dir, "log") }

// start runs a program with none of the caller's variables, since some would tune its runtime.
func (h *host) start(program string, args ...string) error {
	log, err := os.OpenFile(h.log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(h.ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + h.dir}, log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	h.processes = append(h.processes, cmd)
	return nil
}

func (h *host) onClose(fn func()) { h.cleanups = append(h.cleanups, fn) }

func (h *host) close() {
	for _, fn := range slices.Backward(h.cleanups) {
		fn()
	}
	for _, cmd := range h.processes {
		_ = cmd.Process.Kill() // it fails only if the process has ended
		_ = cmd.Wait()
	}
	_ = os.RemoveAll(h.dir) // its parent is removed later, and that is checked
}

func (h *host) explain(err error) error {
	log, _ := os.ReadFile(h.log())
	return fmt.Errorf("%w\n%s", err, log)
}

// resident returns the owner's resident memory in bytes, the pages of its program included.
func (h *host) resident(ctx context.Context) (float64, error) {
	out, err := exec.CommandContext(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(h.processes[0].Process.Pid)).Output()
	if err != nil {
		return 0, fmt.Errorf("run ps: %w", err)
	}
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	return kib * 1024, err
}

// await calls try until it succeeds.
func await(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
