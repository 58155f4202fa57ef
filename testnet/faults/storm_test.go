package faults_test

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"dshnode/testnet/faults"
	"dshnode/testnet/lab"
)

// Faults last for steps, of one kill each, so that a seed fixes their order.
const (
	longFault     = 40 // steps: longer than it takes a node to give up a silent peer
	blackoutEvery = 50
	maxHalted     = 2 // down or frozen between steps, so that some node always takes posts
)

// storm inflicts faults, and mends each when its step has come.
type storm struct {
	cluster cluster
	rand    *rand.Rand
	step    int
	active  []affliction
	past    []faults.Fault
}

type affliction struct {
	faults.Fault
	until int
	mend  func(*faults.Fault)
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (s *storm) pause(upTo time.Duration) {
	time.Sleep(time.Duration(s.rand.Float64() * float64(upTo)))
}

// steps is how long a freeze or a partition lasts.
func (s *storm) steps() int {
	if s.rand.IntN(12) == 0 {
		return longFault
	}
	return 1 + s.rand.IntN(4)
}

func (m *member) suffer(kind faults.FaultKind, begin func()) faults.Fault {
	f := faults.Fault{Kind: kind, Node: m.Name, Aimed: time.Now(), Posts: int(m.posting.Load())}
	begin()
	f.Landed = time.Now()
	return f
}

func (s *storm) inflict(f faults.Fault, steps int, mend func(*faults.Fault)) {
	s.active = append(s.active, affliction{f, s.step + steps, mend})
}

func (s *storm) running() cluster {
	return slices.DeleteFunc(slices.Clone(s.cluster), func(m *member) bool {
		return slices.ContainsFunc(s.active, func(a affliction) bool { return a.Node == m.Name && a.Kind != faults.Partition })
	})
}

// victim picks a running node to take out for so many steps, or only for this one if too many are out.
func (s *storm) victim(steps int) (*member, int) {
	running := s.running()
	if len(s.cluster)-len(running) >= maxHalted {
		steps = 0
	}
	return pick(s.rand, running), steps
}

// strike kills one node, and often does something else as well.
func (s *storm) strike() {
	s.pause(3 * time.Millisecond) // to land at any depth of a post
	s.kill(s.victim(pick(s.rand, []int{0, 0, 0, 1, 2})))
	switch s.step % 10 {
	case 1, 6:
		m, steps := s.victim(s.steps())
		s.inflict(m.suffer(faults.Freeze, func() { m.Signal(syscall.SIGSTOP) }), steps, func(*faults.Fault) { m.Signal(syscall.SIGCONT) })
	case 3, 8:
		s.partition()
	case 5:
		m, steps := s.victim(s.rand.IntN(2))
		s.inflict(m.suffer(faults.Stop, m.Stop), steps, func(*faults.Fault) { m.Start() })
	}
}

// kill sometimes kills the node again while it recovers from the first time.
func (s *storm) kill(m *member, steps int) {
	s.inflict(m.suffer(faults.Kill, m.Kill), steps, func(*faults.Fault) {
		if s.rand.IntN(4) == 0 {
			m.Launch()
			s.pause(m.startTook)
			s.past = append(s.past, m.suffer(faults.KillEarly, m.Kill))
		}
		began := time.Now()
		m.Start()
		m.startTook = time.Since(began)
	})
}

// partition cuts a node off from all others, in either direction or both, or makes it deaf to one.
func (s *storm) partition() {
	pair := s.rand.Perm(len(s.cluster))
	m, other := s.cluster[pair[0]], s.cluster[pair[1]]
	way, which := pick(s.rand, []lab.Direction{lab.In, lab.Out, lab.Both}), lab.All
	if s.rand.IntN(2) == 0 {
		way, which = lab.In, lab.From(other.Addr)
	}
	var loss lab.Fault
	s.inflict(m.suffer(faults.Partition, func() { loss = m.Drop(way, which) }), s.steps(), func(f *faults.Fault) {
		f.Packets = loss.Dropped()
		loss.End()
	})
}

// advance ends a step. Now and then it first kills every node that runs.
func (s *storm) advance() {
	if (s.step+1)%blackoutEvery == 0 {
		for _, m := range s.running() {
			s.kill(m, 0)
		}
	}
	s.mend(s.step)
	s.step++
}

func (s *storm) end() { s.mend(s.step + longFault) }

func (s *storm) mend(step int) {
	s.active = slices.DeleteFunc(s.active, func(a affliction) bool {
		if a.until > step {
			return false
		}
		a.mend(&a.Fault)
		a.Mended = time.Now()
		s.past = append(s.past, a.Fault)
		return true
	})
}
