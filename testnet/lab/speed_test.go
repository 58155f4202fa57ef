package lab_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"dshnode/node/api"
	"dshnode/testnet/lab"
)

// long is d, except in a run that only checks that the benchmarks work.
func long(d time.Duration) time.Duration {
	if testing.Short() {
		return 100 * time.Millisecond
	}
	return d
}

// measure reports the seconds from each moment that round returns until the round's end.
func measure(b *testing.B, j *job, round func() (from time.Time), after func()) {
	var took []float64
	for b.Loop() {
		took = append(took, time.Since(round()).Seconds())
		after()
		j.settle()
	}
	report(b, took)
}

func report(b *testing.B, took []float64) {
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2], "median-s")
	b.ReportMetric(took[len(took)-1], "worst-s")
}

func laptopJob(b *testing.B) *job {
	l := lab.New(b)
	server, laptop := serverAndLaptop(l)
	return pairAndStart(b, l, server, laptop)
}

// awaitTurns waits until every mention has started its turn, by the agents' own files.
func (j *job) awaitTurns() {
	j.lab.Await(func() error {
		return unless(len(j.turns(j.owner)) >= len(j.owner.wakes) && len(j.turns(j.guest)) >= len(j.guest.wakes), "a mention has not arrived")
	})
}

// recovery times from the end of an outage until the mentions that waited for it have arrived.
func recovery(b *testing.B, j *job, outage func() (end func())) {
	measure(b, j, func() time.Time {
		end := outage()
		from := time.Now()
		end()
		j.awaitTurns()
		return from
	}, func() {})
}

func BenchmarkOffline(b *testing.B) {
	j := laptopJob(b)
	var silence lab.Fault
	measure(b, j, func() time.Time {
		from := time.Now()
		silence = j.guest.Drop(lab.Both, lab.All)
		j.await(api.Offline, "")
		return from
	}, func() { silence.End() })
}

func BenchmarkRecovery(b *testing.B) {
	b.Run("restarted-laptop", func(b *testing.B) {
		j := laptopJob(b)
		recovery(b, j, func() func() {
			j.guest.Kill()
			j.mention(j.owner, j.guest)
			return j.guest.Start
		})
	})
	// It can't dial through the NAT, so it depends on the laptop's next attempt.
	b.Run("restarted-server", func(b *testing.B) {
		j := laptopJob(b)
		recovery(b, j, func() func() {
			j.owner.Kill()
			j.mention(j.guest, j.owner)
			time.Sleep(long(10 * time.Second))
			return j.owner.Start
		})
	})
	b.Run("moved", func(b *testing.B) {
		j := laptopJob(b)
		recovery(b, j, func() func() {
			elsewhere := j.lab.Network(lab.NAT)
			j.guest.Unplug()
			j.mention(j.owner, j.guest)
			return func() { j.guest.Move(elsewhere) }
		})
	})
	for _, way := range []struct {
		name  string
		build func(testing.TB, *lab.Lab) moving
	}{{"both-moved-mdns", onOneLAN(lab.NAT)}, {"both-moved-dht", onTwoNetworks}} {
		b.Run(way.name, func(b *testing.B) {
			m := way.build(b, lab.New(b))
			recovery(b, m.job, func() func() {
				m.unplug()
				m.mention(m.owner, m.guest)
				return m.plug
			})
		})
	}
	b.Run("woken", func(b *testing.B) {
		j := laptopJob(b)
		recovery(b, j, func() func() {
			j.guest.Signal(syscall.SIGSTOP)
			asleep := j.guest.Drop(lab.Both, lab.All)
			j.mention(j.owner, j.guest)
			time.Sleep(long(20 * time.Second))
			return func() {
				asleep.End()
				j.guest.Signal(syscall.SIGCONT)
			}
		})
	})
	b.Run("healed", func(b *testing.B) {
		j := laptopJob(b)
		recovery(b, j, func() func() {
			partition := j.guest.Drop(lab.Both, lab.All)
			j.mention(j.owner, j.guest)
			time.Sleep(long(time.Minute))
			return partition.End
		})
	})
}

// BenchmarkIdlePair reports the larger figure of the two nodes.
func BenchmarkIdlePair(b *testing.B) {
	j := onOneLAN(lab.NAT)(b, lab.New(b))
	time.Sleep(long(5 * time.Second))
	before, from := []use{usage(j.owner.Node), usage(j.guest.Node)}, time.Now()
	for b.Loop() {
		time.Sleep(long(20 * time.Second))
	}
	var most use
	for i, s := range j.sides() {
		now := usage(s.Node)
		most = use{max(most.cpu, now.cpu-before[i].cpu), max(most.bytes, now.bytes-before[i].bytes)}
	}
	seconds := time.Since(from).Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*most.cpu/seconds, "%-of-a-core")
	b.ReportMetric(most.bytes/seconds, "sent-B/s")
}

// use is seconds of CPU, and bytes sent.
type use struct{ cpu, bytes float64 }

func usage(n *lab.Node) use {
	return use{cpu: n.Usage().CPU.Seconds(), bytes: float64(sent(n.Host))}
}
