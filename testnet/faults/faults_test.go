package faults_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/testnet/faults"
	"dshnode/testnet/must"
)

var (
	seed     = flag.Uint64("faults.seed", 1, "fixes the faults, and what each sender posts")
	kills    = flag.Int("faults.kills", 20, "how many times a node is killed, at least")
	messages = flag.Int("faults.messages", 2000, "how many messages are posted at least, without the replies")
	record   = flag.String("faults.history", "", "write the history to this file, as JSON")
)

// A seed fixes the faults. It doesn't fix what they land on, since none waits for the work in hand.
func TestFaults(t *testing.T) {
	if *kills < 10 || *messages < 10**kills {
		t.Fatal("a run needs at least 10 kills, and 10 messages for each")
	}
	c := newCluster(t)
	l := startLoad(t, c, *seed, max(4, *messages/4000)) // a lead's every request carries its whole conversation
	s := &storm{cluster: c, rand: rand.New(rand.NewPCG(*seed, 0))}
	began, perStep := time.Now(), (*messages+*kills-1) / *kills
	for s.step < *kills {
		before := 1 + s.rand.IntN(perStep)
		l.offer(before)
		s.strike()
		l.offer(perStep - before)
		if s.advance(); s.step%100 == 0 {
			t.Logf("%d steps after %v", s.step, time.Since(began).Round(time.Second))
		}
	}
	s.end()
	h := l.finish()
	h.Faults = s.past
	c.checkLogs(t)
	tally := judge(t, h)
	if tally.Faults[faults.Kill] < *kills || tally.Posts < *messages {
		t.Error("the run is shorter than was asked")
	}
	// A short run may happen to miss every turn.
	missedTurns := *kills >= 100 && tally.Deliveries[api.Interrupted] == 0
	if missedTurns || min(tally.BusyKills, tally.Packets, tally.Queued, tally.Retried, tally.Turns, tally.Heard, tally.Listed, tally.Files) == 0 {
		t.Error("the faults missed the work, so the run shows nothing")
	}
}

// alarm matches what no node has cause to log in a run: an error, or that a peer has unpaired or been copied.
var alarm = regexp.MustCompile(`(?m)^.*( ERR |unpaired|running copy|second copy).*$`)

func (c cluster) checkLogs(t *testing.T) {
	for _, m := range c {
		for _, line := range alarm.FindAllString(m.Log(), 5) {
			t.Errorf("%s logged: %s", m.Name, line)
		}
	}
}

func judge(t *testing.T, h faults.History) faults.Tally {
	tally, verdict := h.Tally(), faults.Check(h)
	t.Logf("seed %d:\n%s\n%s", *seed, tally, verdict)
	if len(verdict) > 0 {
		t.Error("the promise was broken")
	}
	if *record != "" {
		raw, err := json.Marshal(h)
		must.OK(t, err)
		must.OK(t, os.WriteFile(*record, raw, 0o600))
	}
	return tally
}
