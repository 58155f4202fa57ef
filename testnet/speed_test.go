package testnet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"dshnode/engine"
	"dshnode/engine/exec"
	"dshnode/node/api"
	"dshnode/node/client"
	"dshnode/testnet"
	"dshnode/testnet/must"
)

// The benchmarks use default settings, so every post is synced, and go through the node's socket.
// Where the figure is a ratio, its two sides take turns, so that a noisy machine slows both.

func sampleText() string { return strings.Repeat("0123456789abcdef", 16) }

// flood has several posters send a number of messages each, and returns how long that took.
func flood(h host, room string, posters, each int) time.Duration {
	start := time.Now()
	var g errgroup.Group
	for range posters {
		g.Go(func() error {
			for range each {
				if m, err := h.Client.Post(h.ctx, room, api.Post{Text: sampleText()}); m.State != api.Committed {
					return errors.Join(err, unless(false, m))
				}
			}
			return nil
		})
	}
	must.OK(h.t, g.Wait())
	return time.Since(start)
}

// samples are durations in milliseconds.
type samples []float64

func (s *samples) add(d time.Duration) { *s = append(*s, d.Seconds()*1000) }

func (s *samples) time(fn func()) {
	start := time.Now()
	fn()
	s.add(time.Since(start))
}

func (s *samples) quantile(q float64) float64 {
	slices.Sort(*s)
	return (*s)[int(q*float64(len(*s)))]
}

// report replaces the time per iteration, which means nothing here, with these figures.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, n := range figures {
		b.ReportMetric(n, unit)
	}
}

func BenchmarkPosters(b *testing.B) {
	for i, where := range []string{"owner", "link"} {
		b.Run(where, func(b *testing.B) {
			hosts := cluster(b, testnet.Named("alder", "birch")[:i+1]...)
			for _, link := range hosts[1:] {
				hosts[0].pairWith(link)
			}
			room := hosts[0].newRoom("bench", hosts[1:]...)
			const few, many = 256, 64 * 32
			var alone, together time.Duration
			for b.Loop() {
				alone += flood(hosts[i], room, 1, few)
				together += flood(hosts[i], room, 64, many/64)
			}
			one, all := float64(b.N*few)/alone.Seconds(), float64(b.N*many)/together.Seconds()
			report(b, map[string]float64{"1-poster/s": one, "64-posters/s": all, "ratio": all / one})
		})
	}
}

func BenchmarkHistory(b *testing.B) {
	type side struct {
		host
		room        string
		post, fetch samples
	}
	fill := func(s *side, messages int) {
		s.host = cluster(b, testnet.Named("alder")...)[0]
		s.room = s.newRoom("bench")
		flood(s.host, s.room, 50, messages/50)
	}
	var small, large side
	if testing.Short() {
		fill(&large, 2000)
	} else {
		fill(&large, 100_000)
	}
	for b.Loop() {
		fill(&small, 1000) // a new node each time, so that it stays small
		for range 100 {
			for _, s := range []*side{&small, &large} {
				s.post.time(func() { s.host.post(s.room, sampleText()) })
				s.fetch.time(func() {
					page, err := s.Client.Read(s.ctx, s.room, api.Read{})
					must.OK(b, errors.Join(err, unless(len(page.Messages) == 50, len(page.Messages))))
				})
			}
		}
		small.stop()
	}
	report(b, map[string]float64{
		"post-ms": large.post.quantile(0.5), "post-ratio": large.post.quantile(0.5) / small.post.quantile(0.5),
		"read-ms": large.fetch.quantile(0.5), "read-ratio": large.fetch.quantile(0.5) / small.fetch.quantile(0.5),
	})
}

// stopwatch is an engine that only tells when each turn reaches it.
type stopwatch chan time.Time

func (stopwatch) ID() string   { return exec.ID }
func (stopwatch) Close() error { return nil }

func (s stopwatch) Open(context.Context, engine.Session) (engine.Agent, error) { return s, nil }

func (s stopwatch) Run(context.Context, engine.Turn) (engine.Result, error) {
	s <- time.Now()
	return engine.Result{}, nil
}

func BenchmarkMention(b *testing.B) {
	for i, from := range []string{"owner-to-link", "link-to-link"} {
		b.Run(from, func(b *testing.B) {
			reached, specs := make(stopwatch, 1), testnet.Named("alder", "birch", "cedar")
			specs[2].Engines = []engine.Engine{reached}
			alder, birch, cedar, room := star(b, specs...)
			a, sender := cedar.newAgent("worker", "").joins(alder, room), []host{alder, birch}[i]
			birch.awaitRoom(room, withMembers("alder", "birch", "cedar", "worker"))
			var took samples
			for b.Loop() {
				start := time.Now()
				sender.ask(room, sampleText(), a.ID)
				took.add((<-reached).Sub(start))
			}
			report(b, map[string]float64{"median-ms": took.quantile(0.5), "p99-ms": took.quantile(0.99)})
		})
	}
}

// BenchmarkIdle measures the real program, linked to ten rooms on ten other nodes.
func BenchmarkIdle(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("needs Linux's /proc")
	}
	idle, pid := startProgram(b)
	for _, owner := range cluster(b, testnet.Named(strings.Split("abcdefghij", "")...)...) {
		owner.pairWith(idle)
		room := owner.newRoom("room of "+owner.Name, idle)
		flood(owner, room, 1, 50)
		idle.awaitRoom(room, func(r api.Room) bool { return r.State == api.Online && r.Cached == 50 })
	}
	rest := 15 * time.Second
	if testing.Short() {
		rest = 100 * time.Millisecond
	}
	_, before := usage(b, pid)
	for b.Loop() {
		time.Sleep(rest)
	}
	resident, after := usage(b, pid)
	report(b, map[string]float64{"resident-MB": resident / 1e6, "%-of-a-core": 100 * (after - before) / b.Elapsed().Seconds()})
}

func buildProgram(b *testing.B) (path string) {
	path = filepath.Join(b.TempDir(), "dshnode")
	if out, err := osexec.Command("go", "build", "-o", path, "dshnode/cmd/dshnode").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return path
}

// startProgram builds dshnode, and runs a node in a process of its own. The host can be called,
// but not restarted or partitioned.
func startProgram(b *testing.B) (h host, pid int) {
	program, home := buildProgram(b), filepath.Join(b.TempDir(), "home")
	up := osexec.Command(program, "up", "--home", home, "--name", "idle", "--listen", "127.0.0.1:0")
	must.OK(b, up.Start())
	h = host{Node: &testnet.Node{Name: "idle", Client: client.New(home, "")}, t: b, ctx: b.Context()}
	b.Cleanup(func() {
		h.Client.Close()
		must.OK(b, errors.Join(up.Process.Signal(syscall.SIGTERM), up.Wait()))
	})
	eventually(b, func() error { status, err := h.Client.Status(h.ctx); h.ID = status.ID; return err })
	return h, up.Process.Pid
}

// usage returns a process's resident bytes, and the seconds of CPU that it has used.
func usage(b *testing.B, pid int) (resident, cpu float64) {
	raw, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	must.OK(b, err)
	const ticksPerSecond, userField, systemField, residentField = 100, 13, 14, 23
	var user, system, pages float64
	f := strings.Fields(string(raw))
	_, err = fmt.Sscan(f[userField]+" "+f[systemField]+" "+f[residentField], &user, &system, &pages)
	must.OK(b, err)
	return pages * float64(os.Getpagesize()), (user + system) / ticksPerSecond
}
