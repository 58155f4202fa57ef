package faults_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/must"
)

var soakFor = flag.Duration("soak.for", 3*time.Second, "how long the soak lasts")

const (
	soakRate       = 100 // posts a second
	otherWorkEvery = 20  // posts
	soakSamples    = 100
	// A shorter soak skips the warm-up, and so can't judge memory.
	longSoak    = time.Minute
	warmUpPosts = 50_000 // at most
)

func TestSoak(t *testing.T) {
	c := newCluster(t)
	for _, m := range c {
		m.Run("session", "new", "sink", "--dir", m.workspace, "--", "true")
	}
	l := startLoad(t, c, *seed, 0)
	warm := *soakFor >= longSoak
	if warm {
		l.warmUp()
	}
	samples, began := make([][]sample, len(c)), time.Now()
	tick := time.NewTicker(time.Second / soakRate)
	defer tick.Stop()
	for posts, n := 0, 1; n <= soakSamples; n++ {
		for more := true; more; more = time.Since(began) < *soakFor*time.Duration(n)/soakSamples {
			<-tick.C
			l.offer(1)
			if posts++; posts%otherWorkEvery == 0 {
				c.otherWork(t, posts/otherWorkEvery)
			}
		}
		for i, m := range c {
			samples[i] = append(samples[i], measure(t, m.Node.Node))
		}
	}

	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	for _, g := range gauges {
		judged := g.slack > 0 && (warm || !g.warms)
		fmt.Fprint(table, g.name)
		for i, m := range c {
			early, late := g.floors(samples[i])
			fmt.Fprintf(table, "\t%.4g → %.4g (%.4g)", early, late, slices.Max(g.series(samples[i])))
			if judged && g.leaks(samples[i]) {
				t.Errorf("%s: %s is not flat: %.1f", m.Name, g.name, g.series(samples[i]))
			}
		}
		if judged {
			fmt.Fprintf(table, "\tmay rise by %v\n", g.slack)
		} else {
			fmt.Fprint(table, "\tnot judged\n")
		}
	}
	must.OK(t, table.Flush())
	t.Logf("each node's floor in the second quarter → in the last (and its peak):\n%s", &report)
	judge(t, l.finish())
}

// warmUp posts until each node has filled a memtable, whose pages become resident only as it fills.
func (l *load) warmUp() {
	const batch = 500
	cold := func(m *member) bool { return measure(l.t, m.Node.Node).tables == 0 }
	for posts := 0; slices.ContainsFunc(l.cluster, cold); posts += batch {
		if posts > warmUpPosts {
			l.t.Fatalf("some node has written no table after %d posts", posts)
		}
		l.offer(batch)
	}
	l.cluster.settle(l.t)
}

// otherWork is the nth of the things that users do besides posting and reading.
func (c cluster) otherWork(t *testing.T, n int) {
	m, peer, ctx := c[n%len(c)], c.after(n), t.Context()
	switch n / len(c) % 4 {
	case 0:
		_, err := m.Client.Send(ctx, api.Send{Peer: peer.ID, To: "sink", Text: "direct"})
		must.OK(t, err)
	case 1:
		_, err := m.Client.Search(ctx, peer.room, api.Search{Words: m.Name, Limit: 5})
		must.OK(t, err)
	case 2:
		watching, cancel := context.WithCancel(ctx)
		defer cancel()
		for _, err := range m.Client.Events(watching) {
			must.OK(t, err)
			break
		}
	case 3:
		room, err := m.Client.CreateRoom(ctx, fmt.Sprint("passing ", n))
		must.OK(t, err)
		_, err = m.Client.Invite(ctx, room.ID, api.Invitation{Peer: peer.ID})
		must.OK(t, err)
		must.OK(t, peer.Client.LeaveRoom(ctx, room.ID))
		must.OK(t, m.Client.DeleteRoom(ctx, room.ID))
	}
}
